// The list beside the chart: each tick's plan, what came of it and why, and the exits in between.
const Decisions = (() => {
  const { data, byId, element, number, capitalised, clock, moment, contractName } = Page;
  const LONG_LIST = 12; // in a longer list, a stretch of ticks that changed nothing is folded
  const QUIET = ["kept", "nothing"];

  // A listed tick also stands for the later ticks that only repeated its plan.
  const decisionsIn = (ticks) => ticks.reduce((sum, { repeats }) => sum + 1 + repeats, 0);
  const fold = (title, open, content) => element("details", { open }, element("summary", {}, title), content);

  function heading(tick) {
    if (tick.status === "missed") return "Missed";
    if (tick.status === "invalid") return "No valid reply";
    if (!tick.asked) return "Not asked";
    if (data.instrument === "basket") return { Trade: "A basket", Keep: "No change" }[tick.status] ?? "Close";
    return tick.status === "Trade" ? capitalised(tick.type) : "No trade";
  }

  function plan(tick, when) {
    const entry = tick.order === "market" ? "Enter at market" : `Entry ${number(tick.entry_at)}`;
    const levels = `${entry} · stop ${number(tick.stoploss)} · target ${number(tick.target)}`;
    // A plan for a position that is already held can only move its levels.
    const seeksEntry = tick.status === "Trade" && data.instrument !== "basket" && !tick.effects.some(({ kind }) => kind === "moved" || kind === "kept");
    const delayed = tick.effective_at > tick.timestamp && !tick.effects.some(({ kind }) => kind === "waiting");
    return [
      seeksEntry && element("p", { className: "note" }, levels),
      tick.status === "Trade" && data.instrument === "basket" && element("p", { className: "note" }, capitalised(tick.type)),
      tick.mended && element("p", { className: "note" }, "Its first levels could not be traded. It gave these when it was asked again."),
      delayed && tick.status !== "invalid" && element("p", { className: "note" }, `Took effect at ${when(tick.effective_at)}.`),
    ];
  }

  const outcome = (words, trade, chosen) =>
    element("p", { className: "effect" }, words, trade !== chosen?.number && data.trades.some((one) => one.number === trade) && [" · ", Explorer.tradeLink(trade)]);

  // Only the decider's own words are set as a quotation.
  function reason({ status, asked, brief_reason: words }) {
    if (!asked || status === "invalid") return element("p", { className: "note engine" }, `The engine's note: ${words}`);
    if (words?.trim()) return element("blockquote", {}, words);
    return status !== "Keep" && element("p", { className: "note" }, "It gave no reason.");
  }

  function tickItem(tick, chosen, when) {
    const kinds = tick.effects.filter(({ trade }) => !chosen || trade === chosen.number).map(({ kind }) => kind);
    const unanswered = ["invalid", "missed"].includes(tick.status);
    const opensChosen = Boolean(chosen) && kinds.includes("opened");
    const summary = Object.entries(tick.summary).filter(([, words]) => words);
    const asked = Prompts.count(tick);
    return element("li", { className: unanswered ? "unanswered" : kinds.join(" ") },
      element("h4", {}, `${when(tick.timestamp)} · ${heading(tick)}`, tick.mended && element("span", { className: "tag" }, "Asked again")),
      tick.effects.map(({ words, trade }) => outcome(words, trade, chosen)),
      plan(tick, when),
      reason(tick),
      tick.repeats > 0 && element("p", { className: "note" }, `It then gave the same plan ${tick.repeats === 1 ? "once more" : `${tick.repeats} more times`}.`),
      asked > 0 && element("button", { onclick: () => Prompts.open(tick) }, asked > 1 ? "Exact prompts and replies" : "Exact prompt and reply"),
      tick.news && fold("The news it saw", opensChosen && tick.news.length < 600, element("p", { className: "news" }, tick.news)),
      summary.length > 0 && fold("Its reading of the market", false, Prompts.fields(Object.fromEntries(summary))),
      asked > 0 && data.agent && fold(asked > 1 ? `The model's ${asked} answers, in order` : "The model's answer", opensChosen, Prompts.answers(tick)),
    );
  }

  // The exits that no tick asked for, each with its `order` among the ticks.
  function exits(trade) {
    const { exit_time: time, exit_reason: why } = trade;
    if (data.instrument === "basket") {
      const unasked = trade.fills.filter((fill) => fill.reason !== "plan");
      return [...new Set(unasked.map((fill) => `${fill.time} ${fill.reason}`))].map((key) => {
        const fills = unasked.filter((fill) => `${fill.time} ${fill.reason}` === key);
        const legs = fills.map((fill) => `${contractName(fill.contract)} at ${number(fill.price)}`);
        return { time: fills[0].time, order: fills[0].time + 0.5, why: fills[0].reason, words: `Closed ${legs.join("; ")}` };
      });
    }
    // An exit at an opening gap came before the tick of the same time, unless that tick caused it.
    const order = time + (why === "day_end" || trade.levels.at(-1).since === time ? 0.5 : -0.5);
    const unasked = ["stoploss", "target", "day_end", "square_off"].includes(why);
    return unasked ? [{ time, order, why, words: `Signalled the end of the ${trade.side} at ${number(trade.exit_price)}` }] : [];
  }

  const exitItem = ({ time, why, words }, trade, chosen, when) =>
    element("li", { className: `exit ${why}` }, element("h4", {}, `${when(time)} · ${data.exits[why]}`), outcome(words, trade.number, chosen));

  function folded(entries, when) {
    const stretches = [];
    for (const entry of entries) {
      if (entry.quiet && stretches.at(-1)?.[0].quiet) stretches.at(-1).push(entry);
      else stretches.push([entry]);
    }
    return stretches.flatMap((stretch) => {
      const items = stretch.map(({ item }) => item);
      if (stretch.length < 3) return items;
      const title = `From ${when(stretch[0].time)}, ${decisionsIn(stretch)} decisions changed nothing`;
      return element("li", { className: "quiet" }, fold(title, false, element("ol", {}, items)));
    });
  }

  // `isShown` says whether a time is on the days shown. `chosen` is the one asked for, or null.
  function draw(ticks, trades, isShown, chosen, severalDays) {
    const when = severalDays ? moment : clock;
    const isQuiet = (tick) => ["Trade", "No trade", "Keep"].includes(tick.status) && tick.effects.every(({ kind }) => QUIET.includes(kind));
    const entries = [
      ...ticks.map((tick) => ({ time: tick.timestamp, repeats: tick.repeats, quiet: isQuiet(tick), item: tickItem(tick, chosen, when) })),
      ...trades.flatMap((trade) => exits(trade).filter(({ time }) => isShown(time))
        .map((exit) => ({ time: exit.order, item: exitItem(exit, trade, chosen, when) }))),
    ].sort((a, b) => a.time - b.time);
    byId("decisions").replaceChildren(...(decisionsIn(ticks) > LONG_LIST ? folded(entries, when) : entries.map(({ item }) => item)));
    byId("decisions").scrollTop = 0;
  }

  return { draw };
})();
