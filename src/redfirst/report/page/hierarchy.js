const STAR = { most: 8, width: 216, gap: 44, row: 50, label: 26 };
const nodeOf = new Map();
const above = data.nodes.map(() => []);
data.nodes.forEach((tests, node) => tests.forEach((test) => nodeOf.set(test, node)));
data.below.forEach((lowers, upper) => lowers.forEach((lower) => above[lower].push(upper)));
const focusPanel = html("div", { id: "focus" });

const failedIn = (node) => data.nodes[node].find((test) => data.outcomes[test] === "f");
const outcomeRole = (node) => (failedIn(node) === undefined ? "" : "failed");

function hierarchyView() {
  const list = html("ul", { class: "rows" });
  const [more, show] = pager(list, (test) =>
    html("li", {}, testLink(data.names[test]), " ", data.outcomes[test] === "f" && outcome(test)));
  const filters = {
    "All tests": () => true,
    Failed: (test) => data.outcomes[test] === "f",
    Equivalent: (test) => data.nodes[nodeOf.get(test)]?.length > 1,
    Empty: (test) => !nodeOf.has(test),
  };
  const controls = searchControls("Search tests", filters, (matches) => {
    const tests = [...data.names.keys()].filter((test) => matches(test, data.names[test]));
    show(tests);
    return tests.length;
  });
  const figures = data.figures.map(([label, value, meaning]) => html("div", {}, html("b", {}, value), ` ${label}`, note(meaning)));
  return [
    heading("Which tests cover which"),
    note(`One test covers another when it runs every ${data.level} that the other runs.`),
    html("div", { class: "split" }, card("Tests", controls, html("div", { class: "scroll" }, list, more)), focusPanel),
    card("Figures", html("div", { class: "figures" }, figures))];
}

function showFocus(test) {
  focusPanel.replaceChildren(...(test in data.names ? [focusCard(test)] : overviewCards()));
}

function overviewCards() {
  const seconds = (tests) => tests.reduce((sum, test) => sum + data.seconds[test], 0);
  const groups = data.nodes.filter((tests) => tests.length > 1).sort((a, b) => seconds(b) - seconds(a) || b.length - a.length);
  const list = html("div");
  const [more, show] = pager(list, (tests) => folded(
    [html("span", { class: "name" }, visible(data.names[tests[0]])), html("span", { class: "note" },
      ` and ${number(tests.length - 1)} more`, seconds(tests) > 0 && ` · ${duration(seconds(tests))}`)],
    tests.map((test) => data.names[test])), 10);
  show(groups);
  const map = data.map && [drawGraph(data.map, "The comparable nodes", outcomeRole),
    note("An arrow points to the covered test. Choose one to see its neighbours.",
      data.map.omitted > 0 && ` Not drawn: ${counted(data.map.omitted, "node")}; search for them.`)];
  const instead = data.below.some((lowers) => lowers.length)
    ? "The graph is too large to draw whole. Choose a test to see its neighbours." : "No test covers another.";
  return [card("Comparable tests", map || note(instead)), card("Equivalent tests",
    note(groups.length ? `They run the same ${data.level}s. They may be duplicates, or check different things.` : "There are none."), list, more)];
}

function focusCard(test) {
  const node = nodeOf.get(test);
  const title = [html("p", {}, html("span", { class: "name big", tabindex: -1 }, visible(data.names[test])), " ", outcome(test))];
  const back = note(html("a", { href: "#hierarchy" }, "← Back to the overview"));
  if (node === undefined) return card("Focus", title, note("It is empty: it runs no code under test, or has no record."), back);
  const named = (nodes) => nodes.flatMap((other) => data.nodes[other]).filter((other) => other !== test).map((other) => data.names[other]);
  const lists = [["Is equivalent to", named([node])], ["Covers", named(reachable(data.below, node))], ["Is covered by", named(reachable(above, node))]];
  const cut = Math.max(data.below[node].length, above[node].length) > STAR.most;
  return card("Focus", title,
    note([counted(data.sizes[node], data.level), duration(data.seconds[test])].filter(Boolean).join(" · ")),
    drawGraph(star(node, test), "Its direct neighbours", (other) => `${outcomeRole(other)} ${other === node ? "chosen" : ""}`),
    note("Left: what it covers directly. Right: what covers it directly.", cut && ` Up to ${STAR.most} of each are drawn.`),
    lists.map(([label, names]) => (names.length ? folded(`${label} ${counted(names.length, "test")}`, names) : note(`${label} no other test.`))),
    back);
}

function reachable(arrows, start) {
  const found = new Set(arrows[start]);
  for (const node of found) arrows[node].forEach((next) => found.add(next));
  return [...found];
}

/** Direct neighbours have no arrows among themselves, so three columns are all the layout that they need. */
function star(node, test) {
  const { most, width, gap, row, label } = STAR;
  const failingFirst = (nodes) => nodes.toSorted((a, b) => outcomeRole(b).length - outcomeRole(a).length).slice(0, most);
  const columns = [failingFirst(data.below[node]), [node], failingFirst(above[node])].filter((column) => column.length);
  const height = Math.max(...columns.map((column) => column.length)) * row;
  const at = new Map(columns.flatMap((column, across) => column.map((other, down) =>
    [other, [across * (width + gap) + width / 2, (height + (2 * down + 1 - column.length) * row) / 2]])));
  const box = (other) => {
    const shown = other === node ? test : failedIn(other) ?? data.nodes[other][0];
    const name = visible(data.names[shown].replace(/^[^[]*(::|#)/, ""));
    const text = name.length > label ? `${name.slice(0, label / 2 - 1)}…${name.slice(-label / 2)}` : name;
    return [other, ...at.get(other), width, text, shown, data.nodes[other].length];
  };
  const arrow = (upper, lower) => {
    const [[x1, y1], [x2, y2]] = [at.get(upper), at.get(lower)];
    return [upper, lower, `M${x1 - width / 2},${y1}C${(x1 + x2) / 2},${y1} ${(x1 + x2) / 2},${y2} ${x2 + width / 2 + 8},${y2}h-8`];
  };
  const others = [...at.keys()].filter((other) => other !== node);
  return {
    width: columns.length * (width + gap) - gap,
    height,
    nodes: [node, ...others].map(box),
    edges: others.map((other) => (data.sizes[other] < data.sizes[node] ? arrow(node, other) : arrow(other, node))),
  };
}
