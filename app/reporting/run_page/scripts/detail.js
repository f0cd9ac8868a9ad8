// The chosen trade or day: its figures, fills, candles and decisions.
const Detail = (() => {
  const { data, byId, element, number, capitalised, day, moment, dayNumber, dayRange } = Page;
  let latest = null;

  function drawFills(fills) {
    const cell = (content, className = "") => element("td", { className }, content);
    byId("fills").hidden = !fills.length;
    byId("fills").tBodies[0].replaceChildren(...fills.map((fill) => element("tr", {}, [
      cell(moment(fill.time)),
      cell([element("strong", {}, `${capitalised(fill.purpose)}: `), `${fill.side} ${number(fill.units, 0)} of ${data.instrument === "basket" ? Page.contractName(fill.contract) : fill.contract}`], "words"),
      cell(number(fill.price)),
      cell(number(fill.costs), "medium"),
    ])));
  }

  async function show({ trade, dayIndex }) {
    const asked = (latest = {});
    // A contract's exit may come later than the index's.
    const lastDay = trade ? dayNumber(Math.max(trade.exit_time, ...trade.fills.map(({ time }) => time))) : dayIndex;
    const days = await Days.read(dayIndex, lastDay);
    if (asked !== latest) return; // another was chosen in the meantime

    const isShown = (time) => dayIndex <= dayNumber(time) && dayNumber(time) <= lastDay;
    const trades = trade ? [trade] : data.trades.filter((one) => dayNumber(one.entry_time) <= dayIndex && data.days[dayIndex] <= one.exit_time);
    const ticks = days.ticks.filter(({ effects }) => !trade || effects.some((effect) => effect.trade === trade.number));
    byId("detail-title").textContent = trade
      ? `Trade ${trade.number}${trade.open ? ", still open" : ""}: ${trade.side ?? `${trade.legs.length} leg${trade.legs.length > 1 ? "s" : ""}`}, ${dayRange(trade.entry_time, trade.exit_time)}`
      : `Every decision of ${day(data.days[dayIndex])}`;
    Page.fill(byId("facts"), trade && Facts.of(trade));
    byId("trade-note").textContent = trade?.note ?? "";
    drawFills(trades.flatMap(({ fills }) => fills).filter(({ time }) => isShown(time)));
    if (data.instrument === "basket") {
      Baskets.drawLegs(trade);
      Baskets.drawPayoff(trade);
    }
    Candles.draw(days, trades, ticks, trade);
    Decisions.draw(ticks, trades, isShown, trade, lastDay > dayIndex);
  }

  return { show };
})();
