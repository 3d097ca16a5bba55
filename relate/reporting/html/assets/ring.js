// Graphs, drawn on a ring so that no two names collide and each column keeps its place.

// Each edge has source, target, share (0 to 1) and color, and may have dashed, arrow, faint and tooltip.
// The columns of each of `groups` are neighbours on the ring, and get a band.
function ring(names, edges, label, groups = []) {
  const radial = names.length > 20;
  const letters = innerWidth < 600 ? 16 : names.length > 40 ? 36 : 24;
  const radius = Math.max(innerWidth < 600 ? 95 : 135, names.length * 2.5);
  const margin = largest(names.map((name) => textWidth(shorten(name, letters)))) + 18;
  const wide = radius + Math.max(margin, 70);
  const tall = radial ? radius + margin : radius + 28;
  const picture = svg("svg", { viewBox: `${-wide} ${-tall} ${2 * wide} ${2 * tall}`, role: "group", "aria-label": label });
  picture.style.maxWidth = `${2.3 * wide}px`;
  // With an even number of places no name sits at the very bottom, between its two neighbours.
  const slots = names.length + (radial ? 0 : names.length % 2);
  const places = new Map(
    names.map((name, k) => {
      const angle = (2 * Math.PI * (k + 0.5)) / slots - Math.PI / 2;
      return [name, { angle, x: radius * Math.cos(angle), y: radius * Math.sin(angle) }];
    }),
  );

  for (const group of groups) {
    const angles = group.filter((name) => places.has(name)).map((name) => places.get(name).angle);
    if (angles.length < 2) continue;
    const [from, to] = extent(angles);
    const at = (angle) => `${radius * Math.cos(angle)} ${radius * Math.sin(angle)}`;
    picture.append(svg("path", { class: "edge band", d: `M${at(from)}A${radius} ${radius} 0 ${Number(to - from > Math.PI)} 1 ${at(to)}` }));
  }

  const drawn = edges
    .filter((edge) => places.has(edge.source) && places.has(edge.target))
    .sort((a, b) => Boolean(b.faint) - Boolean(a.faint) || a.share - b.share)
    .map((edge) => ({ edge, node: chord(edge, places.get(edge.source), places.get(edge.target), radius, edges.length) }));
  picture.append(...drawn.map(({ edge, node }) => about(node, edge.source, edge.target)));

  const linked = new Set(drawn.flatMap(({ edge }) => (edge.faint ? [] : [edge.source, edge.target])));
  const focus = (name) =>
    drawn.forEach(({ edge, node }) => node.classList.toggle("aside", name !== null && edge.source !== name && edge.target !== name));
  for (const [name, { angle, x, y }] of places) {
    const left = x < -1e-6;
    const turn = radial ? (angle * 180) / Math.PI + (left ? 180 : 0) : 0;
    const out = 1 + 12 / radius;
    const lift = radial ? 0 : 6 * Math.sin(angle) ** 15;
    const node = svg(
      "g",
      { class: "node", "aria-label": name, pointerenter: () => focus(name), pointerleave: () => focus(null) },
      svg("circle", { cx: x, cy: y, r: radial ? 7 : 14, fill: "transparent" }),
      svg("circle", { cx: x, cy: y, r: 4, fill: linked.has(name) ? "var(--ink)" : "#c3c9d2" }),
      svg(
        "text",
        {
          transform: `translate(${x * out} ${y * out + lift}) rotate(${turn})`,
          dy: "0.35em",
          "text-anchor": left ? "end" : "start",
          class: linked.has(name) ? null : "quiet",
        },
        shorten(name, letters),
      ),
    );
    picture.append(withTooltip(selects(node, name), name));
  }
  if (!linked.size) picture.append(svg("text", { class: "quiet halo", "text-anchor": "middle" }, "no edges"));
  return picture;
}

function chord(edge, from, to, radius, crowd) {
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
      "stroke-width": 0.9 + weight * (crowd > 60 ? 3 : 5.5),
      "stroke-opacity": edge.faint ? 1 : 0.5 + 0.4 * weight,
      "stroke-dasharray": edge.dashed ? `${3 + 4 * weight} ${4 + 7 * weight}` : null,
    }),
  );
  if (edge.arrow) {
    const turn = (Math.atan2(to.y - bend.y, to.x - bend.x) * 180) / Math.PI;
    group.append(svg("path", { d: "M-4 0l-13 5.5v-11z", fill: edge.color, transform: `translate(${to.x} ${to.y}) rotate(${turn})` }));
  }
  if (!edge.tooltip) return group;
  group.append(svg("path", { d, class: "edge", stroke: "transparent", "stroke-width": 8 }));
  return withTooltip(group, edge.tooltip);
}

const FULL_RING = 24;
const FIRST_EDGES = 20;

// All the columns where they fit, and otherwise those that some edges touch, in the ring's order.
function namesIn(edges, others = []) {
  if (report.columns.length <= FULL_RING) return report.ring;
  const involved = new Set([...edges.flatMap((edge) => [edge.source, edge.target]), ...others]);
  return [...new Set([...report.ring, ...involved])].filter((name) => involved.has(name)).slice(0, report.ring.length);
}

// A graph that opens on its strongest edges, with a slider for the rest. The selected column shows all of its own.
function growingRing(holder, edges, label, groups = []) {
  const view = html("div");
  const first = edges.length <= FIRST_EDGES + 4 ? edges.length : report.columns.length <= FULL_RING ? FIRST_EDGES : FIRST_EDGES - 4;
  const slider = html("input", { type: "range", min: 1, max: edges.length, value: first, "aria-label": `Edges shown in: ${label}`, input: () => (draw(), markSelection()) });
  const status = html("span", { class: "status" });
  const grouped = groups.slice(0, 4).flatMap((group) => group.slice(0, 8));
  function draw() {
    const count = Math.min(Number(slider.value), edges.length);
    const shown = edges.filter((edge, k) => k < count || [edge.source, edge.target].includes(selection.name));
    const names = namesIn(shown, grouped);
    const focused = view.contains(document.activeElement) && document.activeElement.getAttribute("aria-label");
    view.replaceChildren(ring(names, shown, label, groups));
    [...view.querySelectorAll(".node")].find((node) => node.getAttribute("aria-label") === focused)?.focus({ preventScroll: true });
    holder.closest("figure").classList.toggle("whole-width", names.length > 44);
    status.textContent = count < edges.length ? `The strongest ${whole(count)} of ${whole(edges.length)} edges` : `All ${whole(edges.length)} edges`;
  }
  if (first < edges.length) holder.append(html("p", { class: "slider" }, slider, status));
  holder.append(view);
  selection.redraws.push(draw);
  draw();
}
