// The row picker.

function localEdges(edges, strongest, isSigned) {
  return edges.map((edge) => ({
    ...edge,
    share: Math.abs(edge.value) / strongest,
    color: !isSigned ? "#39424f" : edge.value > 0 ? "var(--up)" : "var(--down)",
    dashed: isSigned && edge.value < 0,
    tooltip: `${pairName(edge)}: ${isSigned ? signed(edge.value) : number(edge.value, 2)}`,
  }));
}

function rowGraphs(own, method) {
  const both = [...own, ...method.overall];
  const strongest = largest(both.map((edge) => Math.abs(edge.value)));
  const whole = report.columns.length <= 24;
  const names = whole ? report.ring : namesIn(both);
  const graph = report.sections.find((section) => section.id === "graph").edges;
  const beneath = graph.map(({ source, target }) => ({ source, target, share: 0, color: "#dfe3e9", faint: true }));
  const figure = (title, edges, caption) =>
    html("figure", {}, html("h3", {}, title), ring(names, [...beneath, ...edges], title), html("figcaption", {}, caption));
  return [
    figure(
      `This row: ${method.quantity}`,
      localEdges(own, strongest, true),
      `Solid lines are positive and dashed ones negative. Pale lines are the dependence graph.`,
    ),
    figure(
      `All rows: ${method.quantity}`,
      localEdges(method.overall, strongest, false),
      `The mean size over ${number(method.rows)} rows, on the same scale.${whole ? "" : " Only the columns of these edges are drawn."}`,
    ),
  ];
}

function rowPairs(own) {
  const bars = own.map((edge) =>
    html(
      "li",
      { class: edge.value > 0 ? "up" : "down", style: `--share: ${100 * Math.abs(edge.value / own[0].value)}%` },
      html("span", { class: "name" }, pairName(edge)),
      html("span", { class: "number" }, signed(edge.value)),
    ),
  );
  return html("div", {}, html("h3", {}, "This row’s strongest pairs"), html("ol", { class: "ranking" }, bars.length ? bars : html("li", {}, "None.")));
}

function rowValues(row) {
  const shares = row.contributions;
  const order = report.columns.map((_, k) => k);
  if (shares) order.sort((a, b) => Math.abs(shares[b]) - Math.abs(shares[a]));
  const heading = html("tr", {}, html("th", {}, "Column"), html("th", {}, "Value"), shares ? html("th", { class: "number" }, "Shapley value") : null);
  const bar = (k) => ({ class: `number ${shares[k] > 0 ? "up" : "down"}`, style: `--share: ${100 * Math.abs(shares[k] / shares[order[0]]) || 0}%` });
  const cells = order.map((k) =>
    html(
      "tr",
      {},
      html("td", { class: "name" }, report.columns[k]),
      html("td", { class: "name" }, row.values[k]),
      shares ? html("td", bar(k), signed(shares[k])) : null,
    ),
  );
  const table = html("div", { class: "scroll cells", tabindex: 0 }, html("table", {}, html("thead", {}, heading), html("tbody", {}, cells)));
  const note = "A Shapley value is a column’s whole part in moving the output from the background’s average, with half of each of its pairs.";
  return html("div", {}, html("h3", {}, "This row’s values"), table, shares ? html("p", { class: "note" }, note) : null);
}

figures.rows = (holder, section) => {
  const menu = (id, labels) => html("select", { id, change: draw }, labels.map((label) => html("option", {}, label)));
  const rowMenu = menu("pick-row", section.rows.map((row) => (row.reason ? `${row.label} (${row.reason})` : row.label)));
  const methodMenu = menu("pick-method", section.methods.map((method) => `${method.name} (${method.quantity})`));
  const view = html("div", { class: "row-view" });

  function draw() {
    const row = section.rows[rowMenu.selectedIndex];
    const position = methodMenu.selectedIndex;
    const facts = row.facts.map(([name, value]) => html("span", {}, `${name} `, html("b", { class: "name" }, value)));
    const own = row.edges[position];
    const edges = own ? [...rowGraphs(own, section.methods[position]), rowPairs(own)] : [html("p", {}, "This row was not explained.")];
    view.replaceChildren(html("p", { class: "prediction" }, facts), html("div", { class: "halves" }, edges, rowValues(row)));
  }

  const methodChoice = section.methods.length ? html("label", {}, "Method ", methodMenu) : null;
  holder.append(html("div", { class: "controls" }, html("label", {}, "Row ", rowMenu), methodChoice), view);
  draw();
};
