// The pair table: sortable, searchable, and shown a page at a time.

const VERDICTS = ["both", "interacting", "dependent", "neither", "untested"];
const PAGE_ROWS = 15;
// What a reader may type between two names: punctuation, and perhaps a word such as "and".
const BETWEEN = /^[^\p{L}\p{N}]+((and|with|x|vs|by)[^\p{L}\p{N}]+)?$/u;

const foldCase = (text) => text.normalize("NFKC").toLowerCase();

// The words of a query, less any such as "and" between two others.
function searchWords(typed) {
  const pieces = typed.split(/[^\p{L}\p{N}_]+/u).filter(Boolean);
  return pieces.filter((word, k) => k === 0 || k === pieces.length - 1 || !BETWEEN.test(` ${word} `));
}

// The pairs that match a query, by the strictest rule that finds any: it is one name, as typed or in any
// case; it spells both, in either order; it is part of one; or each of its words is in the two.
function search(query) {
  const typed = foldCase(query).trim();
  const words = searchWords(typed);
  function spells(first, last) {
    const middle = typed.slice(first.length, typed.length - last.length);
    return typed.startsWith(first) && typed.endsWith(last) && BETWEEN.test(middle);
  }
  const namesBoth = (a, b) => spells(a, b) || spells(b, a);
  const isOne = (a, b) => a === typed || b === typed;
  const partOfOne = (a, b) => a.includes(typed) || b.includes(typed);
  // A word that is a column's name stands for that column alone.
  const names = new Set(report.columns.map(foldCase));
  const fits = (word, name) => (names.has(word) ? name === word : name.includes(word));
  const hasEveryWord = (a, b) => words.length && words.every((word) => fits(word, a) || fits(word, b));

  if (report.columns.includes(query.trim())) return pairs.filter((pair) => pairEnds(pair).includes(query.trim()));
  for (const matches of [isOne, namesBoth, partOfOne, hasEveryWord]) {
    const found = pairs.filter((pair) => matches(foldCase(pair.source), foldCase(pair.target)));
    if (found.length) return found;
  }
  return [];
}

const verdictTag = (verdict) => html("span", { class: `verdict ${verdict}` }, verdict);
const pairNotes = (pair) =>
  pair.note ? html("small", { class: "flag" }, pair.note.replaceAll("; ", "\n")) : null;

function dependenceCell(pair) {
  if (pair.dependence !== null) {
    const error = pair.dependence_stderr === null ? null : plusMinus(fixed(pair.dependence_stderr, 3));
    return [fixed(pair.dependence, 3), error];
  }
  if (pair.kept === null) return MISSING;
  return html("small", {}, pair.kept ? "edge kept" : "no edge");
}

// The table's columns, as for `shortTable`. Each sorts by its `rank`, or else by the pair's `key`.
// Those that the report has no figures for are left out.
function pairFields(section) {
  const hasModel = Boolean(report.unit);
  const measured = (key) => pairs.some((pair) => pair[key] !== null);
  const methodFields = section.methods.map(({ name, quantity }, k) => ({
    key: name,
    title: name,
    unit: quantity,
    style: `number method-score${k ? "" : " first-method"}`,
    cell: (pair) => number(pair[name], 2),
  }));
  return [
    {
      key: "pair",
      title: "Pair",
      rank: pairName,
      cell: (pair) => [html("span", { class: "pair" }, pairNames(pair)), " ", plotLink(pair) ?? countsLink(pair)],
    },
    hasModel && {
      key: "verdict",
      title: "Verdict",
      rank: (pair) => VERDICTS.indexOf(pair.verdict),
      cell: (pair) => [verdictTag(pair.verdict), pairNotes(pair)],
    },
    hasModel && {
      key: "interaction",
      title: "Interaction",
      unit: "of output spread",
      style: "number",
      cell: (pair) => [percent(pair.interaction), interactionError(pair)],
    },
    measured("backed") && { key: "backed", title: "Backed", unit: "by the data", cell: backing },
    {
      key: "dependence",
      title: "Dependence",
      unit: "nats per row",
      style: "number",
      cell: (pair) => [dependenceCell(pair), hasModel ? null : pairNotes(pair)],
    },
    measured("association") && {
      key: "association",
      title: "Association",
      unit: "0 to 1",
      style: "number",
      cell: (pair) => fixed(pair.association, 2),
    },
    measured("plain_association") && {
      key: "plain_association",
      title: "Association",
      unit: "plain",
      style: "number",
      cell: (pair) => fixed(pair.plain_association, 2),
    },
    measured("correlation") && {
      key: "correlation",
      title: "Correlation",
      unit: "plain",
      style: "number",
      rank: (pair) => (pair.correlation === null ? null : Math.abs(pair.correlation)),
      cell: (pair) => fixed(pair.correlation, 2),
    },
    ...methodFields,
  ].filter(Boolean);
}

