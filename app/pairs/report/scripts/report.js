// Starts the report: the charts of the whole run, and the table of round trips.
(() => {
  const { data, span, number, tone, moment } = Page;
  const { days, day_starts: starts } = data;

  for (const id of ["gross", "net"]) {
    const curves = Object.entries(data.equity).map(([name, equity]) => ({
      name,
      values: equity[id],
      ...(name === data.fill ? {} : { colour: "second", width: 1 }),
    }));
    Charts.draw(id, {}, (chart) => Charts.level(Charts.lines(chart, `${id}-legend`, days, curves, number)[0], 0, "third"));
  }

  Charts.draw("spread", {}, (chart) => {
    const closes = starts.slice(1).map((next) => data.spread[next - 1]);
    Charts.lines(chart, "spread-legend", days, [{ name: "Spread", values: closes }], number);
    Explorer.linkDays(chart, "spread", (i) => `the spread closed at ${number(closes[i])}.`);
  });

  Explorer.start({
    trades: data.trips,
    columns: [
      { name: "exited", title: "Exited", className: "words wide", value: (t) => t.exit_time, cell: (t) => (t.open ? "Still open" : moment(t.exit_time)) },
      { name: "side", title: "Position", className: "words", value: (t) => t.side, cell: (t) => [t.side > 0 ? "Long" : "Short", span("wide", " spread")] },
      { name: "held", title: "Bars held", className: "wide", value: (t) => t.exit_bar - t.entry_bar, cell: (t) => number(t.exit_bar - t.entry_bar, 0) },
      { name: "gross", title: "Gross P&L", className: "wide", value: (t) => t.gross, cell: (t) => number(t.gross, 2, true) },
      { name: "costs", title: "Costs, in and out", className: "wide", value: (t) => t.costs, cell: (t) => number(t.costs) },
      { name: "net", title: "Net P&L", value: (t) => t.net, cell: (t) => span(tone(t.net), number(t.net, 2, true)) },
    ],
    filters: {
      winners: ["Winners", (t) => !t.open && t.net > 0],
      losers: ["Losers", (t) => !t.open && t.net <= 0],
      long: ["Long spread", (t) => t.side > 0],
      short: ["Short spread", (t) => t.side < 0],
      missing: ["Held across a missing day", (t) => t.missing_days],
    },
    show: Detail.show,
  });
})();
