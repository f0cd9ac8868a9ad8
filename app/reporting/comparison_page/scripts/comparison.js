// The comparison's charts and lists. What the reader picks is kept in the history, so it is still
// there when they come back from a run's report.
(() => {
  const { data, byId } = Page;
  const FIRST_ROWS = 15; // of a long list
  const NAMED = ["accent", "second", "ink", "loss"]; // the colours of runs, if there are this few
  const painters = []; // each brings one part of the page into line with the place
  const place = { ...history.state };

  function choose(choice) {
    history.replaceState(Object.assign(place, choice), "");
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

  function shortened(list) {
    const { long: key, noun } = list.dataset;
    const button = document.querySelector(`button[data-list="${key}"]`);
    if (list.children.length <= FIRST_ROWS) return;
    button.hidden = false;
    button.onclick = () => {
      choose({ [key]: place[key] ? "" : "all" });
      // The reader goes on from the first row that has appeared, or stays with the button.
      const next = place[key] && list.children[FIRST_ROWS];
      if (next) Object.assign(next, { tabIndex: -1 }).focus();
      else button.scrollIntoView({ block: "nearest" });
    };
    painters.push(() => {
      [...list.children].forEach((row, i) => (row.hidden = i >= FIRST_ROWS && !place[key]));
      button.textContent = place[key] ? `Show the first ${FIRST_ROWS}` : `Show all ${Page.number(list.children.length, 0)} ${noun}`;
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
  addEventListener("hashchange", () => history.replaceState(place, "")); // a link to a section
  choose({});
})();