// Sorts by a field, upward for a `sign` of 1 and downward for -1. What was not measured goes last.
function sortPairs(listed, field, sign) {
  const rank = field.rank ?? ((pair) => pair[field.key]);
  listed.sort((a, b) => {
    const [first, second] = [rank(a), rank(b)];
    if (first === null || second === null) return (first === null) - (second === null);
    if (typeof first === "string") return sign * first.localeCompare(second, "en", { numeric: true });
    return sign * (first - second);
  });
}

// The pairs that the search found, of the chosen verdict and with the given column (null for any), sorted.
// Paper gets them all.
function matchingPairs({ found, verdict, field, sign }, column) {
  let matching = paper.printing ? [...pairs] : [...found];
  if (verdict && !paper.printing) matching = matching.filter((pair) => pair.verdict === verdict);
  if (column !== null) matching = matching.filter((pair) => pairEnds(pair).includes(column));
  if (field) sortPairs(matching, field, sign);
  return matching;
}

// A click sorts by the field, figures downward and names upward. Another click turns the order round.
function sortingHeading(field, state, update) {
  function click() {
    const firstSign = field.unit ? -1 : 1;
    update({ field, sign: state.field === field ? -state.sign : firstSign });
  }
  const button = html("button", { click }, html("span", {}, field.title), unitOf(field));
  return html("th", { class: field.style, scope: "col" }, button);
}

// A button for each verdict that some pair has, after one for all of them.
function verdictFilters(update) {
  if (!report.unit) return [];
  const verdicts = [null, ...VERDICTS.filter((verdict) => report.verdicts[verdict])];
  return verdicts.map((verdict) => {
    const button = html(
      "button",
      { click: () => update({ verdict }) },
      verdict ? verdictTag(verdict) : "all",
    );
    return { verdict, button };
  });
}

function pairRow(pair, fields) {
  const cells = fields.map((field) =>
    html("td", { class: field.style, "data-key": field.key }, field.cell(pair)),
  );
  return html("tr", {}, cells);
}

figures.table = (holder, section) => {
  const state = { found: pairs, verdict: null, field: null, sign: 1, shown: PAGE_ROWS };
  const fields = pairFields(section);
  const headings = fields.map((field) => sortingHeading(field, state, update));
  const filters = verdictFilters(update);
  const box = html("input", {
    type: "search",
    placeholder: "A column, or two",
    "aria-label": "Search pairs",
    input: () => update({ found: search(box.value) }),
  });
  const body = html("tbody");
  const status = html("span", { class: "status", "aria-live": "polite" });
  const more = html("button", { click: showMore }, "Show more");
  const selectedColumn = () => (box.value.trim() || paper.printing ? null : selection.name); // a search overrules it

  function showMore() {
    update({ shown: state.shown * 4 });
    if (more.hidden) download.focus({ preventScroll: true });
  }

  function update(changes) {
    Object.assign(state, { shown: PAGE_ROWS }, changes);
    draw();
    markSelection();
  }
  function markControls() {
    for (const { verdict, button } of filters) button.setAttribute("aria-pressed", verdict === state.verdict);
    const order = state.sign > 0 ? "ascending" : "descending";
    headings.forEach((heading, k) =>
      heading.setAttribute("aria-sort", fields[k] === state.field ? order : "none"),
    );
  }
  function draw() {
    const column = selectedColumn();
    const matching = matchingPairs(state, column);
    const visible = printsEverything() ? matching : matching.slice(0, state.shown);
    body.replaceChildren(...visible.map((pair) => pairRow(pair, fields)));
    const withColumn = column === null ? "" : ` with ${column}`;
    status.textContent = `Showing ${whole(visible.length)} of ${whole(matching.length)} pairs${withColumn}`;
    more.hidden = visible.length === matching.length;
    markControls();
  }

  for (const link of document.querySelectorAll("[data-verdict]")) {
    link.addEventListener("click", () => update({ verdict: link.dataset.verdict }));
  }
  const table = html("table", { class: "pair-table" }, html("thead", {}, html("tr", {}, headings)), body);
  const cellsOf = (pair) => report.pairs.columns.map((key) => pair[key]);
  const download = downloadButton("pairs", () => [
    report.pairs.columns,
    ...matchingPairs(state, selectedColumn()).map(cellsOf),
  ]);
  holder.append(
    html(
      "div",
      { class: "controls" },
      box,
      filters.map(({ button }) => button),
    ),
    html("div", { class: "scroll" }, table),
    html("div", { class: "controls" }, status, more, download),
  );
  keepDrawn(draw);
};
