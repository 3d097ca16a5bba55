// The pair table: sortable, searchable, and shown a page at a time.

const VERDICTS = ["both", "interacting", "dependent", "neither", "untested"];

figures.table = (holder, section) => {
  const page = 15;
  const state = { words: [], verdict: null, column: null, sign: 1, shown: page };
  const error = (text) => html("small", { class: "error" }, `± ${text}`);
  const columns = [
    { key: "source", title: "Column", style: "name", cell: (pair) => pair.source },
    { key: "target", title: "With", style: "name", cell: (pair) => pair.target },
    {
      key: "verdict",
      title: "Verdict",
      rank: (pair) => VERDICTS.indexOf(pair.verdict),
      cell: (pair) => [
        html("span", { class: `verdict ${pair.verdict}` }, pair.verdict),
        pair.note ? html("small", { class: "flag" }, pair.note.replaceAll("; ", "\n")) : null,
      ],
    },
    {
      key: "dependence",
      title: "Dependence",
      unit: "nats per row",
      style: "number",
      cell: (pair) => {
        if (pair.dependence === null) return pair.kept === null ? "–" : html("small", {}, pair.kept ? "edge kept" : "no edge");
        return [fixed(pair.dependence), pair.dependence_stderr === null ? null : error(fixed(pair.dependence_stderr))];
      },
    },
    {
      key: "interaction",
      title: "Interaction",
      unit: "of output spread",
      style: "number",
      cell: (pair) => [percent(pair.interaction), pair.interaction_stderr >= 0.0005 ? error(percent(pair.interaction_stderr)) : null],
    },
    ...section.methods.map(({ name, quantity }, k) => ({
      key: name,
      title: name,
      unit: quantity,
      style: `number method-score${k ? "" : " first-method"}`,
      cell: (pair) => number(pair[name], 2),
    })),
  ];

  const update = (changes) => {
    Object.assign(state, { shown: page }, changes);
    draw();
  };
  const headings = columns.map((column) => {
    const first = column.unit ? -1 : 1;
    const click = () => update({ column, sign: state.column === column ? -state.sign : first });
    const button = html("button", { click }, html("span", {}, column.title), column.unit ? html("small", {}, column.unit) : null);
    return html("th", { class: column.style, scope: "col" }, button);
  });
  const filters = [null, ...VERDICTS.filter((verdict) => report.verdicts[verdict])].map((verdict) => {
    const label = verdict ? html("span", { class: `verdict ${verdict}` }, verdict) : "all";
    return { verdict, button: html("button", { click: () => update({ verdict }) }, label) };
  });
  const search = html("input", {
    type: "search",
    placeholder: "Search columns",
    "aria-label": "Search columns",
    input: () => update({ words: search.value.toLowerCase().split(/\s+/).filter(Boolean) }),
  });
  const body = html("tbody");
  const status = html("span", { class: "status", "aria-live": "polite" });
  const more = html("button", { click: () => update({ shown: state.shown * 4 }) }, "Show more");

  function compare(a, b) {
    const rank = state.column.rank ?? ((pair) => pair[state.column.key]);
    const [first, second] = [rank(a), rank(b)];
    // What was not measured goes last in either direction.
    if (first === null || second === null) return (first === null) - (second === null);
    return state.sign * (typeof first === "string" ? first.localeCompare(second, "en", { numeric: true }) : first - second);
  }

  function draw() {
    const matching = pairs.filter((pair) => {
      const names = `${pair.source}\n${pair.target}`.toLowerCase();
      return (!state.verdict || pair.verdict === state.verdict) && state.words.every((word) => names.includes(word));
    });
    if (state.column) matching.sort(compare);
    const visible = matching.slice(0, state.shown);
    body.replaceChildren(...visible.map((pair) => html("tr", {}, columns.map((column) => html("td", { class: column.style }, column.cell(pair))))));
    status.textContent = `Showing ${number(visible.length)} of ${number(matching.length)} pairs`;
    more.hidden = visible.length === matching.length;
    filters.forEach(({ verdict, button }) => button.setAttribute("aria-pressed", verdict === state.verdict));
    headings.forEach((heading, k) =>
      heading.setAttribute("aria-sort", columns[k] !== state.column ? "none" : state.sign > 0 ? "ascending" : "descending"),
    );
  }

  for (const link of document.querySelectorAll("[data-verdict]")) {
    link.addEventListener("click", () => update({ verdict: link.dataset.verdict }));
  }
  holder.append(
    html("div", { class: "controls" }, search, filters.map(({ button }) => button)),
    html("div", { class: "scroll" }, html("table", { class: "pair-table" }, html("thead", {}, html("tr", {}, headings)), body)),
    html("div", { class: "controls" }, status, more),
  );
  draw();
};
