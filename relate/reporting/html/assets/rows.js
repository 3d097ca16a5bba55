// Why this row: its waterfall, and its pairs beside those of all the rows.

// Another section may add to a picked row: a function from (row, its place among the rows) to a node or null.
const rowExtras = [];
const picker = { pick: null };
const FIRST_STEPS = 10;

const stepsOf = (row) =>
  report.columns.map((column, k) => ({ column, value: row.values[k], size: row.contributions[k] })).sort((a, b) => Math.abs(b.size) - Math.abs(a.size));

// Each step is printed as the difference of two rounded totals, so that the printed figures add up too.
function runningTotals(row, steps) {
  const totals = steps.reduce((sums, step) => [...sums, sums.at(-1) + step.size], [row.base]);
  const places = Math.min(20, Math.max(0, 2 - Math.floor(Math.log10(Math.abs(steps[0].size) || Math.abs(row.base) || 1))));
  const rounded = [...totals.slice(0, -1), row.output].map((total) => Number(total.toFixed(places)));
  const printed = (k) => (rounded[k + 1] > rounded[k] ? "+" : "") + fixed(rounded[k + 1] - rounded[k], places);
  return {
    steps: steps.map((step, k) => ({ ...step, from: totals[k], to: totals[k + 1], printed: printed(k) })),
    ends: [rounded[0], rounded.at(-1)].map((total) => fixed(total, places)),
  };
}

function waterfall(row, allSteps) {
  const every = stepsOf(row);
  const shown = every.filter((step, k) => allSteps || every.length <= FIRST_STEPS + 1 || k < FIRST_STEPS || step.column === selection.name);
  const rest = every.filter((step) => !shown.includes(step));
  if (rest.length) shown.push({ label: `${whole(rest.length)} other columns`, size: rest.reduce((sum, step) => sum + step.size, 0) });
  const { steps, ends } = runningTotals(row, shown);
  const x = scale(...extent([row.base, row.output, ...steps.map((step) => step.to)]), 1, 99);

  const soFar = (total) => (report.unit.chance ? html("td", { class: "number so-far" }, chance(total)) : null);
  const track = (...marks) => html("td", { class: "track" }, html("div", {}, marks));
  const end = (label, total, printed) =>
    html("tr", { class: "total" }, html("th", { scope: "row" }, label), track(html("b", { style: `left: ${x(total)}%` })), html("td", { class: "number figure" }, printed), soFar(total));
  const lines = steps.map((step) => {
    const [from, to] = [x(step.from), x(step.to)];
    const line = html(
      "tr",
      { class: step.size > 0 ? "up" : "down" },
      html("td", {}, step.label ?? [columnName(step.column), html("span", { class: "name value" }, ` = ${step.value}`)]),
      track(html("u", { style: `left: ${from}%` }), html("i", { style: `left: ${Math.min(from, to)}%; width: ${Math.abs(to - from)}%` }), html("s", { style: `left: ${to}%` })),
      html("td", { class: "number figure" }, step.printed),
      soFar(step.to),
    );
    return step.label ? about(line, ...rest.map(({ column }) => column)) : about(line, step.column);
  });
  const heading = html(
    "tr",
    {},
    html("th", { scope: "col" }, "Column and its value"),
    html("th", { "aria-label": "Running total" }),
    html("th", { class: "number", scope: "col" }, "Step", html("small", {}, report.unit.short)),
    report.unit.chance ? html("th", { class: "number", scope: "col" }, "Chance", html("small", {}, "so far")) : null,
  );
  const body = html("tbody", {}, end("Average", row.base, ends[0]), lines, end("This row", row.output, ends[1]));
  return html("table", { class: "waterfall" }, html("thead", {}, heading), body);
}

// Without contributions there are only the row's values to show.
const rowValues = (row) =>
  html("table", { class: "cells" }, report.columns.map((column, k) => html("tr", {}, html("td", {}, columnName(column)), html("td", { class: "name" }, row.values[k]))));

const rowFacts = (row) => html("p", { class: "prediction" }, row.facts.map(([name, value]) => html("span", {}, `${name} `, html("b", { class: "name" }, value))));

function rowPairs(own, method) {
  const tone = (edge) => (!method.signed ? "edge-use" : edge.value > 0 ? "up" : "down");
  const line = (edge) =>
    html(
      "li",
      { class: tone(edge), style: `--share: ${100 * Math.abs(edge.value / own[0].value)}%` },
      html("span", { class: "name" }, pairNames(edge), " ", plotLink(edge)),
      html("span", { class: "number" }, method.signed ? signed(edge.value) : number(edge.value, 2)),
    );
  const lines = own.map((edge) => about(line(edge), edge.source, edge.target));
  const note = method.inside_steps ? html("p", { class: "note" }, "These are already in the steps: half of each goes to each of its two columns.") : null;
  return [html("ol", { class: "ranking" }, lines.length ? lines : html("li", {}, "None.")), note];
}

