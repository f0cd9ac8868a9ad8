// A level far from the prices is left off the scale, or it would flatten the candles. It gets a
// label at the chart's edge instead, and a tap on that widens the scale.
const Scale = (() => {
  const { byId, element, number } = Page;

  // A test of whether a price is near enough to these bars.
  function near(bars) {
    const low = bars.reduce((least, bar) => Math.min(least, bar.low), Infinity);
    const high = bars.reduce((most, bar) => Math.max(most, bar.high), 0);
    const reach = Math.max(high - low, high * 0.01);
    return (price) => low - reach < price && price < high + reach;
  }

  // The option of a series that keeps only these of its prices in view.
  const covering = (prices) => ({
    autoscaleInfoProvider: () => (prices.length ? { priceRange: { minValue: Math.min(...prices), maxValue: Math.max(...prices) } } : null),
  });

  // The furthest level off each edge. While the scale is `wide`, one button narrows it again.
  function drawLabels(trades, isNear, wide, onTap) {
    const far = trades.flatMap((trade) => trade.levels.flatMap((levels) => [["Target", levels.target], ["Stop", levels.stop]]
      .map(([name, price]) => ({ name, price, distance: price - trade.entry_price }))))
      .filter(({ price }) => !isNear(price)).sort((a, b) => a.price - b.price);
    const button = (className, words) => element("button", { className, onclick: onTap }, words);
    const label = (level, edge, pointer) => button(`${edge} ${level.name === "Stop" ? "loss" : "gain"}`,
      `${pointer} ${level.name} ${number(level.price, 0)} (${number(level.distance, 0, true)})`);
    const labels = wide && far.length ? [button("top", "Fit the candles")] : [
      far.at(-1)?.distance > 0 && label(far.at(-1), "top", "↑"),
      far[0]?.distance < 0 && label(far[0], "bottom", "↓"),
    ];
    const hadFocus = byId("far-levels").contains(document.activeElement);
    byId("far-levels").replaceChildren(...labels.filter(Boolean));
    if (hadFocus) byId("far-levels").firstChild?.focus({ preventScroll: true });
  }

  return { near, covering, drawLabels };
})();
