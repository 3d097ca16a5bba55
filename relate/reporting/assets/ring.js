// Graphs, drawn on a ring so that no two names collide and each column keeps its place.

// Each edge has source, target, share (0 to 1) and color, and may have dashed, arrow, faint and tooltip.
function ring(names, edges, label) {
  const radial = names.length > 20;
  const radius = Math.max(140, names.length * 2.5);
  const margin = largest(names.map((name) => textWidth(shorten(name)))) + 16;
  const wide = radius + Math.max(margin, 90);
  const tall = radial ? radius + margin : radius + 28;
  const picture = svg("svg", { viewBox: `${-wide} ${-tall} ${2 * wide} ${2 * tall}`, role: "img", "aria-label": label });
  picture.style.maxWidth = `${2.3 * wide}px`;
  // With an even number of places no name sits at the very bottom, between its two neighbours.
  const slots = names.length + (radial ? 0 : names.length % 2);
  const places = new Map(
    names.map((name, k) => {
      const angle = (2 * Math.PI * (k + 0.5)) / slots - Math.PI / 2;
      return [name, { angle, x: radius * Math.cos(angle), y: radius * Math.sin(angle) }];
    }),
  );

  const drawn = edges
    .filter((edge) => places.has(edge.source) && places.has(edge.target))
    .sort((a, b) => Boolean(b.faint) - Boolean(a.faint) || a.share - b.share)
    .map((edge) => ({ edge, node: chord(edge, places.get(edge.source), places.get(edge.target), radius, edges.length) }));
  picture.append(...drawn.map(({ node }) => node));

  const linked = new Set(drawn.flatMap(({ edge }) => (edge.faint ? [] : [edge.source, edge.target])));
  const focus = (name) =>
    drawn.forEach(({ edge, node }) => node.classList.toggle("dim", name !== null && edge.source !== name && edge.target !== name));
  for (const [name, { angle, x, y }] of places) {
    const left = x < -1e-6;
    const turn = radial ? (angle * 180) / Math.PI + (left ? 180 : 0) : 0;
    const out = 1 + 10 / radius;
    const lift = radial ? 0 : 6 * Math.sin(angle) ** 15;
    const node = svg(
      "g",
      { pointerenter: () => focus(name), pointerleave: () => focus(null) },
      svg("circle", { cx: x, cy: y, r: 4, fill: linked.has(name) ? "var(--ink)" : "#c3c9d2" }),
      svg(
        "text",
        {
          transform: `translate(${x * out} ${y * out + lift}) rotate(${turn})`,
          dy: "0.35em",
          "text-anchor": left ? "end" : "start",
          class: linked.has(name) ? null : "quiet",
        },
        shorten(name),
      ),
    );
    picture.append(withTooltip(node, name));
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

// The columns that some edges touch, in the ring's order.
function namesIn(edges) {
  const involved = new Set(edges.flatMap((edge) => [edge.source, edge.target]));
  return [...new Set([...report.ring, ...involved])].filter((name) => involved.has(name)).slice(0, report.ring.length);
}

const pairKey = (pair) => JSON.stringify([pair.source, pair.target].sort());
const pairsByKey = new Map(pairs.map((pair) => [pairKey(pair), pair]));

function graphEdges(edges, style) {
  const strongest = largest(edges.map((edge) => edge.dependence ?? 0));
  return edges.map((edge) => ({ ...edge, share: strongest ? (edge.dependence ?? 0) / strongest : 0.1, ...style(edge) }));
}

figures.dependence = (holder, section) => {
  const edges = graphEdges(section.edges, (edge) => {
    const pair = pairsByKey.get(pairKey(edge));
    return {
      color: edge.doubtful ? "#8a93a1" : "var(--dependent)",
      dashed: edge.doubtful,
      tooltip: pair ? describePair(pair) : pairName(edge),
    };
  });
  holder.append(ring(report.ring, edges, "The dependence graph"));
};

figures.interaction = (holder) => {
  const found = pairs.filter((pair) => pair.interacting);
  const strongest = largest(found.map((pair) => pair.interaction));
  const edges = found.map((pair) => ({
    source: pair.source,
    target: pair.target,
    share: pair.interaction / strongest,
    color: "var(--interacting)",
    tooltip: describePair(pair),
  }));
  const names = holder.closest(".stack") ? namesIn(edges) : report.ring;
  holder.append(ring(names, edges, "The pairs that the model combines"));
};

figures.other = (holder, section) => {
  const { title, edges } = section.others[holder.dataset.position];
  holder.append(ring(report.ring, graphEdges(edges, (edge) => ({ color: "var(--soft)", tooltip: pairName(edge) })), title));
};

figures.classes = (holder, section) => {
  for (const { label, edges } of section.graphs) {
    const styled = graphEdges(edges, (edge) => ({
      color: edge.shared ? "#b4bbc6" : "var(--dependent)",
      tooltip: pairName(edge) + (edge.dependence === null ? "" : `\ndependence: ${number(edge.dependence, 2)} nats`),
    }));
    holder.append(html("figure", {}, html("h3", { class: "name" }, label), ring(report.ring, styled, `The graph of class ${label}`)));
  }
};
