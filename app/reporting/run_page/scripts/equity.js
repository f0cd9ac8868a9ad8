// The run's P&L and drawdown beside the baselines', with the deepest drawdown marked.
function drawEquity() {
  const { data, inr } = Page;
  const { colour } = Charts;
  const series = data.curves.flatMap((curve) => {
    const look = { colour: curve.colour, width: curve.colour === "accent" ? 2 : 1 };
    return [{ ...look, name: curve.name, values: curve.equity }, { ...look, values: curve.drawdown, pane: 1 }];
  });

  function shadeDrawdown(chart, { peak, trough }) {
    const { equity } = data.curves.at(-1);
    const height = peak < 0 ? 0 : equity[peak]; // a fall from the start has no day for its peak
    const wash = `${colour("loss")}30`;
    const shade = chart.addSeries(LightweightCharts.BaselineSeries, {
      baseValue: { type: "price", price: height },
      lineVisible: false, priceLineVisible: false, lastValueVisible: false, crosshairMarkerVisible: false,
      bottomFillColor1: wash, bottomFillColor2: wash, topFillColor1: "transparent", topFillColor2: "transparent",
    });
    shade.setData(data.days.map((time, i) => ({ time, value: equity[i] })).slice(Math.max(peak, 0), trough + 1));
  }

  Charts.draw("equity", {}, (chart) => {
    const [own, ownDrawdown] = Charts.lines(chart, "equity-legend", data.days, series).slice(-2);
    chart.panes()[0].setStretchFactor(2.6);
    Charts.namePane(chart.panes()[1], "Drawdown", "bottom");
    Charts.level(own, 0, "third");
    const marks = [];
    if (data.cutoff !== null) {
      marks.push({ time: data.cutoff, position: "aboveBar", shape: "arrowDown", color: colour("ink"), text: "Model's cutoff" });
    }
    if (data.drawdown) {
      const dot = (i) => ({ time: data.days[i], position: "inBar", shape: "circle", color: colour("loss"), size: 0.7 });
      shadeDrawdown(chart, data.drawdown);
      marks.push(...[data.drawdown.peak, data.drawdown.trough].filter((i) => i >= 0).map(dot));
      Charts.mark(ownDrawdown, [dot(data.drawdown.trough)]);
    }
    Charts.mark(own, marks);
    const { equity } = data.curves.at(-1);
    Explorer.linkDays(chart, "equity", (i) => `${inr(equity[i] - (equity[i - 1] ?? 0), true)} on the day, and ${inr(equity[i], true)} in all.`);
  });
}
