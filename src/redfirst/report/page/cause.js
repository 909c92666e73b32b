// A cause: its card on the summary, and its own page.

const BRIEF = { messageLines: 3, suspects: 1, others: 3 };
const WHOLE = { messageLines: Infinity, suspects: Infinity, others: 20 };
const TIES = {
  change: "reach the same change",
  fixture: "fail in the same set-up",
  code: "fail through the same code",
  order: "failed only through the order, and count as passed",
};

const causesByTest = lazy(() => new Map(data.causes.flatMap((cause) => cause.tests.map((name) => [name.toWellFormed(), cause]))));
const causeOf = (name) => causesByTest().get(name.toWellFormed());
const causeAddress = (cause) => address("cause", { test: cause.first });
const isLoadError = (cause) => testNamed(cause.first) === undefined;
const isProven = (cause) => cause.proof?.verdict === "proven";
const ranThisTime = (cause) => isLoadError(cause) || cause.tests.some((name) => data.outcomes[testNamed(name)] === "f");
const ageTag = (cause) => (cause.basis === "order" ? tag("cleared") : cause.new ? tag("new", "new") : tag("known"));
const failureCount = (cause) => (isLoadError(cause)
  ? `${counted(cause.tests.length, "file")} failed to load` : counted(cause.tests.length, "failure"));

/** How the cause is known. An experiment that decided anything outranks every guess. */
function groundsOf(cause) {
  if (cause.proof && cause.proof.verdict !== "undecided") return "proof";
  if (cause.basis === "order") return "order";
  return cause.suspects.length ? "suspect" : "none";
}

function groundsLabel(cause) {
  const unlinked = cause.unexplained ? "Unexplained" : "No suspect";
  return { proof: cause.proof && capitalized(cause.proof.label), order: "The order", suspect: "Suspect", none: unlinked }[groundsOf(cause)];
}

function causeCard(cause, limits = BRIEF) {
  const count = limits === BRIEF ? html("a", { href: causeAddress(cause) }, failureCount(cause)) : failureCount(cause);
  return html("article", { class: `card cause ${cause.new ? "new" : "known"}` },
    html("div", {},
      html("h2", {}, ageTag(cause), "Read first"),
      testLink(cause.first, "name big"),
      facts(visible(cause.failure.site), count, !ranThisTime(cause) && "failed in an earlier run, and did not run this time"),
      messageBlock(cause.failure, limits.messageLines),
      !isLoadError(cause) && runCommand(cause.first)),
    html("div", {},
      html("h2", { class: isProven(cause) ? "proven" : "" }, groundsLabel(cause)),
      GROUNDS[groundsOf(cause)](cause, limits),
      cause.proof?.verdict === "undecided" && note(`The proof was undecided: ${cause.proof.sentence}`),
      nextCommand(cause)));
}

const GROUNDS = {
  proof: ({ proof }, limits) => [
    html("p", { class: "sentence" }, visible(proof.sentence)),
    proof.note && note(visible(proof.note)),
    diffBlock(proof.diff, limits),
    proof.commit && note(`Commit ${visible(proof.commit)}`)],
  order: (cause, limits) => [
    html("p", { class: "sentence" }, "Its outcome depends on the order of the run",
      cause.others.length ? ": on whether it runs before or after" : "."),
    pagedList(cause.others, (name) => html("li", {}, testLink(name)), limits.others)],
  suspect: (cause, limits) => [
    evidenceList(cause, cause.suspects, limits),
    limits === WHOLE && placesToLook(cause, limits)],
  none: (cause, limits) => [
    html("p", { class: "sentence" }, cause.unexplained
      ? "No change is linked to it, so it may be flaky or depend on the order." : "No known change is linked to it."),
    placesToLook(cause, limits)],
};

