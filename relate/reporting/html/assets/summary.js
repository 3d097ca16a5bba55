// The small figures of the first screen.

// About how many lines each of them has.
const GLANCE = 4;

// Each line has names, the columns that it is about, a share for its bar, a figure, and may have a tone.
function glance(holder, caption, lines) {
  if (!lines.length) return;
  const rows = lines.map((line) => {
    const names = html("td", {}, line.names);
    const length = html("td", { class: "length" }, bar(line.share, line.tone));
    const figure = html("td", { class: "number" }, line.figure);
    return about(html("tr", {}, names, length, figure), ...line.columns);
  });
  holder.append(html("table", {}, html("caption", {}, caption), rows));
}
const columnLine = (column, share, figure) => ({
  names: columnName(column),
  columns: [column],
  share,
  figure,
});
const pairLine = (pair, share, figure, tone) => ({
  names: pairNames(pair),
  columns: pairEnds(pair),
  share,
  figure,
  tone,
});

figures.topColumns = (holder, { columns }) => {
  const top = columns.filter((row) => row.share > 0).slice(0, GLANCE + 2);
  const lines = top.map((row) => columnLine(row.column, row.share / columns[0].share, percent(row.share)));
  glance(holder, "Share of all the columns’ importance", lines);
};

figures.topPairs = (holder, section) => {
  const top = section.pairs.slice(0, GLANCE);
  const fullBar = strongestInteraction(top);
  const lines = top.map((pair) => {
    const counts = pair.backed ?? pair.interacting; // the data decide, where they were asked
    const tick = pair.backed ? html("span", { class: "backed" }, "✓ ") : null;
    return pairLine(
      pair,
      pair.interaction / fullBar,
      [tick, percent(pair.interaction)],
      counts ? "" : "neither",
    );
  });
  const key = top.some((pair) => pair.backed) ? " (✓ backed)" : "";
  glance(holder, `Joint effect, against how much predictions vary${key}`, lines);
};

figures.topRelated = (holder) => {
  const top = relatedPairs.filter((pair) => pair.association !== null).slice(0, GLANCE - 1);
  const lines = top.map((pair) => pairLine(pair, pair.association, fixed(pair.association, 2)));
  glance(holder, "Closest direct links, from 0 to 1", lines);
};

figures.topPredictable = (holder, { columns }) => {
  const top = columns.slice(0, GLANCE - 1);
  const lines = top.map((row) => columnLine(row.column, row.predictability, percent(row.predictability)));
  glance(holder, "How predictable from the other columns", lines);
};

figures.topSteps = (holder, { rows: [row] }) => {
  if (!row.contributions) return;
  const { steps } = runningTotals(row, stepsOf(row));
  const top = steps.filter((step) => step.size).slice(0, GLANCE);
  const lines = top.map((step) => {
    // On log-odds a step has no size that a reader knows, so only its direction is named.
    const direction = step.size > 0 ? "raises" : "lowers";
    return {
      names: [
        columnName(step.column),
        html("span", { class: "name value" }, ` = ${shorten(step.value, 24)}`),
      ],
      columns: [step.column],
      share: Math.abs(step.size / top[0].size),
      tone: step.size > 0 ? "up" : "down",
      figure: report.unit.plain ? step.printed : direction,
    };
  });
  glance(holder, "Its largest steps from the average", lines);
};
