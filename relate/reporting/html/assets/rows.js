// Why this row: its waterfall, and its pairs beside those of all the rows.

// Another section may add to a picked row: a function from (row, its place among the rows) to a node or null.
const rowExtras = [];
// `pick(place)` shows one row, and is set once the section is drawn.
const picker = { pick: null };
// A waterfall opens on this many steps, and one more for the sum of the others.
const FIRST_STEPS = 10;

// A row's contributions, the largest first.
function stepsOf(row) {
  const steps = report.columns.map((column, k) => ({
    column,
    value: row.values[k],
    size: row.contributions[k],
  }));
  return steps.sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
}

// Gives each step the totals that it goes `from` and `to`, and its `printed` size. That is the difference
// of two rounded totals, so that the printed figures add up too. `ends` are the first and last total.
function runningTotals(row, steps) {
  const totals = [row.base];
  for (const step of steps) totals.push(totals.at(-1) + step.size);

  // The largest step gets three significant digits.
  const magnitude = Math.floor(Math.log10(Math.abs(steps[0].size) || Math.abs(row.base) || 1));
  const decimals = Math.min(20, Math.max(0, 2 - magnitude));
  const rounded = [...totals.slice(0, -1), row.output].map((total) => Number(total.toFixed(decimals)));

  const placed = steps.map((step, k) => {
    const change = rounded[k + 1] - rounded[k];
    const printed = (change > 0 ? "+" : "") + fixed(change, decimals);
    return { ...step, from: totals[k], to: totals[k + 1], printed };
  });
  return { steps: placed, ends: [fixed(rounded[0], decimals), fixed(rounded.at(-1), decimals)] };
}

// The largest steps and the selected column's, and then one step, with a label, for all the others.
function firstSteps(steps) {
  if (steps.length <= FIRST_STEPS + 1) return steps;
  const shown = steps.filter((step, k) => k < FIRST_STEPS || step.column === selection.name);
  const others = steps.filter((step) => !shown.includes(step));
  const label = `${whole(others.length)} other columns`;
  const size = others.reduce((sum, step) => sum + step.size, 0);
  return [...shown, { label, size, columns: others.map((step) => step.column) }];
}

// The cells that every line of a waterfall ends with: its marks, its figure, and the chance so far.
const waterfallCells = (marks, printed, total) => [
  html("td", { class: "track" }, html("div", {}, marks)),
  html("td", { class: "number figure" }, printed),
  report.unit.chance ? html("td", { class: "number so-far" }, chance(total)) : null,
];

// `x` takes a total to its position on the track, in percent.
function totalLine(label, total, printed, x) {
  const mark = html("b", { style: `left: ${x(total)}%` });
  return html(
    "tr",
    { class: "total" },
    html("th", { scope: "row" }, label),
    waterfallCells(mark, printed, total),
  );
}

function stepLine(step, x) {
  const [from, to] = [x(step.from), x(step.to)];
  const marks = [
    html("u", { style: `left: ${from}%` }), // the joint with the line above
    html("i", { style: `left: ${Math.min(from, to)}%; width: ${Math.abs(to - from)}%` }), // the bar
    html("s", { style: `left: ${to}%` }), // the joint with the line below
  ];
  const name = step.label ?? [
    columnName(step.column),
    html("span", { class: "name value" }, ` = ${step.value}`),
  ];
  const cells = [html("td", {}, name), waterfallCells(marks, step.printed, step.to)];
  const line = html("tr", { class: step.size > 0 ? "up" : "down" }, cells);
  return about(line, ...(step.columns ?? [step.column]));
}

