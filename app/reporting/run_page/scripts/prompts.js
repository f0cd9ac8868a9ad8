// The dialog with a decision's exact prompts and the model's replies.
const Prompts = (() => {
  const { byId, element, fact, capitalised, day, clock } = Page;
  const fieldName = (key) => capitalised(key.replace("nifty50", "(NIFTY)").replace("banknifty", `(${Page.data.index})`).replaceAll("_", " "));

  // A tick's calls, as one list of attempts for each question, in the order of asking.
  function questions(tick) {
    const asked = [];
    for (const call of tick.calls) {
      if (!call.attempt || !asked.length) asked.push([]);
      asked.at(-1).push(call);
    }
    return asked;
  }

  const fields = (values) => element("dl", {}, Object.entries(values).map(([key, value]) =>
    fact(fieldName(key), value !== null && typeof value === "object" ? JSON.stringify(value) : String(value))));

  function reply(text) {
    try {
      const parsed = JSON.parse(text);
      if (parsed?.constructor === Object) return fields(parsed);
    } catch {
      // A reply that is not JSON is shown as it came.
    }
    return element("p", { className: "news" }, text);
  }

  // The last reply to each of the tick's questions.
  const answers = (tick) => element("ol", { className: "questions" }, questions(tick).map((attempts) =>
    element("li", {}, element("strong", {}, attempts[0].schema), reply(attempts.at(-1).reply))));

  function open(tick) {
    const quote = (title, text) => [element("p", { className: "note" }, title), element("pre", {}, text)];
    const asked = questions(tick);
    byId("prompt-title").textContent = `Sent at ${clock(tick.timestamp)} on ${day(tick.timestamp)}`;
    byId("messages").replaceChildren(...asked.flatMap((attempts, i) => attempts.flatMap((call) => [
      element("h4", {}, asked.length > 1 && `Question ${i + 1} of ${asked.length}: `, call.schema, call.attempt > 0 && `, attempt ${call.attempt + 1}`),
      ...call.messages.flatMap(([role, numbers]) => quote(capitalised(role), numbers.map((n) => tick.lines[n]).join("\n"))),
      ...quote("The model's reply", call.reply),
    ])));
    byId("close-prompt").onclick = () => byId("prompt").close();
    Address.openDialog(byId("prompt"));
    byId("messages").scrollTop = 0;
  }

  return { fields, answers, open, count: (tick) => questions(tick).length };
})();
