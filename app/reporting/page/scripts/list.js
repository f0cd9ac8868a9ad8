// The table of trades. It keeps no state: it draws what it is given, and reports what is chosen.
const TradeList = (() => {
  const { byId, element, number } = Page;
  const PAGE_SIZE = 8;

  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  function offer(id, action) {
    byId(id).setAttribute("aria-disabled", !action);
    byId(id).onclick = action || null;
  }

  function drawHeadings(columns, sort, onSort) {
    const head = byId("trades").tHead;
    if (!head.rows.length) {
      head.append(element("tr", {}, columns.map(({ title, className = "" }) => element("th", { className }, element("button", {}, title)))));
    }
    columns.forEach(({ name }, i) => {
      const heading = head.rows[0].cells[i];
      heading.ariaSort = { [name]: "ascending", [`-${name}`]: "descending" }[sort] ?? null;
      heading.firstChild.onclick = () => onSort(sort === name ? `-${name}` : name);
    });
  }

  function drawPager(listed, first, onPage) {
    const closed = listed.filter((trade) => !trade.open).length;
    const shown = listed.slice(first, first + PAGE_SIZE).filter((trade) => !trade.open).length;
    const before = listed.slice(0, first).filter((trade) => !trade.open).length;
    const range = shown ? `${before + 1}–${before + shown} of ` : "";
    byId("page").textContent = `${range}${number(closed, 0)}${closed < listed.length ? " closed, and 1 open" : ""}`;
    for (const [id, by] of [["earlier-page", -1], ["later-page", 1]]) {
      offer(id, listed[first + by * PAGE_SIZE] && (() => onPage(first / PAGE_SIZE + 1 + by)));
    }
  }

  // Shows that `page` of `listed`, counted from 1, or else the one with the first `chosen` trade.
  function draw({ columns, listed, chosen, sort, page, onSort, onChoose, onPage }) {
    const body = byId("trades").tBodies[0];
    const hadFocus = body.contains(document.activeElement);
    const asked = (Math.floor(page) - 1) * PAGE_SIZE;
    const place = listed[asked] ? asked : Math.max(listed.findIndex((trade) => chosen.includes(trade)), 0);
    const first = place - (place % PAGE_SIZE);
    body.replaceChildren(...listed.slice(first, first + PAGE_SIZE).map((trade, i) => {
      // Enter gives a click with no `detail`, and takes the keyboard on to the trade.
      const onclick = (event) => onChoose(trade, { scroll: true, focus: !event.detail });
      const onkeydown = (event) => {
        const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
        if (!by) return;
        event.preventDefault();
        if (listed[first + i + by]) onChoose(listed[first + i + by], { replace: true });
      };
      const cells = columns.map(({ className = "", cell }) => element("td", { className }, cell(trade)));
      return element("tr", { ariaCurrent: chosen.includes(trade), onclick, onkeydown }, cells);
    }));
    if (hadFocus) body.rows[place - first].querySelector("button").focus({ preventScroll: true });
    drawHeadings(columns, sort, onSort);
    drawPager(listed, first, onPage);
  }

  return { draw, offer };
})();
