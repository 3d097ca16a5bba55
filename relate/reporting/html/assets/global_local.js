// Global against local: the graph beside one row's edges, and where each method puts each edge.

// The colours are Okabe and Ito's, as in the plots that Python draws.
const USES = {
  more: { words: "more than usual", color: UNORDERED[1] },
  less: { words: "less than usual", color: UNORDERED[0], dashed: true },
  usual: { words: "about as usual", color: "#4d5560" },
};
const MEAN_COLOR = "#dde1e7";
// The unusual edges that are named under a ring.
const NAMED_EDGES = 3;
// Rings shrink to this share of their size to stand side by side. Less makes their names hard to read.
const LEAST_RING_SCALE = 0.75;
// A ring draws the root of a share, and these shares are widths already.
const asWidth = (share) => share ** 2;

const againstUsual = (edge) => `${number(Math.abs(edge.value))}, usually ${number(edge.usual)}`;

// The row's edges, each over a pale band as wide as its mean.
function rowChords(edges) {
  const bands = edges.map(({ source, target, usual_share: share }) => ({
    source,
    target,
    share: asWidth(share),
    color: MEAN_COLOR,
    faint: true,
  }));
  const own = edges.map((edge) => {
    const least = edge.use === "usual" ? 0 : 0.2; // an unusual edge must be seen, however little it is used
    const tooltip = `${pairName(edge)}: ${againstUsual(edge)}`;
    return { ...edge, ...USES[edge.use], share: asWidth(Math.max(edge.share, least)), tooltip };
  });
  return [...bands, ...own];
}

function unusualEdges(edges) {
  const unusual = edges.filter((edge) => edge.use !== "usual").slice(0, NAMED_EDGES);
  if (!unusual.length) return html("figcaption", {}, "No edge is unusual in this row.");
  function line(edge) {
    const use = html("b", { style: `color: ${USES[edge.use].color}` }, `${edge.use}: `);
    const sizes = html("span", { class: "value" }, ` (${againstUsual(edge)})`);
    return about(html("li", {}, use, pairNames(edge), sizes), ...pairEnds(edge));
  }
  return html("ul", { class: "sentences unusual" }, unusual.map(line));
}

// A method's ring for one row, under its name and what the deletion test says of it.
function methodRing(method, edges, names) {
  const test = sectionOf("methods").faithfulness.find((one) => one.name === method.name);
  const tone = test?.supported ? "backed" : "unbacked";
  const verdict = test ? html("small", {}, html("span", { class: tone }, `deletion test: ${test.verdict}`)) : null;
  const scale = method.uniform ? `, where ${tickLabel(method.uniform)} is uniform` : "";
  const title = `This row: ${method.name}`;
  const heading = html("h4", {}, title, html("small", {}, method.quantity, scale), verdict);
  return html("figure", {}, heading, ring(names, rowChords(edges), title), unusualEdges(edges));
}

function graphRing(graph, names) {
  const edges = graph.edges.map((edge) => ({
    ...edge,
    share: asWidth(edge.share),
    color: USES.usual.color,
    tooltip: `${pairName(edge)}: ${number(edge.value, 2)}`,
  }));
  const title = graph.own ? "The model’s graph" : "The dependence graph";
  const heading = html("h4", {}, title, html("small", {}, "the same for every row"));
  const some = names.length < report.columns.length ? " Only the columns of this row’s edges are drawn." : "";
  const caption = html("figcaption", {}, `A wider line is a stronger edge.${some}`);
  return html("figure", {}, heading, ring(names, edges, title), caption);
}

// The graph, and a ring for each local method. Every column has the same place in all of them.
function graphBesideRow(row) {
  const { graph, methods } = sectionOf("rows");
  if (!row.use.some(Boolean)) return [];
  const names = namesIn(row.use.filter(Boolean).flat());
  const rings = methods.map((method, k) => row.use[k] && methodRing(method, row.use[k], names));

  const uses = Object.values(USES);
  const key = legend(
    "The row’s largest and most unusual edges, each as wide as its use. " +
      "One is coloured where nine rows in ten use it less, or more.",
    [...uses.map((use) => use.words), "the mean over rows"],
    [...uses.map((use) => use.color), MEAN_COLOR],
  );
  const style = `--ring: ${LEAST_RING_SCALE * 2 * ringLayout(names).halfWidth}px`;
  return [key, html("div", { class: "gallery rings", style }, graph ? graphRing(graph, names) : null, rings)];
}

figures.globalLocal = (holder, section) => {
  const { rows, methods } = sectionOf("rows");
  if (!methods.length) return;
  const menu = choiceMenu("pick-local-row", rows.map(rowLabel), redraw, section.first_row);
  const view = html("div");
  holder.append(labelledMenu("Show ", menu), view);

  function redraw() {
    view.replaceChildren(...graphBesideRow(rows[menu.selectedIndex]));
    markSelection();
  }
  redraw();
};

figures.edgeRanks = (holder, section) => {
  function place(rank) {
    const depth = rank === null ? 0 : (1 - (rank - 1) / section.edge_count) ** 3;
    return html("span", { class: "place", style: `--depth: ${depth}` }, whole(rank));
  }
  const methodField = (name, k) => ({ title: name, style: "rank", cell: (edge) => place(edge.ranks[k]) });
  const fields = [{ title: "Edge", cell: pairNames }, ...section.methods.map(methodField)];
  holder.append(...shortTable(section.edges, fields, { few: 8, noun: "edges", columnsOf: pairEnds }));
};
