// Which columns are related or redundant: the groups, the dependence graph, and the graphs beside it.

const strength = (pair) => pair.association ?? pair.dependence ?? 0;
const relatedPairs = pairs.filter((pair) => pair.dependent).sort((a, b) => strength(b) - strength(a));
const groups = sectionOf("redundancy").groups.map((group) => group.columns);

// A group of redundant columns, and the sentences that say why.
function groupCard({ columns, sentences }) {
  const members = html("p", { class: "members" }, columnNames(columns, " "));
  const reasons = sentences.map((sentence) => html("li", { class: "name" }, sentence));
  const card = html("div", { class: "card group" }, members, html("ul", { class: "sentences" }, reasons));
  return about(card, ...columns);
}

figures.groups = (holder, section) => {
  const cards = html("div");
  const isSelected = (group) => group.columns.includes(selection.name);
  const { button } = shortList(cards, section.groups, 4, "groups", groupCard, isSelected);
  holder.append(cards, html("p", { class: "controls" }, button));
};

figures.predictability = (holder, { columns }) => {
  function size(row) {
    const tone = row.redundant ? "dependence" : "neither";
    return sizedBar(row.predictability, tone, percent(row.predictability));
  }
  function predictors({ predicted_by: names }) {
    const others = names.length > 2 ? ` and ${names.length - 2} more` : null;
    return [columnNames(names.slice(0, 2)), others];
  }
  const fields = [
    { title: "Column", cell: (row) => columnName(row.column) },
    { title: "Predictable", style: "measure", cell: size },
    { title: "From", cell: predictors },
  ];
  const tools = recordsButton("columns", report.column_table);
  holder.append(
    ...shortTable(columns, fields, {
      few: 8,
      noun: "columns",
      columnsOf: (row) => [row.column],
      tools,
      style: "predictable",
    }),
  );
};

figures.relatedPairs = (holder) => {
  if (!relatedPairs.length) return;
  function direct(pair) {
    if (pair.association !== null)
      return sizedBar(pair.association, "dependence", fixed(pair.association, 2));
    if (pair.dependence !== null) return `${number(pair.dependence, 2)} nats`;
    return "edge kept";
  }
  const fields = [
    { title: "Pair", cell: (pair) => [pairNames(pair), " ", countsLink(pair, "plot")] },
    { title: "Association", unit: "given the others", style: "measure", cell: direct },
    { title: "Association", unit: "plain", style: "number", cell: (pair) => fixed(pair.plain_association, 2) },
    { title: "Correlation", unit: "plain", style: "number", cell: (pair) => fixed(pair.correlation, 2) },
  ];
  holder.append(
    ...shortTable(relatedPairs, fields, { few: 8, noun: "pairs", columnsOf: pairEnds, style: "related" }),
    html(
      "p",
      { class: "note" },
      "Association runs from 0, for nothing more to tell, to 1 for a copy. The plain one allows for no other column. A column of three or more categories has no correlation.",
    ),
  );
};

// Edges as `ring` takes them, each with its `style`. The strongest go first, and the doubtful ones last.
function graphEdges(edges, style) {
  const strongest = largest(edges.map(strength));
  function shareOf(edge) {
    if (!strongest) return 0.1;
    const ratio = strength(edge) / strongest;
    return edge.association == null ? ratio : ratio ** 2; // a dependence is about an association squared
  }
  const styled = edges.map((edge) => ({ ...edge, share: shareOf(edge), ...style(edge) }));
  return styled.sort((a, b) => Boolean(a.dashed) - Boolean(b.dashed) || b.share - a.share);
}

figures.dependence = (holder, section) => {
  const edges = graphEdges(section.edges, (edge) => {
    const pair = pairsByKey.get(pairKey(edge));
    return {
      color: edge.doubtful ? AXIS_GREY : "var(--dependent)",
      dashed: edge.doubtful,
      tooltip: pair ? describePair(pair) : pairName(edge),
    };
  });
  growingRing(holder, edges, "The dependence graph", groups);
};

figures.other = (holder, section) => {
  const { title, edges } = section.others[holder.dataset.position];
  const styled = graphEdges(edges, (edge) => ({ color: "var(--soft)", tooltip: pairName(edge) }));
  growingRing(holder, styled, title);
};

figures.classes = (holder, section) => {
  for (const { label, edges } of section.graphs) {
    const styled = graphEdges(edges, (edge) => ({
      color: edge.shared ? "#b4bbc6" : "var(--dependent)",
      tooltip:
        pairName(edge) + (edge.dependence === null ? "" : `\ndependence: ${number(edge.dependence, 2)} nats`),
    }));
    const figure = html("figure", {}, html("h3", { class: "name" }, label));
    holder.append(figure);
    growingRing(figure, styled, `The graph of class ${label}`);
  }
};
