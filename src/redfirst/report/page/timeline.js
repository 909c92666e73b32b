// When the run's failures came, against when they would have come in the suite's own order.

const CHART = { width: 1160, height: 190, left: 52, right: 30, top: 12, bottom: 28, margins: 80, perTick: 200 };

function timelineCard(timeline) {
  const moment = (time) => (timeline.timed ? duration(time) : counted(Math.round(time), "test"));
  const key = (style, label) => {
    const [[place, time]] = timeline[style];
    return html("div", { class: `key ${style}` }, note(label), html("b", {}, `First failure after ${moment(time)}`),
      note(`test ${number(place)} of ${number(timeline.tests)}`));
  };
  return card("When the failures came",
    html("div", { class: "figures" }, key("run", "This run"), key("own", "In the suite's own order, estimated")),
    timelineChart(timeline, moment),
    note("Failures seen so far. Both lines add up the same recorded durations, without collection and shared set-up."));
}

function timelineChart(timeline, moment) {
  const { height, left, right, top, bottom } = CHART;
  const width = Math.max(Math.min(CHART.width, innerWidth - CHART.margins), CHART.perTick);
  const ticks = Math.round(width / CHART.perTick);
  const count = timeline.run.length;
  const x = (time) => left + ((width - left - right) * time) / (timeline.total || 1);
  const y = (seen) => height - bottom - ((height - top - bottom) * seen) / count;
  const steps = (style) => svg("path", {
    class: style,
    d: `M${x(0)},${y(0)}${timeline[style].map(([, time], at) => `H${x(time)}V${y(at + 1)}`).join("")}H${x(timeline.total)}`,
  });
  const levels = [...new Set([0, Math.round(count / 2), count])].flatMap((seen) => [
    svg("line", { x1: left, x2: width - right, y1: y(seen), y2: y(seen) }),
    svg("text", { x: left - 8, y: y(seen) + 4, "text-anchor": "end" }, number(seen))]);
  const times = Array.from({ length: ticks + 1 }, (_, tick) => (timeline.total * tick) / ticks)
    .map((time) => svg("text", { x: x(time), y: height - 8, "text-anchor": "middle" }, moment(time)));
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Failures seen over time, in both orders" },
    levels, times, steps("own"), steps("run"));
}
