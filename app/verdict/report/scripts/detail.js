// The chosen trade or day: its figures, fills, candles and decisions.
const Detail = (() => {
  const { data, byId, element, span, fact, inr, number, tone, capitalised, day, moment, dayNumber, dayRange } = Page;
  const money = (amount) => span(tone(amount), inr(amount, true));
  let latest = null;

  function facts(trade) {
    const [first, last] = [trade.levels[0], trade.levels.at(-1)];
    const level = (name, key) => fact(name, number(last[key]), last[key] !== first[key] && `first ${number(first[key])}`);
    return [
      fact(data.instrument === "index" ? "Entry" : "Index entry", number(trade.entry_price), Explorer.dayLink(trade.entry_time, moment(trade.entry_time))),
      fact(trade.open ? "Last price" : `Exit: ${trade.beyond_level ? "past " : ""}${data.exits[trade.exit_reason].toLowerCase()}`, number(trade.exit_price), Explorer.dayLink(trade.exit_time, moment(trade.exit_time))),
      level("Stop", "stop"),
      level("Target", "target"),
      fact("Gross", inr(trade.gross, true), `${number(trade.units, 0)} units`),
      fact("Costs", inr(trade.costs), trade.open && "so far"),
      fact("Net", money(trade.net)),
      fact("Other side, net", trade.opposite === null ? "–" : inr(trade.opposite, true), trade.opposite === null && "had no price"),
    ];
  }

  function drawFills(fills) {
    const cell = (content, className = "") => element("td", { className }, content);
    byId("fills").hidden = !fills.length;
    byId("fills").tBodies[0].replaceChildren(...fills.map((fill) => element("tr", {}, [
      cell(moment(fill.time)),
      cell([element("strong", {}, `${capitalised(fill.purpose)}: `), `${fill.side} ${number(fill.units, 0)} of ${fill.contract}`], "words"),
      cell(number(fill.price)),
      cell(number(fill.costs), "medium"),
    ])));
  }

  async function show({ trade, dayIndex }) {
    const asked = (latest = {});
    // A contract's exit may come later than the index's.
    const lastDay = trade ? dayNumber(Math.max(trade.exit_time, ...trade.fills.map(({ time }) => time))) : dayIndex;
    const days = await Days.read(dayIndex, lastDay);
    if (asked !== latest) return; // another was chosen in the meantime

    const isShown = (time) => dayIndex <= dayNumber(time) && dayNumber(time) <= lastDay;
    const trades = trade ? [trade] : data.trades.filter((one) => dayNumber(one.entry_time) <= dayIndex && data.days[dayIndex] <= one.exit_time);
    const ticks = days.ticks.filter(({ effects }) => !trade || effects.some((effect) => effect.trade === trade.number));
    byId("detail-title").textContent = trade
      ? `Trade ${trade.number}${trade.open ? ", still open" : ""}: ${trade.side}, ${dayRange(trade.entry_time, trade.exit_time)}`
      : `Every decision of ${day(data.days[dayIndex])}`;
    byId("facts").replaceChildren(...(trade ? facts(trade) : []));
    byId("trade-note").textContent = trade?.note ?? "";
    drawFills(trades.flatMap(({ fills }) => fills).filter(({ time }) => isShown(time)));
    Candles.draw(days, trades, ticks, trade);
    Decisions.draw(ticks, trades.filter(({ exit_time }) => isShown(exit_time)), trade, lastDay > dayIndex);
  }

  return { show, money };
})();
