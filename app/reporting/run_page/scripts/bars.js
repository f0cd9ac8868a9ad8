// The pieces that the index's pane and the contracts' pane are both drawn with.
const Bars = (() => {
  const { number } = Page;
  const { colour } = Charts;

  // Options for a series that shows nothing but its own line or candles.
  const plain = (places = 0) => ({
    priceLineVisible: false,
    lastValueVisible: false,
    crosshairMarkerVisible: false,
    priceFormat: { type: "custom", formatter: (price) => number(price, places), minMove: 0.05 },
  });

  // A tick at the close comes after the last bar, and is drawn on it.
  const barAt = (bars, time) => Math.max(bars.findLastIndex((bar) => bar.time <= time), 0);

  function addCandles(chart, bars, pane, places) {
    const [up, down] = [`${colour("gain")}b0`, `${colour("loss")}b0`];
    const look = { ...plain(places), borderVisible: false, upColor: up, wickUpColor: up, downColor: down, wickDownColor: down };
    const series = chart.addSeries(LightweightCharts.CandlestickSeries, look, pane);
    series.setData(bars);
    return series;
  }

  // The arrow's tip is at the price of the fill.
  const arrow = (time, price, buys, text) => ({
    time, price, text, color: colour("ink"),
    position: buys ? "atPriceBottom" : "atPriceTop", shape: buys ? "arrowUp" : "arrowDown",
  });

  return { plain, barAt, addCandles, arrow };
})();
