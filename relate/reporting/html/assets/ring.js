// Graphs, drawn on a ring so that no two names collide and each column keeps its place.

// With more names than this, they point outward like spokes.
const MOST_LEVEL_NAMES = 20;

// The ring's size, how its names are written, and each name's angle and position.
function ringLayout(names) {
  const onPhone = innerWidth < 600;
  const radial = names.length > MOST_LEVEL_NAMES;
  let letters = names.length > 40 ? 36 : 24;
  if (onPhone) letters = 16;
  const radius = Math.max(onPhone ? 95 : 135, names.length * 2.5);
  const margin = largest(names.map((name) => textWidth(shorten(name, letters)))) + 18;
  const halfWidth = radius + Math.max(margin, 70);
  const halfHeight = radius + (radial ? margin : 28);

  // With an even number of places no name sits at the very bottom, between its two neighbours.
  const slots = names.length + (radial ? 0 : names.length % 2);
  const places = new Map();
  names.forEach((name, k) => {
    const angle = (2 * Math.PI * (k + 0.5)) / slots - Math.PI / 2;
    places.set(name, { angle, x: radius * Math.cos(angle), y: radius * Math.sin(angle) });
  });
  return { radial, letters, radius, halfWidth, halfHeight, places };
}

// An arc behind the columns of one group, or null if fewer than two of them are on the ring.
function groupBand(group, { places, radius }) {
  const angles = group.filter((name) => places.has(name)).map((name) => places.get(name).angle);
  if (angles.length < 2) return null;
  const [from, to] = extent(angles);
  const at = (angle) => `${radius * Math.cos(angle)} ${radius * Math.sin(angle)}`;
  const largeArc = Number(to - from > Math.PI);
  return svg("path", { class: "edge band", d: `M${at(from)}A${radius} ${radius} 0 ${largeArc} 1 ${at(to)}` });
}

// A column's dot and name, which are pale unless it has an edge. `hover` is told when it is pointed at.
function ringNode(name, { places, radius, radial, letters }, hasEdge, hover) {
  const { angle, x, y } = places.get(name);
  const onLeft = x < -1e-6;
  let [rotation, lift] = [0, 0];
  if (radial) rotation = (angle * 180) / Math.PI + (onLeft ? 180 : 0);
  else lift = 6 * Math.sin(angle) ** 15; // moves only the top and bottom names, clear of their neighbours
  const outward = 1 + 12 / radius;

  const pointerTarget = svg("circle", { cx: x, cy: y, r: radial ? 7 : 14, fill: "transparent" });
  const dot = svg("circle", { cx: x, cy: y, r: 4, fill: hasEdge ? "var(--ink)" : "#c3c9d2" });
  const lettering = {
    transform: `translate(${x * outward} ${y * outward + lift}) rotate(${rotation})`,
    dy: "0.35em",
    "text-anchor": onLeft ? "end" : "start",
    class: hasEdge ? null : "quiet",
  };
  const attributes = {
    class: "node",
    "aria-label": name,
    pointerenter: () => hover(name),
    pointerleave: () => hover(null),
  };
  const node = svg("g", attributes, pointerTarget, dot, svg("text", lettering, shorten(name, letters)));
  return withTooltip(selects(node, name), name);
}

// Each edge has source, target, share (0 to 1) and color, and may have dashed, arrow, faint and tooltip.
// The columns of each of `groups` are neighbours on the ring, and get a band.
function ring(names, edges, label, groups = []) {
  const layout = ringLayout(names);
  const { places, radius, halfWidth, halfHeight } = layout;
  const viewBox = `${-halfWidth} ${-halfHeight} ${2 * halfWidth} ${2 * halfHeight}`;
  const bands = groups.map((group) => groupBand(group, layout));
  const picture = svg("svg", { viewBox, role: "group", "aria-label": label }, bands);
  picture.style.maxWidth = `${2.3 * halfWidth}px`;

  // The faint and the weak go first, so that the strong lie on top.
  const drawn = edges
    .filter((edge) => places.has(edge.source) && places.has(edge.target))
    .sort((a, b) => Boolean(b.faint) - Boolean(a.faint) || a.share - b.share);
  const chords = drawn.map((edge) => {
    const node = chord(edge, places.get(edge.source), places.get(edge.target), radius, edges.length);
    return about(node, ...pairEnds(edge));
  });
  picture.append(...chords);

  function fadeOtherEdges(name) {
    drawn.forEach((edge, k) =>
      chords[k].classList.toggle("aside", name !== null && !pairEnds(edge).includes(name)),
    );
  }
  const linked = new Set(drawn.filter((edge) => !edge.faint).flatMap(pairEnds));
  for (const name of places.keys()) picture.append(ringNode(name, layout, linked.has(name), fadeOtherEdges));
  if (!linked.size) addText(picture, "no edges", { class: "quiet halo" });
  return picture;
}

