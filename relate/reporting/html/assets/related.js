// Which columns are related or redundant: the groups, the dependence graph, and the graphs beside it.

const strength = (pair) => pair.association ?? pair.dependence ?? 0;
const relatedPairs = pairs.filter((pair) => pair.dependent).sort((a, b) => strength(b) - strength(a));
const groups = sectionOf("redundancy").groups.map((group) => group.columns);

figures.groups = (holder, section) => {
  const card = ({ columns, sentences }) => {
    const why = html("ul", { class: "sentences" }, sentences.map((sentence) => html("li", { class: "name" }, sentence)));
    return about(html("div", { class: "card group" }, html("p", { class: "members" }, columnNames(columns, " ")), why), ...columns);
  };
  const cards = html("div");
  const { button } = shortList(cards, section.groups, 4, "groups", card, (group) => group.columns.includes(selection.name));
  holder.append(cards, html("p", { class: "controls" }, button));
};

figures.predictability = (holder, { columns }) => {
  const size = (row) => html("span", { class: "sized" }, bar(row.predictability, row.redundant ? "dependence" : "neither"), html("span", { class: "number" }, percent(row.predictability)));
  const fields = [
    { title: "Column", cell: (row) => columnName(row.column) },
    { title: "Predictable", style: "measure", cell: size },
    { title: "From", cell: (row) => [columnNames(row.predicted_by.slice(0, 2)), row.predicted_by.length > 2 ? ` and ${row.predicted_by.length - 2} more` : null] },
  ];
  const tools = recordsButton("columns", report.column_table);
  holder.append(...shortTable(columns, fields, { few: 8, noun: "columns", columnsOf: (row) => [row.column], tools, style: "predictable" }));
};

figures.relatedPairs = (holder) => {
  if (!relatedPairs.length) return;
  const direct = (pair) =>
    pair.association !== null
      ? html("span", { class: "sized" }, bar(pair.association, "dependence"), html("span", { class: "number" }, fixed(pair.association, 2)))
      : pair.dependence === null ? "edge kept" : `${number(pair.dependence, 2)} nats`;
  const fields = [
    { title: "Pair", cell: pairNames },
    { title: "Association", unit: "given the other columns", style: "measure", cell: direct },
    { title: "Correlation", unit: "plain", style: "number", cell: (pair) => fixed(pair.correlation, 2) },
  ];
  holder.append(
    ...shortTable(relatedPairs, fields, { noun: "pairs", columnsOf: (pair) => [pair.source, pair.target] }),
    html("p", { class: "note" }, "Association runs from 0, for nothing more to tell, to 1 for a copy. A column of three or more categories has no correlation."),
  );
};

// Strongest first, with the doubtful ones last.
function graphEdges(edges, style) {
  const strongest = largest(edges.map(strength));
  return edges
    .map((edge) => ({ ...edge, share: strongest ? (strength(edge) / strongest) ** (edge.association == null ? 1 : 2) : 0.1, ...style(edge) }))
    .sort((a, b) => Boolean(a.dashed) - Boolean(b.dashed) || b.share - a.share);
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
  growingRing(holder, edges, "The dependence graph", groups);
};

figures.other = (holder, section) => {
  const { title, edges } = section.others[holder.dataset.position];
  growingRing(holder, graphEdges(edges, (edge) => ({ color: "var(--soft)", tooltip: pairName(edge) })), title);
};

figures.classes = (holder, section) => {
  for (const { label, edges } of section.graphs) {
    const styled = graphEdges(edges, (edge) => ({
      color: edge.shared ? "#b4bbc6" : "var(--dependent)",
      tooltip: pairName(edge) + (edge.dependence === null ? "" : `\ndependence: ${number(edge.dependence, 2)} nats`),
    }));
    const figure = html("figure", {}, html("h3", { class: "name" }, label));
    holder.append(figure);
    growingRing(figure, styled, `The graph of class ${label}`);
  }
};
