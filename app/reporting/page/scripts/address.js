// The reader's place, kept in the address: #trade=197 or #day=2024-02-09, then list=, sort= and page=.
const Address = (() => {
  const parsed = (hash) => (hash.includes("=") ? Object.fromEntries(new URLSearchParams(hash.slice(1))) : null);
  let current = null;
  let show = null;
  let noting = null;

  // The browser would restore the scrolling before the detail has its height, and so miss the place.
  // Each step of the history therefore keeps its own `top`.
  const noteScrolling = () => history.replaceState({ ...history.state, top: scrollY }, "");

  async function arrive(place, how, top) {
    current = place;
    history.replaceState({ ...place, top }, "");
    await show(place, how);
    if (top !== undefined) scrollTo(0, top);
  }

  // The filter and the sort stay unless `place` gives others. `scroll` brings the place into view,
  // and `focus` takes the keyboard there too. `replace` leaves no step for Back to take.
  function go(place, { replace = false, ...how } = {}) {
    const { trade, day, list, sort, page } = { list: current.list, sort: current.sort, ...place };
    const given = Object.entries({ trade, day, list, sort, page }).filter(([, value]) => value);
    const address = `${location.href.split("#")[0]}#${new URLSearchParams(given)}`;
    noteScrolling();
    history[replace || address === location.href ? "replaceState" : "pushState"](null, "", address);
    arrive(Object.fromEntries(given), how);
  }

  // An open dialog is a step of its own, so Back closes it.
  function openDialog(dialog) {
    noteScrolling();
    history.pushState({ ...current, dialog: true }, "");
    dialog.onclose = () => history.state?.dialog && history.back();
    dialog.showModal();
  }

  // Calls `onPlace(place, { scroll, focus })` now, and whenever the place changes.
  function follow(onPlace) {
    show = onPlace;
    history.scrollRestoration = "manual";
    addEventListener("scroll", () => {
      clearTimeout(noting);
      noting = setTimeout(noteScrolling, 100); // Safari allows only a few changes a second
    });
    // After Back or a reload, the history has the place.
    // A link to a section, such as #luck, names no place and keeps the one that is shown.
    const read = () => {
      clearTimeout(noting);
      document.querySelector("dialog[open]")?.close();
      const linked = history.state ? null : parsed(location.hash);
      const { dialog, top, ...place } = history.state ?? linked ?? current ?? {};
      if (linked || JSON.stringify(place) !== JSON.stringify(current)) return arrive(place, linked ? { scroll: true, focus: true } : {}, top);
      history.replaceState({ ...place, top }, "");
      if (top !== undefined) scrollTo(0, top);
    };
    addEventListener("popstate", read);
    document.addEventListener("click", (event) => {
      const href = event.target.closest("a[href^='#']")?.getAttribute("href");
      noteScrolling(); // before any link is followed
      if (!href || !parsed(href) || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      go(parsed(href), { scroll: true, focus: true });
    });
    read();
  }

  return { go, follow, openDialog };
})();
