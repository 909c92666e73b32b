// Draws a graph whose coordinates are given. An arrow runs from the covering node to the covered one.

const MIN_SCALE = 0.75;
const LABEL_PADDING = 8;
const MAX_LABEL_LENGTH = 64;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `bold 12px ${getComputedStyle(document.body).getPropertyValue("--mono")}`;
let graphsDrawn = 0;

/** The test's own name, cut until it fits a node. It is measured, since emoji and CJK are wider than letters. */
function nodeLabel(test) {
  const name = visible(data.names[test].replace(/^[^[]*(::|#)/, ""));
  let length = MAX_LABEL_LENGTH;
  while (length > 2 && ruler.measureText(shortened(name, length)).width > data.box.width - 2 * LABEL_PADDING) length -= 2;
  return shortened(name, length);
}

function drawGraph(graph, description, roleOf) {
  const { width, height } = data.box;
  const marker = `arrow${graphsDrawn++}`;
  const edges = graph.edges.map(([, , d]) => svg("path", { class: "edge", d, "marker-end": `url(#${marker})` }));
  const light = (node) =>
    graph.edges.forEach(([upper, lower], at) => edges[at].classList.toggle("lit", upper === node || lower === node));
  const nodes = graph.nodes.map(([node, x, y, test, count], place) => {
    const role = roleOf(node, test);
    const about = [counted(data.sizes[node], data.level),
      role.includes("first") ? "read first" : count > 1 && counted(count, "test")].filter(Boolean).join(" · ");
    const [on, off] = [() => light(node), () => light(null)];
    return svg("a", {
      class: `node ${role}`, href: address("test", { name: data.names[test] }), tabindex: place ? -1 : 0,
      "aria-label": `${data.names[test]}, ${about}`, onpointerenter: on, onpointerleave: off,
    },
    svg("title", {}, visible(data.names[test])),
    svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 7 }),
    svg("text", { x, y: y - 2 }, nodeLabel(test)),
    svg("text", { class: "sub", x, y: y + 13 }, about));
  });
  const arrow = svg("marker", {
    id: marker, viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8,
    markerUnits: "userSpaceOnUse", orient: "auto",
  }, svg("path", { d: "M0,0L8,4L0,8z" }));
  const canvas = html("div", {
    class: "canvas", role: "group", "aria-label": description, tabindex: -1,
    onfocusin: (event) => light(graph.nodes[nodes.indexOf(event.target)]?.[0]),
    onfocusout: () => light(null),
    onkeydown: (event) => stepBetweenNodes(event, graph, nodes),
  }, svg("svg", {
    viewBox: `0 0 ${graph.width} ${graph.height}`,
    style: `width:clamp(${graph.width * MIN_SCALE}px, 100%, ${graph.width}px)`,
  }, arrow, edges, nodes));
  requestAnimationFrame(() => {
    const [box, frame] = [nodes[0].getBoundingClientRect(), canvas.getBoundingClientRect()];
    canvas.scrollBy((box.left + box.right - frame.left - frame.right) / 2, (box.top + box.bottom - frame.top - frame.bottom) / 2);
  });
  return canvas;
}

/** A graph is one tab stop. Up and down go through its columns in turn; left and right to the nearest node. */
function stepBetweenNodes(event, graph, elements) {
  const from = graph.nodes[elements.indexOf(event.target)];
  const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
  if (!from || !step || event.altKey) return;
  event.preventDefault();
  const distance = ([, x, y]) => Math.hypot(x - from[1], y - from[2]);
  const inColumns = graph.nodes.toSorted((a, b) => a[1] - b[1] || a[2] - b[2]);
  const to = event.key === "ArrowUp" || event.key === "ArrowDown"
    ? inColumns[inColumns.indexOf(from) + step]
    : graph.nodes.filter(([, x]) => (x - from[1]) * step > 0).sort((a, b) => distance(a) - distance(b))[0];
  if (!to) return;
  const element = elements[graph.nodes.indexOf(to)];
  event.target.setAttribute("tabindex", -1);
  element.setAttribute("tabindex", 0);
  element.focus();
}
