// The chart of the chosen trade or day.
const Candles = (() => {
  const { data, byId } = Page;
  const { barAt, addCandles } = Bars;
  const { addLevels, addUnfilledPlans, tradeMarks, tickMarks, drawLegend } = Overlays;
  const CONTEXT = 25; // bars shown before a trade's entry and after its exit, when zoomed in
  const BRIEF = 20 * 60; // seconds; on a whole day's chart, a shorter trade has room for one word only
  const ROOM = 80; // pixels of width that each trade needs for its marks to carry words
  const baskets = data.instrument === "basket";
  let zoomed = baskets || !matchMedia("(min-width: 761px)").matches;

  // Draws `trades` and `ticks` on `days`. `chosen` is the one trade asked for, or null.
  // `wide` makes the scale reach every stop and target.
  function draw(days, trades, ticks, chosen, wide = false) {
    const { bars } = days;
    const withLevels = baskets || !bars.length ? [] : trades;
    const isNear = Scale.near(bars);
    const inScale = wide ? () => true : isNear;
    byId("candles").hidden = !bars.length;
    byId("candles").classList.toggle("tall", trades.some(({ fills }) => fills.some(({ contract }) => days.barsOf(contract).length)));
    byId("zoom").hidden = !chosen || !bars.length;
    Scale.drawLabels(withLevels, isNear, wide, () => draw(days, trades, ticks, chosen, !wide));
    if (!bars.length) return drawLegend([], []);

    const [firstDay, lastDay] = [bars[0], bars.at(-1)].map(({ time }) => Page.dayNumber(time));
    const within = (from, to = from) => firstDay <= Page.dayNumber(to) && Page.dayNumber(from) <= lastDay;
    const withWords = trades.length <= byId("candles").clientWidth / ROOM;
    function words(trade) {
      if (!withWords) return {};
      const entry = { long: "Long", short: "Short" }[trade.side] ?? "In";
      const exit = trade.beyond_level ? `Past the ${data.exits[trade.exit_reason].toLowerCase()}` : { stoploss: "Stop", target: "Target", open: "Open" }[trade.exit_reason] ?? "Out";
      if (chosen) return { entry, exit };
      return { entry: `#${trade.number}`, exit: trade.exit_time - trade.entry_time < BRIEF ? "" : exit };
    }

    Charts.draw("candles", { intraday: true }, (chart) => {
      const candles = addCandles(chart, bars, 0);
      drawLegend(withLevels, ticks);
      for (const trade of withLevels) addLevels(chart, bars, trade, inScale, { lineWidth: chosen ? 2 : 1, lastValueVisible: Boolean(chosen) });
      if (!chosen) addUnfilledPlans(chart, bars, ticks, inScale);
      Charts.mark(candles, [
        ...ticks.flatMap((tick) => tickMarks(bars, tick)),
        ...trades.flatMap((trade) => (baskets ? Baskets.indexMarks : tradeMarks)(bars, trade, within, words(trade))),
      ]);
      (baskets ? Baskets : Contracts).addPane(chart, days, trades, within, withWords);

      function frame() {
        byId("zoom").textContent = zoomed ? "Zoom out" : "Zoom to the trade";
        if (chosen && zoomed) Charts.frame(chart, bars[barAt(bars, chosen.entry_time)].time, bars[barAt(bars, chosen.exit_time)].time, CONTEXT);
        else Charts.frame(chart, bars[0].time, bars.at(-1).time);
      }
      frame();
      byId("zoom").onclick = () => {
        zoomed = !zoomed;
        frame();
      };
      chart.subscribeClick(({ time }) => {
        const trade = !chosen && trades.findLast((one) => one.entry_time <= time && time <= one.exit_time);
        if (trade) Address.go({ trade: trade.number });
      });
    });
  }

  return { draw };
})();
