// The pair table: sortable, searchable, and shown a page at a time.

const VERDICTS = ["both", "interacting", "dependent", "neither", "untested"];
const BETWEEN = /^[^\p{L}\p{N}]+((and|with|x|vs|by)[^\p{L}\p{N}]+)?$/u;

// Two whole names, in either order and with anything between them, find just that pair. Otherwise
// every word must be somewhere in the two names.
function search(query) {
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  const typed = fold(query).trim();
  const folded = pairs.map((pair) => [pair, fold(pair.source), fold(pair.target)]);
  const spells = (first, last) => typed.startsWith(first) && typed.endsWith(last) && BETWEEN.test(typed.slice(first.length, typed.length - last.length));
  const pieces = typed.split(/[^\p{L}\p{N}_]+/u).filter(Boolean);
  const words = pieces.filter((word, k) => !(k && k < pieces.length - 1 && BETWEEN.test(` ${word} `)));
  const tests = [
    (a, b) => typed !== a && typed !== b && (spells(a, b) || spells(b, a)),
    (a, b) => a.includes(typed) || b.includes(typed),
    (a, b) => words.length && words.every((word) => a.includes(word) || b.includes(word)),
  ];
  const found = tests.map((test) => folded.filter(([, a, b]) => test(a, b))).find((some) => some.length) ?? [];
  return found.map(([pair]) => pair);
}

function pairFields(section) {
  const error = (text) => html("small", { class: "error" }, `± ${text}`);
  const measured = (key) => pairs.some((pair) => pair[key] !== null);
  const flags = (pair) => (pair.note ? html("small", { class: "flag" }, pair.note.replaceAll("; ", "\n")) : null);
  const dependence = (pair) => {
    if (pair.dependence === null) return pair.kept === null ? "–" : html("small", {}, pair.kept ? "edge kept" : "no edge");
    return [fixed(pair.dependence, 3), pair.dependence_stderr === null ? null : error(fixed(pair.dependence_stderr, 3))];
  };
  return [
    { key: "pair", title: "Pair", rank: pairName, cell: (pair) => [html("span", { class: "pair" }, pairNames(pair)), " ", plotLink(pair)] },
    report.unit && {
      key: "verdict",
      title: "Verdict",
      rank: (pair) => VERDICTS.indexOf(pair.verdict),
      cell: (pair) => [html("span", { class: `verdict ${pair.verdict}` }, pair.verdict), flags(pair)],
    },
    report.unit && {
      key: "interaction",
      title: "Interaction",
      unit: "of output spread",
      style: "number",
      cell: (pair) => [percent(pair.interaction), pair.interaction_stderr >= 0.0005 ? error(percent(pair.interaction_stderr)) : null],
    },
    measured("backed") && { key: "backed", title: "Backed", unit: "by held-out rows", cell: backing },
    { key: "dependence", title: "Dependence", unit: "nats per row", style: "number", cell: (pair) => [dependence(pair), report.unit ? null : flags(pair)] },
    measured("association") && { key: "association", title: "Association", unit: "0 to 1", style: "number", cell: (pair) => fixed(pair.association, 2) },
    measured("correlation") && {
      key: "correlation",
      title: "Correlation",
      unit: "plain",
      style: "number",
      rank: (pair) => (pair.correlation === null ? null : Math.abs(pair.correlation)),
      cell: (pair) => fixed(pair.correlation, 2),
    },
    ...section.methods.map(({ name, quantity }, k) => ({
      key: name,
      title: name,
      unit: quantity,
      style: `number method-score${k ? "" : " first-method"}`,
      cell: (pair) => number(pair[name], 2),
    })),
  ].filter(Boolean);
}

figures.table = (holder, section) => {
  const page = 15;
  const state = { found: pairs, verdict: null, field: null, sign: 1, shown: page };
  const fields = pairFields(section);
  const update = (changes) => {
    Object.assign(state, { shown: page }, changes);
    draw();
    markSelection();
  };
  const headings = fields.map((field) => {
    const first = field.unit ? -1 : 1;
    const click = () => update({ field, sign: state.field === field ? -state.sign : first });
    const button = html("button", { click }, html("span", {}, field.title), field.unit ? html("small", {}, field.unit) : null);
    return html("th", { class: field.style, scope: "col" }, button);
  });
  const filters = (report.unit ? [null, ...VERDICTS.filter((verdict) => report.verdicts[verdict])] : []).map((verdict) => {
    const label = verdict ? html("span", { class: `verdict ${verdict}` }, verdict) : "all";
    return { verdict, button: html("button", { click: () => update({ verdict }) }, label) };
  });
  const box = html("input", { type: "search", placeholder: "A column, or two", "aria-label": "Search pairs", input: () => update({ found: search(box.value) }) });
  const body = html("tbody");
  const status = html("span", { class: "status", "aria-live": "polite" });
  const more = html("button", { click: () => update({ shown: state.shown * 4 }) }, "Show more");

  function compare(a, b) {
    const rank = state.field.rank ?? ((pair) => pair[state.field.key]);
    const [first, second] = [rank(a), rank(b)];
    // What was not measured goes last in either direction.
    if (first === null || second === null) return (first === null) - (second === null);
    return state.sign * (typeof first === "string" ? first.localeCompare(second, "en", { numeric: true }) : first - second);
  }

  function draw() {
    const held = box.value.trim() || paper.printing ? null : selection.name;
    const wanted = (pair) => (!state.verdict || pair.verdict === state.verdict) && [null, pair.source, pair.target].includes(held);
    const matching = paper.printing ? [...pairs] : state.found.filter(wanted);
    if (state.field) matching.sort(compare);
    const visible = paper.printing ? matching : matching.slice(0, state.shown);
    const focused = body.contains(document.activeElement) && subjects.get(document.activeElement)?.[0];
    body.replaceChildren(...visible.map((pair) => html("tr", {}, fields.map((field) => html("td", { class: field.style, "data-key": field.key }, field.cell(pair))))));
    [...body.querySelectorAll(".column")].find((node) => node.textContent === focused)?.focus({ preventScroll: true });
    status.textContent = `Showing ${whole(visible.length)} of ${whole(matching.length)} pairs${held === null ? "" : ` with ${held}`}`;
    more.hidden = visible.length === matching.length;
    filters.forEach(({ verdict, button }) => button.setAttribute("aria-pressed", verdict === state.verdict));
    headings.forEach((heading, k) =>
      heading.setAttribute("aria-sort", fields[k] !== state.field ? "none" : state.sign > 0 ? "ascending" : "descending"),
    );
  }

  for (const link of document.querySelectorAll("[data-verdict]")) {
    link.addEventListener("click", () => update({ verdict: link.dataset.verdict }));
  }
  holder.append(
    html("div", { class: "controls" }, box, filters.map(({ button }) => button)),
    html("div", { class: "scroll" }, html("table", { class: "pair-table" }, html("thead", {}, html("tr", {}, headings)), body)),
    html("div", { class: "controls" }, status, more, downloadButton("pairs", () => [report.pairs.columns, ...report.pairs.data])),
  );
  paper.redraws.push(draw);
  selection.redraws.push(draw);
  draw();
};
