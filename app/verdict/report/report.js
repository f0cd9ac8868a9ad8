// The report's moving parts: the equity chart, the table of trades and the chosen trade's evidence.
(() => {
  const { data, element, colour, inr, number, day, clock } = Page;
  if (!data.days.length) return;

  const DAY = 86400;
  const PAGE_SIZE = 8;
  const wide = matchMedia("(min-width: 761px)").matches;
  const byId = (id) => document.getElementById(id);
  const capital = (words) => words[0].toUpperCase() + words.slice(1);
  const tone = (amount) => (amount > 0 ? "gain" : amount < 0 ? "loss" : "");
  const money = (amount) => element("span", { className: tone(amount) }, inr(amount, true));
  const dayOf = (time) => data.days.indexOf(time - (time % DAY));
  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  const enable = (id, enabled) => byId(id).setAttribute("aria-disabled", !enabled);
  const trades = data.trades.map((trade, index) => ({ ...trade, number: index + 1 }));

  // Equity

  const equity = Page.lines("equity", data.days, data.curves.flatMap((curve) => {
    const style = { colour: curve.colour, width: curve.colour === "accent" ? 2 : 1 };
    return [{ ...style, name: curve.name, values: curve.equity }, { ...style, values: curve.drawdown, pane: 1 }];
  }));
  LightweightCharts.createTextWatermark(equity.panes()[1], {
    horzAlign: "left",
    vertAlign: "bottom",
    lines: [{ text: "Drawdown", color: colour("muted"), fontSize: 12, fontFamily: colour("sans") }],
  });
  const ownCurve = equity.panes()[0].getSeries().at(-1);
  ownCurve.createPriceLine({ price: 0, color: colour("third"), axisLabelVisible: false });
  if (data.cutoff !== null) {
    LightweightCharts.createSeriesMarkers(ownCurve, [
      { time: data.cutoff, position: "aboveBar", shape: "arrowDown", color: colour("ink"), text: "Model's cutoff" },
    ]);
  }

  // The table of trades

  const COLUMNS = [
    ["#", "number", "", (t) => element("button", { ariaLabel: `Show trade ${t.number}` }, t.number)],
    ["Entered", "entry_time", "words", (t) => [day(t.entry_time), element("span", { className: "wide" }, `, ${clock(t.entry_time)}`)]],
    ["Side", "side", "words", (t) => capital(t.side)],
    ["Entry", "entry_price", "wide", (t) => number(t.entry_price)],
    ["Exit", "exit_price", "wide", (t) => number(t.exit_price)],
    ["Closed by", "exit_reason", "", (t) => data.exits[t.exit_reason]],
    ["Gross", "gross_inr", "wide", (t) => inr(t.gross_inr, true)],
    ["Costs", "costs_inr", "wide", (t) => inr(t.costs_inr)],
    ["Net", "net_inr", "", (t) => money(t.net_inr)],
  ];
  const FILTERS = {
    "All trades": () => true,
    Winners: (t) => t.net_inr > 0,
    Losers: (t) => t.net_inr <= 0,
    Long: (t) => t.side === "long",
    Short: (t) => t.side === "short",
  };
  const table = { listed: trades, page: 0, sortKey: "number", rising: true };
  let shown = { trade: null, dayIndex: 0 };

  function drawRows() {
    const first = table.page * PAGE_SIZE;
    const page = table.listed.slice(first, first + PAGE_SIZE);
    byId("trades").tBodies[0].replaceChildren(...page.map((trade) => {
      const onclick = (event) => {
        show(trade);
        if (event.detail) byId("detail").scrollIntoView({ block: "nearest", behavior: "smooth" });
      };
      const cells = COLUMNS.map(([, , className, cell]) => element("td", { className }, cell(trade)));
      return element("tr", { id: `row-${trade.number}`, ariaCurrent: trade === shown.trade, onclick }, cells);
    }));
    byId("page").textContent = page.length ? `${first + 1}–${first + page.length} of ${number(table.listed.length, 0)}` : "None";
    enable("earlier-page", first > 0);
    enable("later-page", first + PAGE_SIZE < table.listed.length);
  }

  function list() {
    const { sortKey: key, rising } = table;
    table.listed = trades.filter(FILTERS[byId("filter").value]);
    table.listed.sort((a, b) => ((a[key] > b[key]) - (a[key] < b[key])) * (rising ? 1 : -1));
    table.page = 0;
    byId("trades").querySelectorAll("th").forEach((heading, i) => {
      heading.ariaSort = COLUMNS[i][1] !== key ? null : rising ? "ascending" : "descending";
    });
    drawRows();
  }

  function turnPage(by) {
    if (!table.listed[(table.page + by) * PAGE_SIZE]) return;
    table.page += by;
    drawRows();
  }

  function setUpTable() {
    byId("trades").tHead.append(element("tr", {}, COLUMNS.map(([title, key, className]) => {
      const onclick = () => {
        Object.assign(table, { rising: table.sortKey !== key || !table.rising, sortKey: key });
        list();
      };
      return element("th", { className }, element("button", { onclick }, title));
    })));
    byId("trades").tBodies[0].onkeydown = (event) => {
      const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!by) return;
      event.preventDefault();
      const focused = trades[event.target.textContent - 1];
      const next = table.listed[table.listed.indexOf(focused) + by];
      if (next) show(next);
    };
    byId("filter").append(...Object.keys(FILTERS).map((name) => element("option", {}, name)));
    byId("filter").onchange = list;
    byId("earlier-page").onclick = () => turnPage(-1);
    byId("later-page").onclick = () => turnPage(1);
    list();
  }

  function markRow(trade) {
    const hadFocus = byId("trades").tBodies[0].contains(document.activeElement);
    const place = table.listed.indexOf(trade);
    if (place >= 0) table.page = Math.floor(place / PAGE_SIZE);
    drawRows();
    if (hadFocus && place >= 0) byId(`row-${trade.number}`).querySelector("button").focus({ preventScroll: true });
  }

  // One day's journal, unpacked on demand

  async function unpack(packed) {
    const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    const { time_steps, paise_steps, ticks, lines } = await new Response(stream).json();
    let [time, paise, next] = [0, 0, 0];
    const price = () => (paise += paise_steps[next++]) / 100;
    const bars = time_steps.map((step) => ({ time: (time += step), open: price(), high: price(), low: price(), close: price() }));
    return { bars, ticks: ticks.map((tick) => ({ ...tick, lines })) };
  }

  // Candles

  const chart = Page.chart(byId("candles"), { intraday: true });
  chart.timeScale().applyOptions({ fixLeftEdge: false, fixRightEdge: false });
  const quiet = {
    priceLineVisible: false,
    priceFormat: { type: "custom", formatter: (price) => number(price, 0), minMove: 0.05 },
  };
  const [up, down] = [`${colour("gain")}b0`, `${colour("loss")}b0`];
  const candles = chart.addSeries(LightweightCharts.CandlestickSeries, {
    ...quiet, lastValueVisible: false, borderVisible: false,
    upColor: up, wickUpColor: up, downColor: down, wickDownColor: down,
  });
  const markers = LightweightCharts.createSeriesMarkers(candles, [], { zOrder: "top" });
  const levels = [["Target", "gain", "target"], ["Entry", "accent", "entry"], ["Stop", "loss", "stoploss"]].map(
    ([name, colourName, key]) => {
      byId("candles-legend").append(Page.legendItem(name, colourName));
      // Each level is shaded back to the entry, which shows the reward and the risk.
      const [line, wash] = [colour(colourName), `${colour(colourName)}22`];
      const options = {
        ...quiet, lineWidth: 2, crosshairMarkerVisible: false, lineType: LightweightCharts.LineType.WithSteps,
        topLineColor: line, topFillColor1: wash, topFillColor2: wash,
        bottomLineColor: line, bottomFillColor1: wash, bottomFillColor2: wash,
      };
      return [key, chart.addSeries(LightweightCharts.BaselineSeries, options)];
    },
  );
  const view = { zoomed: !wide, whole: null, trade: null };

  function frame() {
    byId("zoom").textContent = view.zoomed ? "Whole day" : "Zoom to the trade";
    if (!view.whole) return;
    const { from, to } = (view.zoomed && view.trade) || view.whole;
    const margin = (to - from) * (wide ? 0.025 : 0.06); // room for a marker's words on an end bar
    chart.timeScale().setVisibleLogicalRange({ from: from - margin, to: to + margin });
  }

  function drawCandles(bars, trade) {
    markers.setMarkers([]);
    levels.forEach(([, series]) => series.setData([]));
    candles.setData(bars);
    view.whole = bars.length ? { from: 0, to: bars.length - 1 } : null;
    view.trade = null;
    if (trade) {
      // A flatten at the close comes after the last bar, and is drawn on it.
      const [first, last] = [trade.entry_time, trade.exit_time].map((time) => bars.findLastIndex((bar) => bar.time <= time));
      const standing = (time) => ({ ...trade.levels.findLast((level) => level.timestamp <= time), entry: trade.entry_price });
      const span = bars.slice(first, Math.max(last, first + 1) + 1);
      for (const [key, series] of levels) {
        series.applyOptions({ baseValue: { type: "price", price: trade.entry_price } });
        series.setData(span.map(({ time }) => ({ time, value: standing(Math.min(time, trade.exit_time))[key] })));
      }
      const mark = (bar, buys, text) => ({
        time: bars[bar].time, text, color: colour("ink"),
        position: buys ? "belowBar" : "aboveBar", shape: buys ? "arrowUp" : "arrowDown",
      });
      const long = trade.side === "long";
      markers.setMarkers([
        mark(first, long, long ? "Buy" : "Sell"),
        mark(last, !long, trade.exit_reason === "open" ? "Still open" : "Exit"),
      ]);
      view.trade = { from: Math.max(first - 25, 0), to: Math.min(last + 25, bars.length - 1) };
    }
    chart.priceScale("right").applyOptions({ autoScale: true });
    frame();
  }

  // Decisions

  const pair = (name, value) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  const fold = (title, open, content) => element("details", { open }, element("summary", {}, title), content);
  const fieldName = (key) => capital(key.replace("nifty50", "(NIFTY)").replace("banknifty", "(BANKNIFTY)").replaceAll("_", " "));

  function showPrompt(tick) {
    const quote = (title, text) => [element("p", { className: "note" }, title), element("pre", {}, text)];
    byId("prompt-title").textContent = `Sent at ${clock(tick.timestamp)} on ${day(tick.timestamp)}`;
    byId("messages").replaceChildren(...tick.calls.flatMap((call) => [
      element("h4", {}, call.schema, call.attempt ? `, asked again (${call.attempt})` : ""),
      ...call.messages.flatMap(([role, numbers]) => quote(capital(role), numbers.map((n) => tick.lines[n]).join("\n"))),
      ...quote("The model's reply", call.reply),
    ]));
    byId("prompt").showModal();
    byId("messages").scrollTop = 0;
  }

  function decision(tick, trade, withDay) {
    const opened = tick.timestamp === trade?.levels[0].timestamp;
    const closed = tick.timestamp === trade?.exit_time && ["flip", "no_trade"].includes(trade.exit_reason);
    const role = opened ? "opened this trade" : closed ? "closed this trade" : trade ? "" : tick.phase;
    const trading = tick.status === "Trade";
    const plan = trading ? capital(tick.type) : tick.status === "invalid" ? "No valid reply" : "No trade";
    const summary = Object.entries(tick.summary).filter(([, words]) => words).map(([key, words]) => pair(fieldName(key), words));
    return element("li", { className: tick.status === "invalid" ? "invalid" : opened || closed ? "key" : "" },
      element("h4", {}, withDay && `${day(tick.timestamp)}, `, `${clock(tick.timestamp)} · ${plan}`, element("span", { className: "note" }, role)),
      trading && element("p", { className: "note" }, `Entry ${number(tick.entry_at)} · stop ${number(tick.stoploss)} · target ${number(tick.target)}`),
      element("blockquote", {}, tick.brief_reason),
      tick.calls.length > 0 && element("button", { onclick: () => showPrompt(tick) }, "Exact prompt and reply"),
      tick.news && fold("The news it saw", opened && tick.news.length < 600, element("p", { className: "news" }, tick.news)),
      summary.length > 0 && fold("Its reading of the market", opened && wide, element("dl", {}, summary)),
    );
  }

  // The chosen trade, or day

  const facts = (trade) => [
    pair(`Entry, ${clock(trade.entry_time)}`, number(trade.entry_price)),
    pair(`${data.exits[trade.exit_reason]}, ${clock(trade.exit_time)}`, number(trade.exit_price)),
    pair(`Gross, ${trade.units} units`, inr(trade.gross_inr, true)),
    pair("Costs", inr(trade.costs_inr)),
    pair("Net", element("strong", {}, money(trade.net_inr))),
    pair("On the other side", inr(trade.opposite_inr, true)),
  ];
  // A morning's decision has the same time as an exit at that opening gap, but came after it.
  function bearsOn(time, trade) {
    if (time !== trade.exit_time) return trade.levels[0].timestamp <= time && time < trade.exit_time;
    return !["target", "stoploss"].includes(trade.exit_reason) || trade.levels.at(-1).timestamp === time;
  }

  const neighbour = (by) => table.listed[table.listed.indexOf(shown.trade) + by];
  const canStep = (by) => Boolean(shown.trade ? neighbour(by) : data.days[shown.dayIndex + by]);

  function step(by) {
    if (canStep(by)) shown.trade ? show(neighbour(by)) : show(null, shown.dayIndex + by);
  }

  async function show(trade, dayIndex = dayOf(trade.entry_time)) {
    const chosen = (shown = { trade, dayIndex });
    if (trades.length) markRow(trade);
    const lastDay = trade ? dayOf(trade.exit_time) : dayIndex;
    const journal = await Promise.all(data.journal.slice(dayIndex, lastDay + 1).map(unpack));
    if (chosen !== shown) return; // another was chosen in the meantime

    const dates = [...new Set([dayIndex, lastDay])].map((i) => day(data.days[i])).join(" to ");
    byId("detail-title").textContent = trade ? `Trade ${trade.number}: ${trade.side}, ${dates}` : `Every decision of ${dates}`;
    byId("day").selectedIndex = trade ? 0 : dayIndex + 1;
    byId("facts").replaceChildren(...(trade ? facts(trade) : []));
    byId("trade-key").hidden = !trade;
    enable("earlier", canStep(-1));
    enable("later", canStep(1));
    drawCandles(journal.flatMap((one) => one.bars), trade);

    const ticks = journal.flatMap((one) => one.ticks).filter((tick) => !trade || bearsOn(tick.timestamp, trade));
    byId("decisions").replaceChildren(...ticks.map((tick) => decision(tick, trade, lastDay > dayIndex)));
    byId("decisions").scrollTop = 0;
  }

  byId("day").append(
    element("option", { disabled: true }, "See a whole day"),
    ...data.days.map((time) => element("option", {}, day(time))),
  );
  byId("day").onchange = () => show(null, byId("day").selectedIndex - 1);
  byId("earlier").onclick = () => step(-1);
  byId("later").onclick = () => step(1);
  byId("zoom").onclick = () => {
    view.zoomed = !view.zoomed;
    frame();
  };
  byId("close-prompt").onclick = () => byId("prompt").close();
  if (trades.length) {
    setUpTable();
    show(trades[0]);
  } else {
    show(null, 0);
  }
})();
