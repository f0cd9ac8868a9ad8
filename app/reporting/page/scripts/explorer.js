// Keeps the table of trades, the day picker and the detail below them at the place in the address.
const Explorer = (() => {
  const { data, byId, element, span, day, isoDay, clock, dayNumber } = Page;
  const isoDays = data.days.map(isoDay);

  const FIRST_COLUMNS = [
    {
      name: "number", title: "#", value: (t) => t.number,
      cell: (t) => element("button", { ariaLabel: `Show trade ${t.number}` }, t.open ? "Open" : t.number),
    },
    {
      name: "entered", title: "Entered", className: "words", value: (t) => t.entry_time,
      cell: (t) => [day(t.entry_time), span("wide", `, ${clock(t.entry_time)}`)],
    },
  ];

  function sorted(trades, columns, sort) {
    const { value } = columns.find(({ name }) => name === sort.replace("-", ""));
    const order = sort.startsWith("-") ? -1 : 1;
    return trades.toSorted((a, b) => order * ((value(a) > value(b)) - (value(a) < value(b))));
  }

  // Each of `trades` has a number, an entry_time, an exit_time and whether it is `open`.
  // Each of `columns` is { name, title, className, value, cell }, and `filters` maps a name to
  // [title, test]. `show({ trade, dayIndex })` fills the detail; `trade` is null for a whole day.
  function start({ trades, columns: ownColumns, filters: ownFilters, show }) {
    const columns = [...FIRST_COLUMNS, ...ownColumns];
    const filters = new Map(Object.entries({ all: ["All trades", () => true], ...ownFilters }).filter(([, [, test]]) => trades.some(test)));
    const sorts = columns.flatMap(({ name }) => [name, `-${name}`]);
    byId("filter")?.append(...[...filters].map(([value, [title]]) => element("option", { value }, title)));
    const invitation = byId("list-title")?.textContent;
    byId("day").append(...data.days.map((time) => element("option", { value: isoDay(time) }, day(time))));

    // An address may be mistyped, or come from a longer run, so every part of it is checked.
    function resolve(place) {
      const named = trades.find(({ number }) => number === Number(place.trade));
      const list = filters.has(place.list) ? place.list : "all";
      const sort = sorts.includes(place.sort) ? place.sort : "number";
      const listed = trades.length ? sorted(trades.filter(filters.get(list)[1]), columns, sort) : [];
      const namedDay = isoDays.indexOf(place.day);
      const trade = named ?? (namedDay < 0 && listed.length ? listed[0] : null);
      let absent = "";
      if (place.trade && !named) absent = `This run has no trade ${place.trade}.`;
      if (place.day && namedDay < 0) absent = `This run has no day ${place.day}.`;
      return { list, sort, listed, trade, absent, dayIndex: trade ? dayNumber(trade.entry_time) : Math.max(namedDay, 0) };
    }

    Address.follow(async (place, { scroll, focus }) => {
      const { list, sort, listed, trade, absent, dayIndex } = resolve(place);
      const go = Address.go;
      const choose = (one, how) => go({ trade: one.number }, how);
      const here = { trade: place.trade, day: place.day };
      const hasChosen = Boolean(place.trade || place.day);

      if (trades.length) {
        const ofDay = trades.filter((one) => dayNumber(one.entry_time) <= dayIndex && data.days[dayIndex] <= one.exit_time);
        // A new order or filter starts at its top, and what was chosen stays in the detail.
        const relist = (change) => go({ ...here, ...change, page: hasChosen && 1 });
        TradeList.draw({
          columns, listed, sort, chosen: trade ? [trade] : ofDay, page: place.page, onChoose: choose,
          onSort: (by) => relist({ sort: by !== "number" && by }),
          onPage: (page) => go({ ...here, page }),
        });
        byId("list-title").textContent = list === "all" ? invitation : `${filters.get(list)[0]}: ${Page.number(listed.length, 0)} of ${Page.number(trades.length, 0)}`;
        byId("filter").value = list;
        byId("filter").onchange = () => relist({ list: byId("filter").value !== "all" && byId("filter").value });
      }
      byId("day").value = trade ? "" : isoDays[dayIndex];
      byId("day").onchange = () => go({ day: byId("day").value });
      for (const [id, by] of [["earlier", -1], ["later", 1]]) {
        const next = trade ? listed[listed.indexOf(trade) + by] : isoDays[dayIndex + by];
        TradeList.offer(id, next && (() => (trade ? choose(next) : go({ day: next }))));
        byId(id).ariaLabel = `${by < 0 ? "Previous" : "Next"} ${trade ? "trade" : "day"}`;
      }
      byId("absent").textContent = absent;

      await show({ trade, dayIndex });
      const target = byId(hasChosen || !trades.length ? "detail" : "list");
      if (focus) target.focus({ preventScroll: true });
      if (scroll) target.scrollIntoView({ block: focus ? "start" : "nearest" });
    });
  }

  const link = (key, value, words) => element("a", { href: `#${key}=${value}` }, words);
  const tradeLink = (number) => link("trade", number, `Trade ${number}`);
  const dayLink = (time, words = day(time)) => link("day", isoDay(time), words);

  // A tap on the chart of that id, whose points are the run's days, shows `describe(dayIndex)` under
  // it, with a link to the day.
  function linkDays(chart, id, describe) {
    chart.subscribeClick(({ time }) => time && Page.fill(byId(`${id}-tapped`),
      element("strong", {}, day(time)), `: ${describe(dayNumber(time))} `, dayLink(time, "See this day")));
  }

  return { start, linkDays, tradeLink, dayLink };
})();
