// A basket's legs: their table, their premiums over time, and their payoff at expiry.
const Baskets = (() => {
  const { data, byId, element, span, inr, paise, number, tone, capitalised, contractName } = Page;
  const { plain, barAt, arrow } = Bars;
  const { colour, legendItem } = Charts;
  // Green and red are kept for gains and losses.
  const COLOURS = ["accent", "second", "violet", "sky", "third", "ink"];
  const onTheIndex = ({ contract }) => contract.endsWith(" index");

  const contractsOf = (trade) => [...new Set(trade.fills.filter((fill) => !onTheIndex(fill)).map(({ contract }) => contract))];

  function drawLegs(trade) {
    const swatch = (leg) => !onTheIndex(leg) &&
      element("i", { className: "swatch", style: `color: var(--${COLOURS[contractsOf(trade).indexOf(leg.contract) % COLOURS.length]})` });
    const cell = (content, className = "") => element("td", { className }, content);
    byId("legs").hidden = !trade;
    byId("legs").tBodies[0].replaceChildren(...(trade?.legs ?? []).map((leg) => element("tr", {}, [
      cell([swatch(leg), element("strong", {}, `${capitalised(leg.side)} ${leg.lots} `), contractName(leg.contract)], "words"),
      cell(number(leg.entry)),
      cell(leg.stop === null ? "–" : number(leg.stop), "wide"),
      cell([number(leg.exit), element("div", { className: "note" }, data.exits[leg.reason])]),
      cell(span(tone(leg.gross), paise(leg.gross, true))),
    ])));
  }

  // The index's candles get the fills of legs on the index, or else the basket's start and end.
  function indexMarks(bars, trade, within, words) {
    const at = (time) => bars[barAt(bars, time)].time;
    const own = trade.fills.filter(onTheIndex);
    if (own.length) return own.filter(({ time }) => within(time)).map(({ time, price, side }) => arrow(at(time), price, side === "buy", ""));
    return [[trade.entry_time, words.entry], [trade.exit_time, words.exit]].filter(([time]) => within(time))
      .map(([time, text]) => ({ time: at(time), text, position: "aboveBar", shape: "arrowDown", color: colour("ink") }));
  }

  // A line for each contract while it was held, in a pane under the index's.
  function addPane(chart, days, trades, within) {
    const legs = trades.flatMap((trade) => contractsOf(trade)
      .map((contract) => ({ contract, trade, fills: trade.fills.filter((fill) => fill.contract === contract) })));
    legs.forEach(({ contract, trade, fills }, i) => {
      const all = days.barsOf(contract);
      if (!all.length) return;
      const stillHeld = trade.legs.some((leg) => leg.contract === contract && leg.reason === "open");
      const held = all.slice(barAt(all, fills[0].time), stillHeld ? all.length : barAt(all, fills.at(-1).time) + 1);
      const own = COLOURS[i % COLOURS.length];
      const line = chart.addSeries(LightweightCharts.LineSeries, { ...plain(1), color: colour(own), lineWidth: 2 }, 1);
      line.setData(held.map(({ time, close }) => ({ time, value: close })));
      Charts.mark(line, fills.filter(({ time }) => within(time)).map(({ time, price, side }) =>
        ({ ...arrow(all[barAt(all, time)].time, price, side === "buy", ""), color: colour(own) })));
      byId("candles-legend").append(legendItem(contractName(contract), own));
    });
    const [indexPane, legPane] = chart.panes();
    if (!legPane) return;
    legPane.setStretchFactor(indexPane.getStretchFactor() * 1.4);
    Charts.namePane(indexPane, data.index);
    Charts.namePane(legPane, "Each leg's price");
  }

  function drawPayoff(trade) {
    byId("payoff").hidden = !trade;
    if (!trade) return;
    const { payoff } = trade;
    byId("payoff-picture").replaceChildren(...(payoff ? picture(payoff) : []));
    Page.fill(byId("payoff-words"), payoff ? payoffWords(payoff) : "Its options expire on different days, so it has no single payoff.");
  }

  function payoffWords({ gains, break_even: even }) {
    const ends = [gains[0] - gains[1], gains.at(-1) - gains.at(-2)];
    return [
      "For the legs as first entered, before costs and with no stop.",
      even.length > 0 && `It breaks even at ${even.map((price) => number(price, 0)).join(" and ")}.`,
      ends.some((change) => change > 0.5) ? "Its gain grows past the edge." : `At best ${inr(Math.max(...gains), true)}.`,
      ends.some((change) => change < -0.5) ? "Its loss grows past the edge." : `At worst ${inr(Math.min(...gains), true)}.`,
    ].filter(Boolean).join(" ");
  }

  // The shapes stretch with the page, so the words are laid over them as text of their own.
  function picture({ prices, gains, index_price: indexPrice }) {
    const [low, high] = [Math.min(0, ...gains), Math.max(0, ...gains)];
    const x = (price) => (100 * (price - prices[0])) / (prices.at(-1) - prices[0]);
    const y = (gain) => (100 * (high - gain)) / (high - low || 1);
    const points = (limited) => prices.map((price, i) => `${x(price)},${y(limited(gains[i]))}`).join(" ");
    function shape(tag, attributes, ...children) {
      const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
      for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
      node.append(...children);
      return node;
    }
    const area = (name, limit) => shape("polygon", { class: name, points: `0,${y(0)} ${points((gain) => limit(gain, 0))} 100,${y(0)}` });
    const label = (words, style) => element("span", { className: "note", style }, words);
    return [
      shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        area("gain", Math.max), area("loss", Math.min),
        shape("path", { d: `M0,${y(0)}H100M${x(indexPrice)},0V100` }),
        shape("polyline", { points: points((gain) => gain) })),
      label(inr(high, true), "left: 0; bottom: 100%"),
      label(inr(low, true), "left: 0; bottom: 2px"),
      label(number(prices[0], 0), "left: 0; top: 100%"),
      label(`${number(indexPrice, 0)} at entry`, "left: 50%; top: 100%; translate: -50%"),
      label(number(prices.at(-1), 0), "right: 0; top: 100%"),
    ];
  }

  return { drawLegs, drawPayoff, indexMarks, addPane };
})();
