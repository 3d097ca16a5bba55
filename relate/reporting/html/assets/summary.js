// The small figures of the first screen.

const GLANCE = 4;

// Each line has names, the columns that it is about, a share for its bar, a figure, and may have a tone.
function glance(holder, caption, lines) {
  if (!lines.length) return;
  const cells = (line) => [html("td", {}, line.names), html("td", { class: "length" }, bar(line.share, line.tone)), html("td", { class: "number" }, line.figure)];
  holder.append(html("table", {}, html("caption", {}, caption), lines.map((line) => about(html("tr", {}, cells(line)), ...line.columns))));
}

figures.topColumns = (holder, { columns }) =>
  glance(
    holder,
    "Share of all the columns’ importance",
    columns
      .filter((row) => row.share > 0)
      .slice(0, GLANCE + 2)
      .map((row) => ({ names: columnName(row.column), columns: [row.column], share: row.share / columns[0].share, figure: percent(row.share) })),
  );

figures.topPairs = (holder, section) => {
  const top = section.pairs.slice(0, GLANCE);
  const most = largest(top.map((pair) => pair.interaction), report.rule.interaction);
  glance(
    holder,
    `Joint effect, against how much predictions vary${top.some((pair) => pair.backed) ? " (✓ backed)" : ""}`,
    top.map((pair) => ({
      names: pairNames(pair),
      columns: [pair.source, pair.target],
      share: pair.interaction / most,
      tone: pair.backed || (pair.backed === null && pair.interacting) ? "" : "neither",
      figure: [pair.backed ? html("span", { class: "backed" }, "✓ ") : null, percent(pair.interaction)],
    })),
  );
};

figures.topRelated = (holder) =>
  glance(
    holder,
    "Closest direct links, from 0 to 1",
    relatedPairs
      .filter((pair) => pair.association !== null)
      .slice(0, GLANCE - 1)
      .map((pair) => ({ names: pairNames(pair), columns: [pair.source, pair.target], share: pair.association, figure: fixed(pair.association, 2) })),
  );

figures.topPredictable = (holder, { columns }) =>
  glance(
    holder,
    "How predictable from the other columns",
    columns
      .slice(0, GLANCE - 1)
      .map((row) => ({ names: columnName(row.column), columns: [row.column], share: row.predictability, figure: percent(row.predictability) })),
  );

figures.topSteps = (holder, { rows: [row] }) => {
  if (!row.contributions) return;
  const steps = runningTotals(row, stepsOf(row)).steps.filter((step) => step.size).slice(0, GLANCE);
  // On log-odds a step has no size that a reader knows, so only its direction is named.
  const figure = ({ size, printed }) => (report.unit.plain ? printed : size > 0 ? "raises" : "lowers");
  glance(
    holder,
    "Its largest steps from the average",
    steps.map((step) => ({
      names: [columnName(step.column), html("span", { class: "name value" }, ` = ${shorten(step.value, 24)}`)],
      columns: [step.column],
      share: Math.abs(step.size / steps[0].size),
      tone: step.size > 0 ? "up" : "down",
      figure: figure(step),
    })),
  );
};
