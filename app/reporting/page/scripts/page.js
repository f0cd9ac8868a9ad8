// The tools that every script shares: the data, the number formats and a way to make elements.
const Page = (() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);

  const sign = (value, signed) => (value < 0 ? "−" : signed && value > 0 ? "+" : "");
  const lakhs = new Intl.NumberFormat("en-IN");
  const inr = (value, signed) => {
    const rupees = Math.round(Math.abs(value));
    return `${sign(rupees && value, signed)}₹${lakhs.format(rupees)}`;
  };
  const lakhsAndPaise = new Intl.NumberFormat("en-IN", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
  const paise = (value, signed) => `${sign(value, signed)}₹${lakhsAndPaise.format(Math.abs(value))}`;
  const decimals = []; // a formatter is slow to make, so each is made once
  const number = (value, places = 2, signed = false) => {
    decimals[places] ??= new Intl.NumberFormat("en-US", { minimumFractionDigits: places, maximumFractionDigits: places });
    return sign(value, signed) + decimals[places].format(Math.abs(value));
  };
  const tone = (amount) => (amount > 0 ? "gain" : amount < 0 ? "loss" : "");
  const capitalised = (words) => words.charAt(0).toUpperCase() + words.slice(1);

  // A time is in seconds, with India's clock counted as if it were UTC.
  const date = (time) => new Date(time * 1000);
  const day = (time) => date(time).toUTCString().slice(5, 16).replace(/^0/, ""); // 5 Jan 2024
  const isoDay = (time) => date(time).toISOString().slice(0, 10);
  const clock = (time) => date(time).toISOString().slice(11, 16);
  const moment = (time) => `${day(time).slice(0, -5)}, ${clock(time)}`; // 5 Jan, 09:15
  const dayNumber = (time) => data.days.findLastIndex((midnight) => midnight <= time);
  const dayRange = (first, last) => [...new Set([day(first), day(last)])].join(" to ");
  // BANKNIFTY 2022-11-03 41200 CE reads 41200 CE, 3 Nov.
  const contractName = (name) => name.replace(/^\S+ (\d{4}-\d\d-\d\d) (.*)/, (_, expiry, rest) => `${rest}, ${day(Date.parse(expiry) / 1000).slice(0, -5)}`);

  // A browser would break a line between − and ₹, so a signed amount gets an element of its own.
  const unbroken = (words) => words.split(/([−+]₹[\d,]*\d(?:\.\d+)?)/).map((part, i) =>
    (i % 2 ? Object.assign(document.createElement("bdi"), { textContent: part }) : part));

  // Children that are strings become text nodes, so they are never read as markup.
  function fill(node, ...children) {
    const shown = children.flat(Infinity).filter((child) => child || child === 0);
    node.replaceChildren(...shown.flatMap((child) => (typeof child === "string" ? unbroken(child) : child)));
    return node;
  }
  const element = (tag, properties, ...children) => {
    const node = Object.assign(document.createElement(tag), properties);
    return children.length ? fill(node, children) : node;
  };
  const span = (className, ...children) => element("span", { className }, children);

  // One entry of a <dl>, with an optional note under its value.
  const fact = (name, value, note) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value), note && element("dd", { className: "note" }, note));

  return { data, byId, inr, paise, number, tone, capitalised, day, isoDay, clock, moment, dayNumber, dayRange, contractName, fill, element, span, fact };
})();
