// The chart of the chosen trade or day.
const Candles = (() => {
  const { data, byId } = Page;
  const { barAt, addCandles } = Bars;
  const { keptNear, addLevels, addUnfilledPlans, tradeMarks, tickMarks, drawLegend } = Overlays;
  const CONTEXT = 25; // bars shown before a trade's entry and after its exit, when zoomed in
  const BRIEF = 20 * 60; // seconds; on a whole day's chart, a shorter trade has room for one word only
  const ROOM = 80; // pixels of width that each trade needs for its marks to carry words
  let zoomed = !matchMedia("(min-width: 761px)").matches;

  // Draws `trades` and `ticks` on `days`. `chosen` is the one trade asked for, or null.
  function draw(days, trades, ticks, chosen) {
    const { bars } = days;
    byId("candles").hidden = !bars.length;
    byId("candles").classList.toggle("tall", trades.some(({ fills }) => fills.length));
    byId("zoom").hidden = !chosen || !bars.length;
    drawLegend(bars.length ? trades : [], bars.length ? ticks : []);
    if (!bars.length) return;

    const [firstDay, lastDay] = [bars[0], bars.at(-1)].map(({ time }) => Page.dayNumber(time));
    const within = (from, to = from) => firstDay <= Page.dayNumber(to) && Page.dayNumber(from) <= lastDay;
    const withWords = trades.length <= byId("candles").clientWidth / ROOM;
    function words(trade) {
      if (!withWords) return {};
      const entry = trade.side === "long" ? "Buy" : "Sell";
      const exit = trade.beyond_level ? `Past the ${data.exits[trade.exit_reason].toLowerCase()}` : data.exits[trade.exit_reason];
      if (chosen) return { entry, exit };
      return { entry: `#${trade.number}`, exit: trade.exit_time - trade.entry_time < BRIEF ? "" : exit };
    }

    Charts.draw("candles", { intraday: true }, (chart) => {
      const autoscaleInfoProvider = keptNear(bars);
      const candles = addCandles(chart, bars, 0);
      for (const trade of trades) addLevels(chart, bars, trade, { autoscaleInfoProvider, lineWidth: chosen ? 2 : 1, lastValueVisible: Boolean(chosen) });
      if (!chosen) addUnfilledPlans(chart, bars, ticks, autoscaleInfoProvider);
      Charts.mark(candles, [
        ...ticks.flatMap((tick) => tickMarks(bars, tick)),
        ...trades.flatMap((trade) => tradeMarks(bars, trade, within, words(trade))),
      ]);
      Contracts.addPane(chart, days, trades, within, withWords);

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
