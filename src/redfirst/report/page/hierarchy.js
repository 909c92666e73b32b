// Which tests cover which. A node is a group of tests that run the same code.

const nodesByTest = lazy(() => {
  const found = new Array(data.names.length);
  data.nodes.forEach((tests, node) => tests.forEach((test) => (found[test] = node)));
  return found;
});
const nodeOf = (test) => nodesByTest()[test];
const above = lazy(() => {
  const uppers = data.nodes.map(() => []);
  data.below.forEach((lowers, upper) => lowers.forEach((lower) => uppers[lower].push(upper)));
  return uppers;
});
const failedIn = (node) => data.nodes[node].find((test) => data.outcomes[test] === "f");
const outcomeRole = (node) => (failedIn(node) === undefined ? "" : "failed");

function hierarchyView() {
  const map = data.map && [drawGraph(data.map, "The comparable nodes", outcomeRole),
    note("An arrow points to the covered test. Choose one to see its neighbours.",
      data.map.omitted > 0 && ` Not drawn: ${counted(data.map.omitted, "node")}; search for them.`)];
  const instead = data.below.some((lowers) => lowers.length)
    ? "The graph is too large to draw whole. Search for a test to see its neighbours." : "No test covers another.";
  const figures = data.figures.map(([label, value, meaning]) => html("div", {}, html("b", {}, value), ` ${label}`, note(meaning)));
  return [
    heading("Which tests cover which"),
    note(`One test covers another when it runs every ${data.level} that the other runs.`),
    card("Comparable tests", map || note(instead)),
    equivalentCard(10),
    card("Figures", html("div", { class: "figures" }, figures))];
}

function equivalentCard(size) {
  const groups = data.nodes.filter((tests) => tests.length > 1)
    .map((tests) => ({ tests, seconds: sum(tests, (test) => data.seconds[test]) }))
    .sort((a, b) => b.seconds - a.seconds || b.tests.length - a.tests.length);
  const group = ({ tests, seconds }) => folded(
    [code(shortened(data.names[tests[0]])),
      html("span", { class: "note" }, ` and ${number(tests.length - 1)} more`, seconds > 0 && ` · ${duration(seconds)}`)],
    () => testTable(tests));
  return card("Equivalent tests",
    note(groups.length ? `They run the same ${data.level}s. They may be duplicates, or check different things.` : "There are none."),
    pagedList(groups, group, size, html("div")));
}
