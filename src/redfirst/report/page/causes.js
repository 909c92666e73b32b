const CAUSES_PER_PAGE = 10;
const TIES = { change: "reach the same change", fixture: "fail in the same set-up", code: "fail through the same code" };
const failures = data.causes.reduce((sum, cause) => sum + cause.tests.length, 0);
const passes = tally("pk");

function causesView() {
  if (!data.stamp) {
    return [heading("No run yet"), note("The store has coverage but no outcomes. Run the tests with redfirst, ",
      "or use redfirst import junit. The order and the hierarchy are ready.")];
  }
  const facts = [new Date(data.stamp * 1000).toLocaleString(), `${number(passes)} passed`,
    tally("s") && `${number(tally("s"))} skipped`, tally("-") && `${number(tally("-"))} not run`, data.changed,
    data.timeline?.timed && `first failure after ${duration(data.timeline.run.failures[0][1])} of ${duration(data.timeline.total)}`];
  const list = html("div");
  const [more, show] = pager(list, causeCard, CAUSES_PER_PAGE);
  show(data.causes);
  const title = failures ? `${counted(failures, "failure")}, ${counted(data.causes.length, "likely cause")}` : "No test failed";
  return [heading(title), note(facts.filter(Boolean).join(" · ")), list, more];
}

function causeCard(cause, place) {
  const specific = new Set(cause.most_specific);
  const roleOf = (_, test) => {
    const name = data.names[test];
    return name === cause.read_first ? "failed first" : specific.has(name) ? "failed specific" : "failed";
  };
  const others = cause.tests.filter((name) => name !== cause.read_first);
  return html("article", { class: "card cause" },
    html("div", {},
      html("h2", {}, data.causes.length > 1 ? `Cause ${place + 1} · read first` : "Read first"),
      testLink(cause.read_first, "name big"),
      cause.site && note(visible(cause.site)),
      cause.message && html("pre", {}, visible(cause.message.replaceAll("\r\n", "\n"))),
      cause.unexplained && note("It reaches no change, so it is possibly flaky or order-dependent: redfirst recheck")),
    html("div", {},
      html("h2", {}, "Suspects"),
      cause.suspects.length ? html("ul", { class: "suspects" }, cause.suspects.map(suspectRow))
        : note("No recorded code sets these tests apart.")),
    others.length > 0 && html("div", { class: "wide" },
      html("h2", {}, `${counted(cause.tests.length, "test")} ${TIES[cause.basis]}`),
      cause.graph && [drawGraph(cause.graph, "The failing part of the hierarchy", roleOf),
        note("An arrow points to a test that runs less code and nothing else. Bold outlines mark the most specific failures.",
          cause.graph.omitted > 0 && ` Not drawn: ${counted(cause.graph.omitted, "larger node")}.`)],
      folded(`List the other ${counted(others.length, "test")}`, others)),
    !others.length && cause.graph && html("div", { class: "wide" }, drawGraph(cause.graph, "The failing test", roleOf)));
}

function suspectRow(suspect) {
  const share = (count, all, letter) => [
    html("span", { class: `bar ${letter}` }, html("i", { style: `width:${all && (100 * count) / all}%` })),
    note(`${suspect.direct ? "run" : "reached"} by ${number(count)} of ${number(all)} ${letter === "f" ? "failing" : "passing"}`)];
  const place = suspect.line ? `${suspect.path}:${suspect.line} · ` : "";
  return html("li", {},
    html("b", { class: "name" }, visible(suspect.name)), " ",
    html("span", { class: "note" }, visible(place + suspect.status)),
    html("div", { class: "evidence" }, share(suspect.failing, failures, "f"), share(suspect.passing, passes, "p")));
}
