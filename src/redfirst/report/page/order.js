const CHART = { width: 1100, height: 230, left: 48, right: 30, top: 12, bottom: 28, ticks: 5 };

function orderView() {
  const { order, timeline } = data;
  const rows = html("tbody");
  const [more, show] = pager(rows, (place) => {
    const test = order.tests[place];
    return html("tr", {},
      html("td", { class: "number" }, number(place + 1)),
      html("td", {}, testLink(data.names[test])),
      html("td", {}, visible(order.reasons[order.why[place]])),
      html("td", { class: "number" }, duration(data.seconds[test])),
      html("td", {}, outcome(test)));
  });
  const filters = { "All tests": () => true, Failed: (test) => data.outcomes[test] === "f" };
  const controls = searchControls("Search tests and reasons", filters, (matches) => {
    const places = [...order.tests.keys()].filter((place) =>
      matches(order.tests[place], `${data.names[order.tests[place]]} ${order.reasons[order.why[place]]}`));
    show(places);
    return places.length;
  });
  const columns = ["Place", "Test", "Why here", "Time", "Last run"].map((title) => html("th", { scope: "col" }, title));
  return [
    heading(order.next ? "The order for the next run" : "The order of the last run"),
    note(order.next ? "redfirst has not ordered a run of these tests, so this is what it would do." : `Order: ${order.name}.`,
      order.leftOut > 0 && ` The budget left out ${counted(order.leftOut, "test")}.`),
    timeline && timelineCard(timeline),
    card("Each test's place", controls, html("table", {}, html("thead", {}, html("tr", {}, columns)), rows), more)];
}

function timelineCard(timeline) {
  const moment = (time) => (timeline.timed ? duration(time) : counted(Math.round(time), "test"));
  const key = (style, label) => {
    const { failures: [[place, time]], apfdc } = timeline[style];
    return html("div", { class: `key ${style}` }, note(label), html("b", {}, `First failure after ${moment(time)}`),
      note(`test ${number(place)} of ${number(timeline.tests)}`, apfdc !== null && ` · APFDc over the causes ${apfdc.toFixed(1)}`));
  };
  return card("When the failures came",
    html("div", { class: "figures" }, key("run", "This run"), key("own", "In the suite's own order")),
    timelineChart(timeline, moment),
    note("Failures seen so far. Both lines add up the same recorded durations, without collection and shared set-up."));
}

function timelineChart(timeline, moment) {
  const { width, height, left, right, top, bottom, ticks } = CHART;
  const count = timeline.run.failures.length;
  const x = (time) => left + ((width - left - right) * time) / timeline.total;
  const y = (seen) => height - bottom - ((height - top - bottom) * seen) / count;
  const steps = (style) => svg("path", {
    class: style,
    d: `M${x(0)},${y(0)}${timeline[style].failures.map(([, time], at) => `H${x(time)}V${y(at + 1)}`).join("")}H${x(timeline.total)}`,
  });
  const levels = [...new Set([0, Math.round(count / 2), count])].flatMap((seen) => [
    svg("line", { x1: left, x2: width - right, y1: y(seen), y2: y(seen) }),
    svg("text", { x: left - 8, y: y(seen) + 4, "text-anchor": "end" }, number(seen))]);
  const times = Array.from({ length: ticks + 1 }, (_, tick) => (timeline.total * tick) / ticks)
    .map((time) => svg("text", { x: x(time), y: height - 8, "text-anchor": "middle" }, moment(time)));
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Failures seen over time, in both orders" },
    levels, times, steps("own"), steps("run"));
}