// One edge, as a quadratic Bézier curve. Its width grows with the root of its share.
function chord(edge, from, to, radius, edgeCount) {
  // Near neighbours bow only a little, and far ones pass close to the centre.
  const pull = Math.max(0.2, 0.85 - Math.hypot(from.x - to.x, from.y - to.y) / (2 * radius));
  const bend = { x: ((from.x + to.x) / 2) * pull, y: ((from.y + to.y) / 2) * pull };
  const d = `M${from.x} ${from.y}Q${bend.x} ${bend.y} ${to.x} ${to.y}`;
  const weight = Math.sqrt(Math.max(edge.share, 0));
  const group = svg(
    "g",
    {},
    svg("path", {
      d,
      class: "edge",
      stroke: edge.color,
      "stroke-width": 0.9 + weight * (edgeCount > 60 ? 3 : 5.5),
      "stroke-opacity": edge.faint ? 1 : 0.5 + 0.4 * weight,
      "stroke-dasharray": edge.dashed ? `${3 + 4 * weight} ${4 + 7 * weight}` : null,
    }),
  );
  if (edge.arrow) {
    const turn = (Math.atan2(to.y - bend.y, to.x - bend.x) * 180) / Math.PI;
    group.append(
      svg("path", {
        d: "M-4 0l-13 5.5v-11z",
        fill: edge.color,
        transform: `translate(${to.x} ${to.y}) rotate(${turn})`,
      }),
    );
  }
  if (!edge.tooltip) return group;
  group.append(svg("path", { d, class: "edge", stroke: "transparent", "stroke-width": 8 }));
  return withTooltip(group, edge.tooltip);
}

// A ring shows every column up to this many, and opens on about this many edges.
const FULL_RING = 24;
const FIRST_EDGES = 20;

// All the columns where they fit, and otherwise those that some edges touch, in the ring's order.
function namesIn(edges, others = []) {
  if (report.columns.length <= FULL_RING) return report.ring;
  const involved = new Set([...edges.flatMap(pairEnds), ...others]);
  return [...new Set([...report.ring, ...involved])]
    .filter((name) => involved.has(name))
    .slice(0, report.ring.length);
}

// How many edges a ring opens on. A few more are not worth a slider; on a wide table each brings new names.
function openingEdges(count) {
  if (count <= FIRST_EDGES + 4) return count;
  return report.columns.length <= FULL_RING ? FIRST_EDGES : FIRST_EDGES - 4;
}

// A graph that opens on its strongest edges, with a slider for the rest. The selected column shows all
// of its own.
function growingRing(holder, edges, label, groups = []) {
  const first = openingEdges(edges.length);
  const slider = html("input", {
    type: "range",
    min: 1,
    max: edges.length,
    value: first,
    "aria-label": `Edges shown in: ${label}`,
    input: slide,
  });
  const status = html("span", { class: "status" });
  const view = html("div");
  const groupMembers = groups.slice(0, 4).flatMap((group) => group.slice(0, 8));

  function slide() {
    draw();
    markSelection();
  }
  function draw() {
    const count = Math.min(Number(slider.value), edges.length);
    const shown = edges.filter((edge, k) => k < count || pairEnds(edge).includes(selection.name));
    const names = namesIn(shown, groupMembers);
    view.replaceChildren(ring(names, shown, label, groups));
    holder.closest("figure").classList.toggle("whole-width", names.length > 44);
    const all = `${whole(edges.length)} edges`;
    status.textContent = count < edges.length ? `The strongest ${whole(count)} of ${all}` : `All ${all}`;
  }

  if (first < edges.length) holder.append(html("p", { class: "slider" }, slider, status));
  holder.append(view);
  selection.redraws.push(draw);
  draw();
}
