// The marks and lines for trades and decisions, drawn over the index's candles.
const Overlays = (() => {
  const { byId } = Page;
  const { colour, legendItem } = Charts;
  const { plain, barAt, arrow } = Bars;
  const { BaselineSeries, LineSeries, LineStyle, LineType } = LightweightCharts;

  const LEVELS = [["Target", "gain", "target"], ["Entry", "accent", "entry"], ["Stop", "loss", "stop"]];
  const TICK_MARKS = {
    moved: { name: "Levels moved", colour: "accent", shape: "square", key: "square" },
    unfilled: { name: "Plan not filled", colour: "third", shape: "circle", key: "dot" },
    declined: { name: "Signal not traded", colour: "second", shape: "square", key: "square" },
    unanswered: { name: "Missed, or no valid reply", colour: "second", shape: "circle", key: "dot" },
  };

  // Each level is shaded back to the entry, which shows the reward and the risk.
  function addLevels(chart, bars, trade, inScale, options) {
    const [first, last] = [barAt(bars, trade.entry_time), barAt(bars, trade.exit_time)];
    const standing = (time) => ({ ...trade.levels.findLast(({ since }) => since <= Math.min(time, trade.exit_time)), entry: trade.entry_price });
    const held = bars.slice(first, Math.max(last, first + 1) + 1);
    for (const [, colourName, key] of LEVELS) {
      const [line, wash] = [colour(colourName), `${colour(colourName)}1c`];
      const points = held.map(({ time }) => ({ time, value: standing(time)[key] }));
      const prices = [...new Set(points.map(({ value }) => value))];
      chart.addSeries(BaselineSeries, {
        ...plain(), ...Scale.covering(prices.filter(inScale)), ...options, lineType: LineType.WithSteps, baseValue: { type: "price", price: trade.entry_price },
        topLineColor: line, topFillColor1: wash, topFillColor2: wash,
        bottomLineColor: line, bottomFillColor1: wash, bottomFillColor2: wash,
      }).setData(points);
    }
  }

  // A signal is a dot. The orders that followed are arrows, here or in their contract's pane.
  function tradeMarks(bars, trade, within, words) {
    const at = (time) => bars[barAt(bars, time)].time;
    const onTheIndex = Page.data.instrument === "index";
    const signals = [[trade.entry_time, trade.entry_price, words.entry], [trade.exit_time, trade.exit_price, words.exit]];
    return [
      ...signals.filter(([time]) => within(time)).map(([time, price, text]) =>
        ({ time: at(time), price, text: onTheIndex ? "" : text, position: "atPriceMiddle", shape: "circle", size: 0.6, color: colour("violet") })),
      ...trade.fills.filter(({ time }) => onTheIndex && within(time)).map(({ time, price, side, purpose }) =>
        arrow(at(time), price, side === "buy", words[purpose])),
    ];
  }

  function markKinds(tick) {
    if (["invalid", "missed"].includes(tick.status)) return ["unanswered"];
    return tick.effects.map(({ kind }) => kind).filter((kind) => kind in TICK_MARKS);
  }

  const tickMarks = (bars, tick) => markKinds(tick).map((kind) => ({
    time: bars[barAt(bars, tick.effective_at)].time,
    position: "aboveBar", shape: TICK_MARKS[kind].shape, color: colour(TICK_MARKS[kind].colour), size: 0.5,
  }));

  // A dotted line at the entry that each unfilled plan waited for, for as long as it stood.
  function addUnfilledPlans(chart, bars, ticks, inScale) {
    ticks.forEach((tick, i) => {
      if (!markKinds(tick).includes("unfilled")) return;
      const until = ticks[i + 1]?.effective_at ?? Infinity;
      const waited = bars.filter(({ time }) => tick.effective_at <= time && time < until);
      const look = { ...plain(), ...Scale.covering([tick.entry_at].filter(inScale)), color: colour("third"), lineWidth: 2, lineStyle: LineStyle.Dotted };
      chart.addSeries(LineSeries, look).setData(waited.map(({ time }) => ({ time, value: tick.entry_at })));
    });
  }

  function drawLegend(trades, ticks) {
    const kinds = new Set(ticks.flatMap(markKinds));
    byId("candles-legend").replaceChildren(
      ...(trades.length ? [legendItem("Signal", "violet", "dot"), legendItem("Order's fill", "ink", "arrow"), ...LEVELS.map(([name, colourName]) => legendItem(name, colourName))] : []),
      ...Object.entries(TICK_MARKS).filter(([kind]) => kinds.has(kind)).map(([, mark]) => legendItem(mark.name, mark.colour, mark.key)),
    );
  }

  return { addLevels, addUnfilledPlans, tradeMarks, tickMarks, drawLegend };
})();
