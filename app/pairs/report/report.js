// The report's moving parts: the equity charts, and one chosen day's spread, z-score and trades.
(() => {
  const { data, element, colour, number, day, clock } = Page;
  const { days, day_starts: starts, strategy } = data;
  const byId = (id) => document.getElementById(id);
  const options = { format: number };
  const level = (series, price, name, title = "") =>
    series.createPriceLine({ price, title, color: colour(name), axisLabelVisible: false });

  for (const id of ["gross", "net"]) {
    const curves = Object.entries(data.equity).map(([name, equity]) => ({
      name,
      values: equity[id],
      ...(name === data.fill ? {} : { colour: "second", width: 1 }),
    }));
    level(Page.lines(id, days, curves, options).panes()[0].getSeries()[0], 0, "third");
  }

  const closes = starts.slice(1).map((next) => data.spread[next - 1]);
  Page.lines("spread", days, [{ name: "Spread", values: closes }], options).subscribeClick(
    (click) => click.time && show(days.indexOf(click.time)),
  );

  // A trade is shown at its signal, which is the bar before its own.
  const trades = data.trades.map((trade) => ({ ...trade, signal: trade.bar - 1, side: trade.nifty_position }));
  const ACTIONS = {
    1: { text: "Buy", shape: "arrowUp", position: "belowBar", color: colour("gain") },
    0: { text: "Exit", shape: "circle", position: "inBar", color: colour("ink"), size: 0.6 },
    "-1": { text: "Sell", shape: "arrowDown", position: "aboveBar", color: colour("loss") },
  };
  let view = null;

  function show(index) {
    if (!(index in days)) return;
    const [first, after] = [starts[index], starts[index + 1]];
    const timeOf = (bar) => days[index] + data.minutes[bar] * 60;
    const today = trades.filter(({ signal }) => first <= signal && signal < after);
    byId("day").selectedIndex = index;
    byId("earlier").setAttribute("aria-disabled", index === 0);
    byId("later").setAttribute("aria-disabled", index === days.length - 1);

    view?.remove();
    byId("minutes-legend").replaceChildren();
    view = Page.lines(
      "minutes",
      Array.from({ length: after - first }, (_, i) => timeOf(first + i)),
      [
        { name: "Spread", values: data.spread.slice(first, after) },
        { name: "z-score", values: data.z.slice(first, after), colour: "second", width: 1, pane: 1 },
      ],
      { ...options, intraday: true },
    );
    view.panes()[0].setStretchFactor(1.3);
    const [spread, z] = view.panes().map((pane) => pane.getSeries()[0]);
    for (const sign of [1, -1]) {
      level(z, sign * strategy.entry_z, "ink");
      level(z, sign * strategy.exit_z, "third");
    }
    const markers = today.map(({ signal, side }) => ({ ...ACTIONS[side], time: timeOf(signal) }));
    LightweightCharts.createSeriesMarkers(spread, markers);
    LightweightCharts.createSeriesMarkers(z, markers.map((marker) => ({ ...marker, text: "", size: 0.6 })));

    byId("trades").hidden = !today.length;
    byId("trades").tBodies[0].replaceChildren(...today.map((trade) => row(trade, timeOf(trade.signal))));
    const before = (bar) => data.sides[trades.findLast(({ signal }) => signal < bar)?.side ?? 0];
    byId("carried").textContent =
      `${today.length ? "" : "No signals. "}Position at the open: ${before(first)}. At the close: ${before(after)}.`;
  }

  function row(trade, time) {
    const cell = (text, className = "") => element("td", { className }, text);
    const pnl = trade.pnl_points;
    return element("tr", {}, [
      cell(clock(time)),
      cell(number(data.z[trade.signal])),
      cell(ACTIONS[trade.side].text),
      cell(number(trade.nifty_price), "wide"),
      cell(number(trade.banknifty_price), "wide"),
      cell(number(trade.cost_points)),
      pnl === null ? cell("") : cell(number(pnl), pnl > 0 ? "gain" : pnl < 0 ? "loss" : ""),
    ]);
  }

  byId("day").append(...days.map((time) => element("option", {}, day(time))));
  byId("day").onchange = () => show(byId("day").selectedIndex);
  byId("earlier").onclick = () => show(byId("day").selectedIndex - 1);
  byId("later").onclick = () => show(byId("day").selectedIndex + 1);
  show(0);
})();