// From the average output to the row's own, a column at a time.
function waterfall(row, allSteps) {
  const { steps, ends } = runningTotals(row, allSteps ? stepsOf(row) : firstSteps(stepsOf(row)));
  const x = scale(...extent([row.base, row.output, ...steps.map((step) => step.to)]), 1, 99);
  const lines = [
    totalLine("Average", row.base, ends[0], x),
    ...steps.map((step) => stepLine(step, x)),
    totalLine("This row", row.output, ends[1], x),
  ];
  const numberHeading = (title, unit) =>
    html("th", { class: "number", scope: "col" }, title, html("small", {}, unit));
  const headings = [
    html("th", { scope: "col" }, "Column and its value"),
    html("th", { "aria-label": "Running total" }),
    numberHeading("Step", report.unit.short),
    report.unit.chance ? numberHeading(report.unit.chance_word.replace(/^./, (first) => first.toUpperCase()), "so far") : null,
  ];
  return html(
    "table",
    { class: "waterfall" },
    html("thead", {}, html("tr", {}, headings)),
    html("tbody", {}, lines),
  );
}

// Without contributions there are only the row's values to show.
function rowValues(row) {
  const line = (column, k) =>
    html("tr", {}, html("td", {}, columnName(column)), html("td", { class: "name" }, row.values[k]));
  return html("table", { class: "cells" }, report.columns.map(line));
}

function rowFacts(row) {
  const fact = ([name, value]) => html("span", {}, `${name} `, html("b", { class: "name" }, value));
  return html("p", { class: "prediction" }, row.facts.map(fact));
}

// How an edge's value is shown: with its direction, or where it has none, by its size alone.
function edgeLook(value, isSigned) {
  if (!isSigned) return { tone: "edge-use", figure: number(value) };
  return { tone: value > 0 ? "up" : "down", figure: signed(value) };
}

// The list of a row's strongest pairs.
function rowPairs(edges, bars, method) {
  if (!edges) return [html("p", { class: "note" }, "No pairs were measured for this row.")];
  const lines = edges.map((edge, k) => {
    const { tone, figure } = edgeLook(edge.value, method.signed);
    const style = `--share: ${100 * bars[k]}%`;
    const names = html("span", { class: "name" }, pairNames(edge), " ", plotLink(edge));
    const line = html("li", { class: tone, style }, names, html("span", { class: "number" }, figure));
    return about(line, ...pairEnds(edge));
  });
  const list = html("ol", { class: "ranking" }, lines.length ? lines : html("li", {}, "None of the measured pairs."));
  if (method.uniform) {
    const start = `The bars start at ${tickLabel(method.uniform)}, which is uniform.`;
    return [list, html("p", { class: "note" }, start)];
  }
  if (!method.inside_steps) return [list];
  const note = "These are already in the steps: half of each goes to each of its two columns.";
  return [list, html("p", { class: "note" }, note)];
}

// A row's steps, as the lines of a CSV file.
const rowTable = (row) => [
  ["column", "value", "contribution"],
  ["base", null, row.base],
  ...stepsOf(row).map(({ column, value, size }) => [column, value, size]),
];

const rowLabel = (row) => (row.reason ? `${row.label} (${row.reason})` : row.label);
const methodLabel = (method) => `${method.name} (${method.quantity})`;

// A box that picks the row with the typed label, or else the first whose label has those letters.
function rowFinder(menu, { rows, row_count: count }) {
  const labels = rows.map((row) => foldCase(row.label.replace(/^Row /, "")));
  const status = html("span", { class: "note", "aria-live": "polite" });
  function input() {
    const typed = foldCase(box.value).trim();
    const exact = labels.findIndex((label) => [label, `row ${label}`].includes(typed));
    const isNumber = /^\d+$/.test(typed); // row 12 is not a part of row 312
    const found = exact >= 0 || isNumber ? exact : labels.findIndex((label) => label.includes(typed));
    if (typed && found >= 0) choose(menu, found);
    const absent =
      `This file holds ${whole(rows.length)} of the ${whole(count)} rows, and none with that label. In Python, ` +
      'report.plot("row", label) draws any, and rows=[label] adds one to the page.';
    status.textContent = typed && found < 0 ? absent : "";
  }
  const box = html("input", { id: "find-row", placeholder: "Find by label", "aria-label": "Find a row by its label", input });
  return html("span", { class: "on-screen" }, " ", box, status);
}