function rowGraphs(own, method) {
  const strongest = largest([...own, ...method.overall].map((edge) => Math.abs(edge.value)));
  const styled = (edges, isSigned) =>
    edges.map((edge) => ({
      ...edge,
      share: Math.abs(edge.value) / strongest,
      color: !isSigned ? "#39424f" : edge.value > 0 ? "var(--up)" : "var(--down)",
      dashed: isSigned && edge.value < 0,
      tooltip: `${pairName(edge)}: ${isSigned ? signed(edge.value) : number(edge.value, 2)}`,
    }));
  const names = namesIn([...own, ...method.overall]);
  const beneath = sectionOf("graph").edges.map(({ source, target }) => ({ source, target, share: 0, color: "#e4e7ec", faint: true }));
  const figure = (title, edges, caption) => html("figure", {}, html("h4", {}, title), ring(names, [...beneath, ...edges], title), html("figcaption", {}, caption));
  const signs = method.signed ? "Solid lines raise the prediction and dashed ones lower it." : "A wider line is a larger value, which has no sign.";
  return [
    figure(`This row: ${method.quantity}`, styled(own, method.signed), `${signs} Pale lines are the dependence graph.`),
    figure(`All rows: ${method.quantity}`, styled(method.overall, false), `The mean size over ${whole(method.rows)} rows, on the same scale.`),
  ];
}

figures.rows = (holder, section) => {
  const redraw = () => (draw(), markSelection());
  const menu = (id, labels) => html("select", { id, change: redraw }, labels.map((label) => html("option", {}, label)));
  const rowMenu = menu("pick-row", section.rows.map((row) => (row.reason ? `${row.label} (${row.reason})` : row.label)));
  const methodMenu = menu("pick-method", section.methods.map((method) => `${method.name} (${method.quantity})`));
  const [facts, steps, strongest, extras, graphs] = ["", "", "", "", "halves"].map((style) => html("div", { class: style }));
  const current = () => section.rows[rowMenu.selectedIndex];
  let allSteps = false;
  const more = html("button", { click: () => ((allSteps = !allSteps), redraw()) });
  more.hidden = report.columns.length <= FIRST_STEPS + 1;
  const file = downloadButton("row", () => [
    ["column", "value", "contribution"],
    ["base", null, current().base],
    ...stepsOf(current()).map(({ column, value, size }) => [column, value, size]),
  ]);

  function draw() {
    const [row, method] = [current(), section.methods[methodMenu.selectedIndex]];
    const own = row.edges[methodMenu.selectedIndex];
    const focused = [facts, steps, strongest, graphs].find((part) => part.contains(document.activeElement));
    const name = subjects.get(document.activeElement)?.[0];
    facts.replaceChildren(rowFacts(row));
    steps.replaceChildren(row.contributions ? waterfall(row, allSteps || paper.printing) : rowValues(row));
    more.textContent = allSteps ? `Show only ${FIRST_STEPS}` : `Show all ${whole(report.columns.length)} columns`;
    more.parentElement.hidden = !row.contributions;
    strongest.replaceChildren(...(own ? rowPairs(own, method).filter(Boolean) : [html("p", { class: "note" }, "No pairs were measured for this row.")]));
    extras.replaceChildren(...rowExtras.map((extra) => extra(row, rowMenu.selectedIndex)).filter(Boolean));
    graphs.replaceChildren(...(own ? rowGraphs(own, method) : []));
    [...(focused?.querySelectorAll("[role=button]") ?? [])].find((node) => subjects.get(node)[0] === name)?.focus({ preventScroll: true });
  }

  picker.pick = (place) => {
    rowMenu.selectedIndex = place;
    redraw();
    holder.scrollIntoView();
    rowMenu.focus({ preventScroll: true });
  };
  const methodChoice = section.methods.length > 1 ? html("p", { class: "choice" }, html("label", {}, "Measured by ", methodMenu)) : null;
  holder.append(
    html("p", { class: "choice" }, html("label", {}, "Row ", rowMenu)),
    facts,
    html(
      "div",
      { class: "halves wide-left" },
      html("div", {}, steps, html("p", { class: "controls" }, more, file)),
      html("div", {}, html("h4", {}, "This row’s strongest pairs"), methodChoice, strongest),
    ),
    extras,
    graphs,
  );
  paper.redraws.push(draw);
  selection.redraws.push(draw);
  draw();
};

// Paper has no menu, so there every other row's steps follow.
figures.everyRow = (holder, section) =>
  paper.redraws.push(() => {
    const shown = document.getElementById("pick-row").selectedIndex;
    const others = paper.printing ? section.rows.filter((row, k) => k !== shown && row.contributions) : [];
    const title = (row) => html("h4", { class: "name" }, row.label, " ", html("span", { class: "aside" }, row.reason));
    holder.replaceChildren(...others.map((row) => html("figure", {}, title(row), rowFacts(row), waterfall(row, false))));
  });

figures.reach = (holder, section) => {
  const fields = [
    { title: "Pair", cell: (edge) => [pairNames(edge), " ", plotLink(edge)] },
    { title: "Mean size", unit: section.basis, style: "number", cell: (edge) => number(edge.score, 2) },
    { title: "Reach", unit: "of the rows", style: "number", cell: (edge) => percent(edge.reach) },
    { title: "Matters for", cell: (edge) => edge.matters_for },
  ];
  holder.append(...shortTable(section.reach, fields, { columnsOf: (edge) => [edge.source, edge.target] }));
};

figures.departures = (holder, section) => {
  const fields = [
    { title: "Row", cell: (row) => html("button", { class: "link name", click: () => picker.pick(row.place) }, row.row) },
    { title: "Departure", unit: section.basis, style: "number", cell: (row) => fixed(row.departure, 2) },
    { title: "Most unusual pair", cell: pairNames },
  ];
  holder.append(...shortTable(section.departures, fields, { columnsOf: (row) => [row.source, row.target] }));
};
