// One test's page.

const MAX_NEIGHBOURS_DRAWN = 8;

function testView({ name = "" }) {
  const test = testNamed(name);
  if (test === undefined) {
    return [heading("No such test"), note(code(name), " is not in this report. It may have been renamed: ",
      html("a", { href: address("tests", { q: name.replace(/^[^[]*(::|#)|\[.*/gs, "") }) }, "search for its name"), ".")];
  }
  const hasFailed = data.outcomes[test] === "f";
  const time = data.seconds[test] !== null && `${hasFailed ? "took" : "usually takes"} ${duration(data.seconds[test])}`;
  return [
    heading(breakable(data.names[test]), "name"),
    facts(outcome(test), time, reaching.has(test) && "reached the change"),
    failureCard(test),
    columns(placeCard(test), historyCard(test)),
    neighboursCard(test)];
}

function failureCard(test) {
  const name = data.names[test];
  const failure = data.failures[test];
  const cause = causeOf(name);
  return failure && card(data.outcomes[test] === "f" ? "Failure" : "Failure in an earlier run",
    failure.site && note(visible(failure.site)),
    messageBlock(failure) ?? note("It left no message."),
    cause && facts([ageTag(cause), html("a", { href: causeAddress(cause) }, `Its cause: ${failureCount(cause)}`)],
      cause.first === name ? "this is the test to read" : ["read first ", testLink(cause.first)]));
}

function placeCard(test) {
  const place = placeOf(test);
  const [label, why] = ABSENCES[absenceOf(test)] ?? [];
  return card(data.order.next ? "Place in the next run" : "Place in the run",
    html("p", { class: "sentence" }, place ? [html("b", {}, `${number(place)} of ${number(data.order.tests.length)}`),
      placeReasonOf(test) && `: ${visible(placeReasonOf(test))}`] : !why && "It was not part of this run."),
    why && html("p", { class: "sentence" }, html("b", {}, capitalized(label)), `: ${why}.`),
    whyAffected(test) && html("p", { class: "sentence" }, html("b", {}, "Affected"), `: ${visible(whyAffected(test))}.`),
    runCommand(data.names[test]));
}

function historyCard(test) {
  const letters = [...historyOf(test)];
  if (!letters.length) return card("History", note("No run of it is recorded."));
  const marks = { p: "✓", f: "✕", k: "~", s: "–" };
  const words = { ...OUTCOMES, s: data.outcomes[test] === "x" ? "skipped or failed as expected" : OUTCOMES.s }; // They share a letter.
  const counts = Object.keys(marks).map((letter) => [letters.filter((other) => other === letter).length, words[letter]]);
  return card("History",
    html("ol", { class: "history" }, letters.map((letter) =>
      html("li", { class: letter, title: words[letter], "aria-label": words[letter] }, marks[letter]))),
    note(`Its last ${letters.length === 1 ? "run" : `${letters.length} runs, oldest first`}: `,
      counts.filter(([count]) => count).map((pair) => pair.join(" ")).join(", "), "."));
}

function neighboursCard(test) {
  const node = nodeOf(test);
  if (node === undefined) return card("Neighbours", note("It has none: it runs no code under test, or has no record."));
  const testsIn = (nodes) => nodes.flatMap((other) => data.nodes[other]).filter((other) => other !== test);
  const lists = [["Is equivalent to", testsIn([node])], ["Covers", testsIn(reachable(data.below, node))],
    ["Is covered by", testsIn(reachable(above(), node))]];
  const widest = Math.max(data.below[node].length, above()[node].length);
  return card("Neighbours",
    drawGraph(star(node, test), "Its direct neighbours", (other) => `${outcomeRole(other)} ${other === node ? "chosen" : ""}`),
    widest > 0 && note(`Left: tests that run some of its ${data.level}s and no other. Right: tests that run all of them and more.`,
      widest > MAX_NEIGHBOURS_DRAWN && ` Up to ${MAX_NEIGHBOURS_DRAWN} of each are drawn.`),
    lists.map(([label, tests]) => (tests.length
      ? folded(`${label} ${counted(tests.length, "test")}`, () => testTable(tests, { size: 50 })) : note(`${label} no other test.`))));
}

function reachable(arrows, start) {
  const found = new Set(arrows[start]);
  for (const node of found) arrows[node].forEach((next) => found.add(next));
  return [...found];
}

/** Direct neighbours have no arrows among themselves, so three columns are all the layout that they need. */
function star(node, test) {
  const { width, columnGap, arrowHead } = data.box;
  const row = data.box.height + data.box.rowGap;
  const failingFirst = (nodes) =>
    nodes.toSorted((a, b) => outcomeRole(b).length - outcomeRole(a).length).slice(0, MAX_NEIGHBOURS_DRAWN);
  const layers = [failingFirst(data.below[node]), [node], failingFirst(above()[node])].filter((layer) => layer.length);
  const height = Math.max(...layers.map((layer) => layer.length)) * row;
  const at = new Map(layers.flatMap((layer, across) => layer.map((other, down) =>
    [other, [across * (width + columnGap) + width / 2, (height + (2 * down + 1 - layer.length) * row) / 2]])));
  const box = (other) =>
    [other, ...at.get(other), other === node ? test : failedIn(other) ?? data.nodes[other][0], data.nodes[other].length];
  const arrow = (upper, lower) => {
    const [[x1, y1], [x2, y2]] = [at.get(upper), at.get(lower)];
    const middle = (x1 + x2) / 2;
    return [upper, lower, `M${x1 - width / 2},${y1}C${middle},${y1} ${middle},${y2} ${x2 + width / 2 + arrowHead},${y2}h-${arrowHead}`];
  };
  const others = [...at.keys()].filter((other) => other !== node);
  return {
    width: layers.length * (width + columnGap) - columnGap,
    height,
    nodes: [node, ...others].map(box),
    edges: others.map((other) => (data.sizes[other] < data.sizes[node] ? arrow(node, other) : arrow(other, node))),
  };
}
