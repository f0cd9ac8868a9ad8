// The chosen round trip or day: its spread and z-score by the minute, and its orders.
const Detail = (() => {
  const { data, byId, element, span, fact, number, tone, day, clock, moment, dayRange } = Page;
  const { days, day_starts: starts, strategy, orders } = data;
  const CONTEXT = 30; // bars shown before a round trip's entry and after its exit

  // By the position that an order leaves.
  const ACTIONS = {
    1: { words: "Buy", shape: "arrowUp", position: "belowBar", colour: "gain" },
    0: { words: "Exit", shape: "circle", position: "inBar", colour: "ink", size: 0.6 },
    "-1": { words: "Sell", shape: "arrowDown", position: "aboveBar", colour: "loss" },
  };
  const timeOf = (bar) => days[starts.findLastIndex((start) => start <= bar)] + data.minutes[bar] * 60;
  const signed = (points) => span(tone(points), number(points, 2, true));

  function drawMinutes(first, after, shown) {
    const times = Array.from({ length: after - first }, (_, i) => timeOf(first + i));
    Charts.draw("minutes", { intraday: true }, (chart) => {
      const [spread, z] = Charts.lines(chart, "minutes-legend", times, [
        { name: "Spread", values: data.spread.slice(first, after) },
        { name: "z-score", values: data.z.slice(first, after), colour: "second", width: 1, pane: 1 },
      ], number);
      chart.panes()[0].setStretchFactor(1.3);
      for (const sign of [1, -1]) {
        Charts.level(z, sign * strategy.entry_z, "ink");
        Charts.level(z, sign * strategy.exit_z, "third");
      }
      const roomForWords = byId("minutes").clientWidth > 80 * shown.length;
      const marks = shown.map(({ signal_bar, side }) => {
        const { words, colour, ...look } = ACTIONS[side];
        return { ...look, text: roomForWords ? words : "", color: Charts.colour(colour), time: timeOf(signal_bar) };
      });
      Charts.mark(spread, marks);
      Charts.mark(z, marks.map((mark) => ({ ...mark, text: "", size: 0.6 })));
      Charts.frame(chart, times[0], times.at(-1));
    });
  }

  function orderRow(order, when) {
    const cell = (content, className = "") => element("td", { className }, content);
    const trip = data.trips[order.trip - 1];
    return element("tr", {}, [
      cell(when(timeOf(order.signal_bar))),
      cell([ACTIONS[order.side].words, order.side !== 0 && span("wide", " the spread")], "words"),
      cell(number(data.z[order.signal_bar])),
      cell(number(order.nifty_price), "wide"),
      cell(number(order.banknifty_price), "wide"),
      cell(number(order.cost), "wide"),
      cell(Explorer.tradeLink(order.trip)),
      cell(order.side === 0 && signed(trip.net)),
    ]);
  }

  function showOrders(shown, when) {
    byId("orders").hidden = !shown.length;
    byId("orders").tBodies[0].replaceChildren(...shown.map((order) => orderRow(order, when)));
  }

  function showTrip(trip) {
    const shown = orders.filter((order) => order.trip === trip.number);
    byId("detail-title").textContent = `Trade ${trip.number}: ${data.sides[trip.side]}, ${dayRange(trip.entry_time, trip.exit_time)}`;
    byId("facts").replaceChildren(
      fact("Entry", moment(trip.entry_time), Explorer.dayLink(trip.entry_time, "See the whole day")),
      fact(trip.open ? "Still open at" : "Exit", moment(trip.exit_time)),
      fact("Gross P&L", number(trip.gross, 2, true), "points"),
      fact("Costs", number(trip.costs), trip.open ? "of the entry" : "in and out"),
      fact("Net P&L", signed(trip.net), "points"),
    );
    byId("carried").textContent = trip.missing_days && `Held across ${trip.missing_days}, when NSE traded but the files have no bars. The strategy might have exited then.`;
    drawMinutes(Math.max(trip.entry_bar - CONTEXT, 0), Math.min(trip.exit_bar + CONTEXT + 1, starts.at(-1)), shown);
    showOrders(shown, day(trip.entry_time) === day(trip.exit_time) ? clock : moment);
  }

  function showDay(index) {
    const [first, after] = [starts[index], starts[index + 1]];
    const shown = orders.filter(({ signal_bar }) => first <= signal_bar && signal_bar < after);
    const heldAt = (bar) => data.sides[orders.findLast(({ signal_bar }) => signal_bar < bar)?.side ?? 0];
    byId("detail-title").textContent = `${day(days[index])}, minute by minute`;
    byId("facts").replaceChildren();
    byId("carried").textContent = `${shown.length ? "" : "No signals. "}Position at the open: ${heldAt(first)}. At the close: ${heldAt(after)}.`;
    drawMinutes(first, after, shown);
    showOrders(shown, clock);
  }

  return { show: ({ trade, dayIndex }) => (trade ? showTrip(trade) : showDay(dayIndex)) };
})();
