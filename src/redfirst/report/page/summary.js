// The first screen: what broke and what to do, or for a green run what was tested.

const KINDS = { data: "data file", config: "configuration" };

/** A test that failed only through the order counts as passed. */
const failingCauses = () => data.causes.filter((cause) => cause.basis !== "order");

function verdict() {
  const causes = failingCauses();
  if (!data.stamp) return { title: "No run yet", style: "" };
  if (data.unfinished) return { title: "The run did not finish", style: "incomplete" };
  if (causes.length) return { title: failuresTitle(), style: "failed" };
  if (tally.f) return { title: counted(tally.f, "failure"), style: "failed" };
  if (!tally.p && !tally.k) return { title: "No test passed or failed", style: "" };
  const isWhole = tally.p === data.names.length && tally.p > 1 && !data.shards.length;
  return { title: isWhole ? `All ${number(tally.p)} tests passed` : `${counted(tally.p + tally.k, "test")} passed, none failed`, style: "passed" };
}

function failuresTitle() {
  const causes = failingCauses();
  const fresh = causes.filter((cause) => cause.new).length;
  const all = `${counted(sum(causes, (cause) => cause.tests.length), "failure")}, ${counted(causes.length, causes.every(isProven) ? "cause" : "likely cause")}`;
  return fresh === causes.length ? all : `${all}: ${fresh ? number(fresh) : "none"} new`;
}

/** What an unfinished run found itself, apart from the failures that stand from earlier runs. */
function soFar() {
  const failing = failingCauses().flatMap((cause) => cause.tests);
  const unloaded = failing.filter((name) => testNamed(name) === undefined).length;
  const earlier = failing.filter((name) => data.outcomes[testNamed(name)] === "-").length;
  const own = [tally.f && counted(tally.f, "failure"), unloaded && `${counted(unloaded, "file")} failed to load`].filter(Boolean);
  return [own.length > 0 && ` So far: ${own.join(", ")}.`, earlier > 0 && ` From earlier runs: ${counted(earlier, "failure")}.`];
}

function runFacts() {
  const link = (count, text, show) => count > 0 && html("a", { href: address("tests", { show }) }, `${number(count)} ${text}`);
  return facts(new Date(data.stamp * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
    link(tally.f, "failed", "failed"), link(tally.p, "passed", "passed"), link(tally.k, "flaky", "flaky"),
    link(tally.s, "skipped", "skipped"), link(tally.x, OUTCOMES.x, "xfailed"),
    ...Object.entries(ABSENCES).map(([kind, [label]]) => link(allTests().filter(FILTERS[kind].admits).length, label, kind)),
    data.shards.length > 0 && `shard ${data.shards.join(", ")}`, data.changed, data.sourceLeftOut && "source left out");
}

function summaryView() {
  const { title, style } = verdict();
  if (!data.stamp) {
    return [heading(title), note("The store has coverage but no outcomes. Run the tests with redfirst, or use redfirst import junit. ",
      html("a", { href: "#tests" }, "The order"), " and ", html("a", { href: "#hierarchy" }, "the hierarchy"), " are ready.")];
  }
  const { causes } = data;
  return [
    heading(title, style), runFacts(),
    data.unfinished && html("p", { class: "card banner" }, html("b", {}, `${capitalized(data.unfinished)}.`),
      soFar(), " Tests that did not run may fail; the run's own output says why it ended."),
    causes.length > 1 && causeIndex(),
    pagedList(causes, causeCard, 10, html("div")),
    causes.length === 1 && causeTestsCard(causes[0]),
    untestedCard(),
    columns(changeCard(), reachingCard()),
    data.timeline && timelineCard(data.timeline),
    style === "passed" && columns(slowestCard(), equivalentCard(5))];
}

/** A line for each cause. It shows only if the first screen has no room for every cause's card. */
function causeIndex() {
  const grounds = (cause) => groundsLabel(cause) + (groundsOf(cause) === "suspect" ? `: ${cause.suspects[0].name}` : "");
  const index = card("All causes", table([
    { title: "Status", style: "age", key: (cause) => Number(!cause.new), cell: ageTag },
    { ...textColumn("Read first", "id", (cause) => cause.first),
      cell: (cause) => html("a", { class: "name", href: causeAddress(cause) }, breakable(shortenedName(cause.first))) },
    textColumn("Message", "why", (cause) => cause.failure.message, firstLine),
    textColumn("Cause", "grounds", grounds, (text) => visible(shortened(text))),
    { title: "Failures", style: "count", largestFirst: true, key: (cause) => cause.tests.length, cell: (cause) => number(cause.tests.length) },
  ], data.causes, { size: 20 }));
  index.classList.add("index");
  index.hidden = true;
  requestAnimationFrame(() => {
    const last = index.parentNode.querySelectorAll(".cause")[data.causes.length - 1];
    index.hidden = Boolean(last) && last.querySelector(".note").getBoundingClientRect().bottom + scrollY < innerHeight;
  });
  return index;
}

function changeCard() {
  if (!data.edits.length) return card("The change", note("No change is recorded for this run."));
  return card("The change", table([
    { ...textColumn("Name", "id", (edit) => edit.name),
      cell: (edit) => [code(shortened(edit.name)), edit.unplaced && html("span", { class: "unplaced" }, "linked to no test")] },
    textColumn("Where", "why", (edit) => edit.place),
    textColumn("What", "what", (edit) => `${edit.status} ${KINDS[edit.kind] ?? edit.kind}`),
  ], data.edits));
}

function reachingCard() {
  if (!reaching.size) return null;
  const tests = allTests().filter((test) => reaching.has(test));
  return card(`${counted(tests.length, "test")} reached the change`, testTable(sortedBy(tests, [COLUMN.place], "place")));
}

function untestedCard() {
  const count = sum(data.untested, ([, stretches]) => sum(stretches, ([first, last]) => last - first + 1));
  const file = ([path, stretches]) => html("li", {},
    code(`${path}:${stretches.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ")}`));
  return count > 0 && html("section", { class: "card untested" },
    html("h2", {}, `${counted(count, "changed line")} that no test ran`), pagedList(data.untested, file, 10));
}

function slowestCard() {
  const seconds = new Map(data.slowest);
  const time = { ...COLUMN.time, key: (test) => seconds.get(test), cell: (test) => duration(seconds.get(test)) };
  return seconds.size > 0 && card("The slowest tests", table([COLUMN.test, time], [...seconds.keys()], { sort: "-time", size: 5 }));
}