figures.rows = (holder, section) => {
  const rowMenu = choiceMenu("pick-row", section.rows.map(rowLabel), redraw, section.first_row);
  const methodMenu = choiceMenu("pick-method", section.methods.map(methodLabel), redraw);
  const pickedRow = () => section.rows[rowMenu.selectedIndex];
  let allSteps = false;
  const more = html("button", { click: toggleSteps });
  more.hidden = report.columns.length <= FIRST_STEPS + 1;
  const controls = html(
    "p",
    { class: "controls" },
    more,
    downloadButton("row", () => rowTable(pickedRow())),
  );

  const [facts, steps, strongest, extras] = Array.from({ length: 4 }, () => html("div"));
  const graphs = html("div", { class: "detail" });
  const methodChoice = section.methods.length > 1 ? labelledMenu("Measured by ", methodMenu) : null;
  const leftHalf = html("div", {}, steps, controls);
  const rightHalf = html("div", {}, html("h4", {}, "This row’s strongest pairs"), methodChoice, strongest);
  const halves = html("div", { class: "halves wide-left" }, leftHalf, rightHalf);
  holder.append(labelledMenu("Show ", rowMenu, rowFinder(rowMenu, section)), facts, halves, extras, graphs);

  function draw() {
    const row = pickedRow();
    const measuredBy = methodMenu.selectedIndex;
    const inFull = paper.printing ? paper.everything : allSteps;
    facts.replaceChildren(rowFacts(row));
    steps.replaceChildren(row.contributions ? waterfall(row, inFull) : rowValues(row));
    strongest.replaceChildren(...rowPairs(row.edges[measuredBy], row.bars[measuredBy], section.methods[measuredBy]));
    extras.replaceChildren(...rowExtras.map((extra) => extra(row, rowMenu.selectedIndex)).filter(Boolean));
    // A model with a graph of its own has a section for these.
    const rings = sectionOf("global-local") ? [] : graphBesideRow(row);
    graphs.replaceChildren(...(rings.length ? [html("h3", {}, "This row’s pairs beside the graph"), ...rings] : []));
    more.textContent = allSteps
      ? `Show only ${FIRST_STEPS}`
      : `Show all ${whole(report.columns.length)} columns`;
    controls.hidden = !row.contributions;
  }
  function redraw() {
    draw();
    markSelection();
  }
  function toggleSteps() {
    allSteps = !allSteps;
    redraw();
  }
  picker.pick = (place) => {
    choose(rowMenu, place);
    holder.scrollIntoView();
    rowMenu.focus({ preventScroll: true });
  };
  keepDrawn(draw);
};

// Paper has no menu, so in a print of everything every other row's steps follow.
figures.everyRow = (holder, section) =>
  paper.redraws.push(() => {
    const shown = document.getElementById("pick-row").selectedIndex;
    const others = printsEverything() ? section.rows.filter((row, k) => k !== shown && row.contributions) : [];
    const title = (row) =>
      html("h4", { class: "name" }, row.label, " ", html("span", { class: "aside" }, row.reason));
    holder.replaceChildren(
      ...others.map((row) => html("figure", {}, title(row), rowFacts(row), waterfall(row, false))),
    );
  });

figures.reach = (holder, section) => {
  const fields = [
    { title: "Pair", cell: (edge) => [pairNames(edge), " ", plotLink(edge)] },
    { title: "Mean size", unit: section.basis, style: "number", cell: (edge) => number(edge.score, 2) },
    { title: "Reach", unit: "of the rows", style: "number", cell: (edge) => percent(edge.reach) },
    { title: "Matters for", cell: (edge) => edge.matters_for },
  ];
  holder.append(...shortTable(section.reach, fields, { columnsOf: pairEnds }));
};

figures.departures = (holder, section) => {
  const fields = [
    {
      title: "Row",
      cell: (row) => html("button", { class: "link name", click: () => picker.pick(row.place) }, row.row),
    },
    { title: "Departure", unit: section.basis, style: "number", cell: (row) => fixed(row.departure, 2) },
    { title: "Most unusual pair", cell: pairNames },
  ];
  holder.append(...shortTable(section.departures, fields, { columnsOf: pairEnds }));
};
