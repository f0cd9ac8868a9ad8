// The figures that head a trade: first what was traded and at which prices, and then the money.
const Facts = (() => {
  const { data, element, span, fact, inr, paise, number, tone, capitalised, moment, contractName } = Page;
  const money = (amount) => span(tone(amount), paise(amount, true));
  const when = (time) => Explorer.dayLink(time, moment(time));
  const ending = (trade) => `${trade.beyond_level ? "past " : ""}${trade.ending.toLowerCase()}`;

  const result = (trade, size) => [
    fact("Gross", paise(trade.gross, true), size),
    fact("Costs", paise(trade.costs), trade.open && "so far"),
    fact("Net", money(trade.net)),
  ];

  function theSignal(trade) {
    const [first, last] = [trade.levels[0], trade.levels.at(-1)];
    const level = (key) => fact(capitalised(key), number(last[key]), last[key] !== first[key] && `first ${number(first[key])}`);
    return [
      fact("Signal to enter", number(trade.entry_price), when(trade.entry_time)),
      fact(trade.open ? "Last price" : "Signal to leave", number(trade.exit_price), [when(trade.exit_time), !trade.open && ` · ${ending(trade)}`]),
      level("stop"),
      level("target"),
      fact("How far it went", `${number(trade.best, 0, true)} to ${number(-trade.worst, 0)}`, "index points"),
    ];
  }

  function theOrders(trade) {
    const [first, last] = [trade.fills[0], trade.fills.at(-1)];
    const closed = !["entry", "roll in"].includes(last.purpose);
    return [
      fact(first.side === "buy" ? "Bought" : "Sold", contractName(first.contract), last.contract !== first.contract && `rolled to ${contractName(last.contract)}`),
      fact("Entry's fill", number(first.price), moment(first.time)),
      fact("Exit's fill", closed ? number(last.price) : "–", closed ? moment(last.time) : "still open"),
    ];
  }

  const otherSide = (trade) => fact(`If it had gone ${trade.side === "long" ? "short" : "long"}`,
    trade.opposite === null ? "–" : inr(trade.opposite, true),
    trade.opposite === null ? "that had no price"
      : trade.opposite === 0 ? "over before an order could go out" : "net, with its stop and target mirrored");

  const row = (title, facts) => [title && element("h4", {}, title), element("dl", {}, facts)];

  function of(trade) {
    if (data.instrument === "basket") {
      return row(null, [
        fact("Entered", when(trade.entry_time)),
        fact(trade.open ? "Valued" : "Closed", when(trade.exit_time), ending(trade)),
        ...result(trade),
        fact("Margin", inr(trade.margin), "estimated, at its peak"),
        trade.best !== null && fact("How far it went", `${inr(trade.best, true)} to ${inr(-trade.worst)}`, "before costs"),
      ]);
    }
    const rupees = [...result(trade, `${number(trade.units, 0)} units`), otherSide(trade)];
    return [
      row("The orders, which made the money", [...theOrders(trade), ...rupees]),
      row("The signal that they followed, on the index", theSignal(trade)),
    ];
  }

  return { of, money };
})();
