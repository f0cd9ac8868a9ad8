// The comparison's charts and lists. The tab keeps what the reader picked and how far they had
// scrolled, so that Reload, Back and a report's link to this page all return to the same place.
(() => {
  const { data, byId } = Page;
  const FIRST_ROWS = 15; // of a long list
  const NAMED = ["accent", "second", "ink", "loss"]; // the colours of runs, if there are this few
  const painters = []; // each brings one part of the page into line with the place
  const place = {};
  let keep = () => {};
  try {
    Object.assign(place, JSON.parse(sessionStorage.getItem(location.pathname)));
    keep = () => sessionStorage.setItem(location.pathname, JSON.stringify({ ...place, scrolled: scrollY }));
  } catch {
    // A browser may forbid storage. The page then starts afresh each time.
  }

  function choose(choice) {
    Object.assign(place, choice);
    for (const paint of painters) paint();
  }

  function equityChart({ days, curves }, n) {
    const few = curves.length <= NAMED.length;
    const picker = byId(`picker-${n}`);
    const [select, link] = [picker.querySelector("select"), picker.querySelector("a")];
    picker.hidden = few;
    select.append(...curves.slice(1).map(({ name }) => new Option(name)));
    select.onchange = () => choose({ [`run${n}`]: select.value });

    let shown = null;
    painters.push(() => {
      const picked = curves.find(({ name }) => name === place[`run${n}`]) ?? curves.at(-1);
      if (picked === shown) return;
      shown = picked;
      select.value = picked.name;
      Object.assign(link, { href: picked.link ?? "", textContent: "Its report", hidden: !picked.link });
      const named = few ? curves : [curves[0], picked];
      const rest = curves.filter((curve) => !named.includes(curve));
      Charts.draw(`equity-${n}`, {}, (chart) => {
        const lines = Charts.lines(chart, `equity-${n}-legend`, days, [
          ...rest.map(({ values }) => ({ values, colour: "faint", width: 1 })),
          ...named.map(({ name, values }, i) => ({ name, values, colour: NAMED[i] })),
        ]);
        for (const line of lines.slice(0, rest.length)) line.applyOptions({ crosshairMarkerVisible: false });
        Charts.level(lines.at(-1), 0, "third");
      });
    });
  }

  // A click on a column sorts it from the top down, and another click turns it round.
  function sortable(table, key) {
    const rows = [...table.tBodies[0].rows];
    const buttons = [...table.tHead.querySelectorAll("button")];
    const sort = () => place[key] ?? `-${buttons[0].dataset.column}`;
    for (const button of buttons) {
      const { column } = button.dataset;
      button.onclick = () => choose({ [key]: sort() === `-${column}` ? column : `-${column}` });
    }
    painters.push(() => {
      const sign = sort().startsWith("-") ? -1 : 1;
      const head = (buttons.find(({ dataset }) => dataset.column === sort().replace(/^-/, "")) ?? buttons[0]).parentElement;
      for (const { parentElement } of buttons) parentElement.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
      const rank = (row) => {
        const { value } = row.cells[head.cellIndex].dataset;
        return value === "" ? Number.MAX_VALUE : sign * value; // an undefined figure goes last
      };
      table.tBodies[0].append(...rows.toSorted((a, b) => rank(a) - rank(b)));
    });
  }

  // A list shows only its first rows, of those that pass its filter if it has one.
  function shortened(list) {
    const { long: key, noun } = list.dataset;
    const button = document.querySelector(`button[data-list="${key}"]`);
    const filter = document.querySelector(`input[data-filters="${key}"]`);
    const isFiltered = () => Boolean(filter && place[`${key}-opposite`]);
    const wanted = () => [...list.children].filter((row) => !isFiltered() || "opposite" in row.dataset);
    if (filter) filter.onchange = () => choose({ [`${key}-opposite`]: filter.checked });
    button.onclick = () => {
      choose({ [key]: !place[key] });
      // The reader goes on from the first row that has appeared, or stays with the button.
      if (place[key]) Object.assign(wanted()[FIRST_ROWS], { tabIndex: -1 }).focus();
      else button.scrollIntoView({ block: "nearest" });
    };
    painters.push(() => {
      const rows = wanted();
      const shown = new Set(place[key] ? rows : rows.slice(0, FIRST_ROWS));
      for (const row of list.children) row.hidden = !shown.has(row);
      if (filter) filter.checked = isFiltered();
      button.hidden = rows.length <= FIRST_ROWS;
      button.textContent = place[key] ? `Show the first ${FIRST_ROWS}` : `Show all ${Page.number(rows.length, 0)} ${noun}`;
    });
  }

  data.periods.forEach((period, n) => {
    if (period.days.length) equityChart(period, n);
    sortable(byId(`table-${n}`), `sort${n}`);
  });
  document.querySelectorAll("[data-long]").forEach(shortened);
  if (data.walk) {
    Charts.draw("walk", {}, (chart) => {
      const [line] = Charts.lines(chart, "walk-legend", data.walk.days, [
        { name: "Best in hindsight", values: data.walk.hindsight, colour: "accent" },
        { name: "Choosing as you went", values: data.walk.chosen, colour: "ink" },
      ]);
      Charts.level(line, 0, "third");
    });
  }
  for (const details of document.querySelectorAll("details")) {
    details.open = Boolean(place[details.id]);
    details.ontoggle = () => choose({ [details.id]: details.open });
  }
  choose({});
  const followedALinkToASection = location.hash && performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (!followedALinkToASection) scrollTo(0, place.scrolled ?? 0);
  addEventListener("pagehide", keep);
})();
