// Starts the report: the equity chart, and the table of trades with its detail.
(() => {
  const { data, inr, paise, number, capitalised, contractName } = Page;
  if (!data.days.length) return;
  drawEquity();

  const column = (name, title, className, value, write = String) => ({ name, title, className, value, cell: (t) => write(value(t)) });
  const side = (className) => column("side", "Side", className, (t) => t.side, capitalised);
  const legs = (trade) => trade.legs.map((leg) => `${leg.side === "buy" ? "+" : "−"}${contractName(leg.contract).split(",")[0].replace(" ", "\u00a0")}`).join(" ");
  const traded = {
    index: [side("words"), column("entry", "Entry's fill", "wide", (t) => t.fills[0].price, number), column("exit", "Exit's fill", "wide", (t) => t.fills[1]?.price ?? null, (price) => (price === null ? "–" : number(price)))],
    basket: [column("legs", "Legs", "words wraps", legs), column("margin", "Margin", "wide", (t) => t.margin, inr)],
  }[data.instrument] ?? [side("words wide"), column("contract", "Contract", "words wraps", (t) => t.contract, contractName)];

  Explorer.start({
    trades: data.trades,
    columns: [
      ...traded,
      column("closed", "Closed by", "wide wraps", (t) => t.ending),
      column("gross", "Gross", "wide", (t) => t.gross, (amount) => paise(amount, true)),
      column("costs", "Costs", "wide", (t) => t.costs, paise),
      column("net", "Net", "", (t) => t.net, Facts.money),
    ],
    filters: {
      winners: ["Winners", (t) => !t.open && t.net > 0],
      losers: ["Losers", (t) => !t.open && t.net <= 0],
      long: ["Long", (t) => t.side === "long"],
      short: ["Short", (t) => t.side === "short"],
      overnight: ["Held overnight", (t) => Page.isoDay(t.entry_time) !== Page.isoDay(t.exit_time)],
      gaps: ["Left past a level", (t) => t.beyond_level],
      missing: ["Met a day with no bars", (t) => t.crossed_missing_day],
      risk: ["Lost more than --risk", (t) => t.over_risk],
      mended: ["Levels were asked for again", (t) => t.mended],
    },
    show: Detail.show,
  });
})();