function nextCommand(cause) {
  const test = isLoadError(cause) ? "" : ` ${testArgument(cause.first)}`;
  if (isProven(cause)) return command("Get the undo", `redfirst prove --patch${test}`);
  if (groundsOf(cause) === "suspect") return command("Prove it", `redfirst prove${test}`);
  return test ? command("Recheck it", `redfirst recheck${test}`) : command("List the changes", "redfirst changes");
}

function placesToLook(cause, limits) {
  return cause.places.length > 0 && [html("h3", {}, "Unchanged code to look at"), evidenceList(cause, cause.places, limits)];
}

/** The first entries in full, and the rest by name. */
function evidenceList(cause, entries, limits) {
  const rest = entries.slice(limits.suspects).map(({ name }, at) =>
    [at ? ", " : "Or ", html("a", { class: "name", href: causeAddress(cause) }, visible(shortened(name)))]);
  return [
    html("ul", { class: "suspects" }, entries.slice(0, limits.suspects).map((entry) => html("li", {},
      html("b", { class: "name big" }, visible(shortened(entry.name))), " ",
      html("span", { class: "note" }, visible([entry.place, entry.status].filter(Boolean).join(" · "))),
      evidenceBars(cause, entry),
      diffBlock(entry.diff, limits)))),
    rest.length > 0 && note(rest)];
}

function evidenceBars(cause, entry) {
  const bar = (count, all, letter, text) => html("span", {},
    html("span", { class: `bar ${letter}` }, html("i", { style: `width:${all && (100 * count) / all}%` })),
    `${number(count)} of ${number(all)} ${text}`);
  const passes = tally.p + tally.k;
  // A cause from an earlier run counted that run's passing tests, whose total is no longer known.
  const hasPasses = ranThisTime(cause) && passes > 0 && entry.passing <= passes;
  return !isLoadError(cause) && html("p", { class: "note evidence" }, entry.direct ? "Run by " : "Reached by ",
    bar(entry.failing, cause.tests.length, "f", "failing"), " ", hasPasses && bar(entry.passing, passes, "p", "passing"));
}

function diffBlock(diff, limits) {
  const line = (text) => html("div", { class: text.startsWith("-") ? "removed" : "added" }, visible(text));
  return diff && [excerpt("diff", diff.lines, limits === BRIEF && diff.brief, line),
    diff.omitted > 0 && note(`The diff is cut: it has ${counted(diff.omitted, "more line")}.`)];
}

function causeGraph(cause) {
  const specific = new Set(cause.specific);
  const roleOf = (_, test) => {
    const name = data.names[test];
    return name === cause.first ? "failed first" : specific.has(name) ? "failed specific" : "failed";
  };
  return cause.graph && [drawGraph(cause.graph, "The failing part of the hierarchy", roleOf),
    note("An arrow points to a test that runs less code and nothing else. Bold outlines mark the most specific failures.",
      cause.graph.omitted > 0 && ` Not drawn: ${counted(cause.graph.omitted, "larger node")}.`)];
}

function causeTestsCard(cause) {
  if (cause.tests.length < 2) return null;
  if (isLoadError(cause)) return card(failureCount(cause), pagedList(cause.tests, (name) => html("li", {}, testLink(name)), 50));
  const tests = cause.tests.map(testNamed).filter((test) => test !== undefined);
  const message = textColumn("Message", "why", (test) => data.failures[test]?.message ?? "", firstLine);
  return card(`${counted(cause.tests.length, "test")} ${TIES[cause.basis]}`,
    causeGraph(cause), table([COLUMN.test, message, COLUMN.time], tests));
}

const firstLine = (message) => visible(shortened(message.trim().split(/\r?\n/, 1)[0]));

function causeView({ test = "" }) {
  const cause = causeOf(test);
  if (!cause) return [heading("No such failure"), note(testLink(test), " is not among this report's failures.")];
  return [heading(`Cause ${data.causes.indexOf(cause) + 1} of ${number(data.causes.length)}`),
    causeCard(cause, WHOLE), causeTestsCard(cause)];
}
