// Draws a scene, { nodes, links, width, height }, as SVG. Activation ends in an arrow, repression in a bar.

const BOX_HEIGHT = 20;
const MOST_NEIGHBOURS = 48;

function nodeAt(name, x, y) {
  const label = name.length > 22 ? `${name.slice(0, 11)}…${name.slice(-10)}` : name;
  return { name, label, x, y, width: 14 + 7.6 * label.length, height: BOX_HEIGHT };
}

// Where the line from a node's centre towards a point leaves its box.
function border(node, [x, y], gap) {
  const [dx, dy] = [x - node.x, y - node.y];
  const share = Math.min((node.width / 2 + gap) / Math.abs(dx), (node.height / 2 + gap) / Math.abs(dy));
  return [node.x + share * dx, node.y + share * dy];
}

function linkShape(from, to, { bend, thickness = 1.5, classes, title, onclick }) {
  const control = [(from.x + to.x) / 2 + bend * (to.y - from.y), (from.y + to.y) / 2 - bend * (to.x - from.x)];
  const [start, end] = [border(from, control, 0), border(to, control, 3)];
  const angle = Math.atan2(to.y - control[1], to.x - control[0]);
  const barred = classes.includes("represses");
  const stop = barred ? end : [end[0] - 7 * Math.cos(angle), end[1] - 7 * Math.sin(angle)];
  const path = `M${start} Q${control} ${stop}`;
  const transform = `translate(${end}) rotate(${(angle * 180) / Math.PI})`;
  return svg(
    "g",
    { class: `edge ${classes}`, ...(onclick && { onclick }) },
    title && svg("title", {}, printable(title)),
    svg("path", { class: "shaft", d: path, "stroke-width": thickness }),
    svg("path", { class: "tip", d: barred ? "M0,-6 V6" : "M0,0 L-9,-4 V4 Z", transform }),
    onclick && svg("path", { class: "reach", d: path }),
  );
}

function nodeShape(node, classes, handlers) {
  const box = { x: -node.width / 2, y: -node.height / 2, width: node.width, height: node.height, rx: 5 };
  return svg(
    "g",
    { class: `node ${classes}`, transform: `translate(${node.x},${node.y})`, ...handlers },
    svg("title", {}, printable(node.name)),
    svg("rect", box),
    svg("text", { y: 4 }, printable(node.label)),
  );
}

function sceneView({ nodes, links, width, height }, { nodeClasses, linkStyle, onnode }) {
  const style = `max-width: ${Math.round(1.25 * width)}px`;
  const shapes = links.map((link) => linkShape(link.from, link.to, { ...linkStyle(link.edge), ...link.style }));
  const light = (node) =>
    links.forEach(({ from, to }, place) => shapes[place].classList.toggle("lit", from === node || to === node));
  const handlers = (node) => ({
    onclick: () => onnode(node.name),
    onmouseenter: () => light(node),
    onmouseleave: () => light(null),
  });
  return svg(
    "svg",
    { class: "graph", viewBox: `0 0 ${width} ${height}`, style, role: "img", "aria-label": "Graph of the edges" },
    ...shapes,
    ...nodes.map((node) => nodeShape(node, nodeClasses(node.name), handlers(node))),
  );
}

// One gene in the middle, its regulators on an arc to the left and its targets on one to the right.
function neighbourhood(name, edges) {
  const sides = ["target", "source"].map((end) =>
    edges.filter((edge) => edge[end] === name).slice(0, MOST_NEIGHBOURS / 2),
  );
  const height = Math.max(240, 26 * Math.max(...sides.map((side) => side.length)) + 30);
  const [hasRegulators, hasTargets] = sides.map((side) => side.length > 0);
  const centre = nodeAt(name, 420 + 150 * (hasRegulators - hasTargets), height / 2);
  centre.height = Math.max(BOX_HEIGHT, 13 * sides[0].length); // room for each incoming tip
  const links = sides.flatMap((side, outward) =>
    side.map((edge, place) => {
      const offset = (place - (side.length - 1) / 2) * Math.min(44, (height - 30) / side.length);
      const reach = Math.sqrt(320 ** 2 - 0.2 * offset ** 2);
      const other = nodeAt(outward ? edge.target : edge.source, 0, centre.y + offset);
      other.x = centre.x + (outward ? 1 : -1) * (reach - 70 + other.width / 2);
      const port = { x: other.x + (outward ? -1 : 1) * (other.width / 2), y: other.y, width: 1, height: 1 };
      const y = centre.y + ((place - (side.length - 1) / 2) * centre.height) / side.length;
      const dock = { x: centre.x + (outward ? 1 : -1) * (centre.width / 2), y, width: 1, height: 1 };
      return { from: outward ? dock : port, to: outward ? port : dock, other, edge, style: { bend: 0 } };
    }),
  );
  const rest = links.length < edges.length ? ` Drawn: ${links.length} of ${counted(edges.length, "link")}.` : "";
  const caption = `On the left is what acts on ${name}, and on the right what it acts on.${rest}`;
  return { nodes: [centre, ...links.map((link) => link.other)], links, width: 840, height, caption };
}

// The steps of a path in a row, under an arc for the effect that they explain.
function chain(effect, stepEdge) {
  const names = effect.path?.split(" → ") ?? [effect.source, effect.program, effect.target].filter(Boolean);
  const step = Math.max(170, ...names.map((name) => nodeAt(name).width + 60));
  const nodes = names.map((name, place) => nodeAt(name, step * (place + 0.5), 150));
  const link = (to, place) => ({ from: nodes[place], to, edge: stepEdge(names[place], to.name), style: { bend: 0 } });
  const links = names.length > 2 ? nodes.slice(1).map(link) : [];
  const caption = `The dotted arc is the effect that was seen.${links.length ? " The row below can explain it." : ""}`;
  links.push({ from: nodes[0], to: nodes.at(-1), edge: effect, style: { bend: 190 / (step * (names.length - 1)) } });
  return { nodes, links, width: step * names.length, height: 220, caption };
}

// The file has no style sheet, so each element takes its looks along.
const LOOKS =
  "fill stroke stroke-width stroke-dasharray stroke-linecap opacity text-anchor font-family font-size font-weight font-style";

function saveGraph(graph) {
  const [copy, originals] = [graph.cloneNode(true), graph.querySelectorAll(":not(title)")];
  ["role", "aria-label"].forEach((name) => copy.removeAttribute(name)); // SVG 1.1 has neither
  copy.querySelectorAll(":not(title)").forEach((element, place) => {
    const looks = getComputedStyle(originals[place]);
    LOOKS.split(" ").forEach((name) => element.setAttribute(name, looks.getPropertyValue(name)));
  });
  copy.querySelectorAll(".reach").forEach((element) => element.remove());
  download("graph.svg", "image/svg+xml", new XMLSerializer().serializeToString(copy));
}
