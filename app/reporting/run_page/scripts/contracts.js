// The candles of the contracts that were held, with their fills, in a pane under the index's.
const Contracts = (() => {
  const { data, capitalised } = Page;
  const { barAt, addCandles, arrow } = Bars;
  const opens = (fill) => ["entry", "roll in"].includes(fill.purpose);

  // The fills, cut wherever the contract changes. Only those held on the days shown are kept.
  function holdings(trades, within) {
    const found = [];
    for (const fill of trades.flatMap(({ fills }) => fills)) {
      if (fill.contract === found.at(-1)?.[0].contract) found.at(-1).push(fill);
      else found.push([fill]);
    }
    return found.filter((fills) => within(fills[0].time, opens(fills.at(-1)) ? Infinity : fills.at(-1).time));
  }

  // Among several contracts, the order that opens one gives the end of its name: 41400 PE.
  function words(fill, contracts) {
    if (contracts === 1) return capitalised(fill.side);
    return opens(fill) ? fill.contract.split(" ").slice(-2).join(" ") : "";
  }

  // One stretch of candles for each contract held. A contract gives way where the next is opened.
  function addPane(chart, days, trades, within, withWords) {
    const held = holdings(trades, within);
    held.forEach((fills, i) => {
      const all = days.barsOf(fills[0].contract);
      if (!all.length) return;
      const first = i ? barAt(all, fills[0].time) : 0;
      const last = held[i + 1] ? barAt(all, Math.max(held[i + 1][0].time, fills.at(-1).time)) : all.length;
      const series = addCandles(chart, all.slice(first, last + 1), 1, data.instrument === "option" ? 1 : 0);
      Charts.mark(series, fills.filter(({ time }) => within(time)).map((fill) =>
        arrow(all[barAt(all, fill.time)].time, fill.price, fill.side === "buy", withWords ? words(fill, held.length) : "")));
    });
    const [indexPane, contractPane] = chart.panes();
    if (!contractPane) return;
    indexPane.setStretchFactor(1.5);
    Charts.namePane(indexPane, data.index);
    Charts.namePane(contractPane, held.length === 1 ? held[0][0].contract : `The ${held.length} contracts held, in turn`);
  }

  return { addPane };
})();
