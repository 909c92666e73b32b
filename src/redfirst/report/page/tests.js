// Every test in the order of the run, with search, filters and sorting, all of which the address holds.

const withOutcome = (letter) => (test) => data.outcomes[test] === letter;
const FILTERS = {
  all: { label: "All tests", admits: () => true },
  failed: { label: "Failed", admits: withOutcome("f") },
  passed: { label: "Passed", admits: withOutcome("p") },
  flaky: { label: "Flaky", admits: withOutcome("k") },
  skipped: { label: "Skipped", admits: withOutcome("s") },
  xfailed: { label: "Failed as expected", admits: withOutcome("x") },
  "left-out": { label: "Left out", admits: (test) => ["unaffected", "over-budget"].includes(absenceOf(test)) },
  ...Object.fromEntries(Object.entries(ABSENCES).map(([kind, [label]]) =>
    [kind, { label: capitalized(label), admits: (test) => absenceOf(test) === kind }])),
  reaching: { label: "Reached the change", admits: (test) => reaching.has(test) },
  equivalent: { label: "Equivalent to another", admits: (test) => data.nodes[nodeOf(test)]?.length > 1 },
  empty: { label: "Run no code under test", admits: (test) => nodeOf(test) === undefined },
};

const searchedTexts = lazy(() => data.names.map((name, test) => `${name} ${reasonOf(test)} ${whyAffected(test)}`.toLowerCase()));

/** The search box is in the header. It sends a `search` event to this view's `.searched` element. */
function testsView({ show = "all", sort = "place" }) {
  const { order } = data;
  const [element, narrow] = sortableTable(Object.values(COLUMN), allTests(),
    { size: 200, sort, onSort: (wanted) => setParameters({ sort: wanted }) });
  const update = () => {
    const words = (currentAddress().parameters.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const { admits } = FILTERS[choice.value];
    const matches = (test) => words.every((word) => searchedTexts()[test].includes(word));
    const count = narrow((test) => admits(test) && matches(test));
    const hidden = words.length ? allTests().filter(matches).length - count : 0;
    const showAll = () => {
      choice.value = "all";
      onchange();
    };
    status.replaceChildren(count ? counted(count, "test") : hidden ? "" : "No test matches.");
    if (hidden) {
      status.append(`${count ? ". " : ""}The filter hides ${counted(hidden, "matching test")}. `,
        html("button", { type: "button", onclick: showAll }, "Show all tests"));
    }
  };
  const onchange = () => {
    setParameters({ show: choice.value });
    update();
  };
  const choice = html("select", { "aria-label": "Show", onchange },
    Object.entries(FILTERS).map(([value, { label }]) => html("option", { value }, label)));
  choice.value = Object.hasOwn(FILTERS, show) ? show : "all";
  const status = html("p", { class: "note", role: "status" });
  update();
  return [
    heading(order.next ? "The order for the next run" : "The order of the last run"),
    note(order.next ? "redfirst did not order the last run, so this is what it would do." : `Order: ${order.name}.`,
      COLUMN.time && " A failed test shows its time in this run, and any other its usual time."),
    html("section", { class: "card searched", onsearch: update }, html("div", { class: "controls" }, choice, status), element)];
}
