// The small figures of the first screen.

// About how many lines each of them has.
const GLANCE = 3;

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

// The score that the tile's first sentence gives, beside the baselines'.
const GLANCED_SCORES = {
  mae: ["Mean error", number],
  accuracy: ["Right for", percent],
  auc: ["AUC", percent],
  ndcg: ["NDCG", (score) => fixed(score, 2)],
  concordance: ["Concordance index", (score) => fixed(score, 2)],
};
figures.topScores = (holder, { scores }) => {
  const metric = Object.keys(GLANCED_SCORES).find((key) => scores[0]?.scores[key] != null);
  if (!metric) return;
  const [caption, written] = GLANCED_SCORES[metric];
  const fullBar = metric === "mae" ? largest(scores.map((row) => row.scores.mae)) : 1;
  const lines = scores.map((row, k) => ({
    names: row.name,
    columns: [],
    share: row.scores[metric] / fullBar,
    figure: written(row.scores[metric]),
    tone: k ? "neither" : "",
  }));
  glance(holder, caption, lines);
};

figures.topColumns = (holder, { columns }) => {
  const top = columns.filter((row) => row.share > 0).slice(0, GLANCE + 2);
  const lines = top.map((row) => columnLine(row.column, row.share / columns[0].share, percent(row.share)));
  glance(holder, "Share of all the columns’ importance", lines);
};

figures.topPairs = (holder, section) => {
  // The pairs that the tile's first sentence names are among them, however small.
  const named = leadingPairs();
  const top = firstFew(section.pairs, GLANCE, (pair) => named.map(pairKey).includes(pairKey(pair)));
  const fullBar = strongestInteraction(top);
  const lines = top.map((pair) => {
    const tick = pair.backed ? html("span", { class: "backed" }, "✓ ") : null;
    return pairLine(
      pair,
      pair.interaction / fullBar,
      [tick, percent(pair.interaction)],
      pair.interacting && !pair.ruled_out ? "" : "neither",
    );
  });
  const key = top.some((pair) => pair.backed) ? " (✓ backed)" : "";
  glance(holder, `Joint effect, against the predictions’ spread${key}`, lines);
};

figures.topRelated = (holder) => {
  const top = relatedPairs.filter((pair) => pair.association !== null).slice(0, GLANCE);
  const lines = top.map((pair) => pairLine(pair, pair.association, fixed(pair.association, 2)));
  glance(holder, "Closest direct links, from 0 to 1", lines);
};

figures.topPredictable = (holder, { columns }) => {
  const top = columns.slice(0, GLANCE);
  const lines = top.map((row) => columnLine(row.column, row.predictability, percent(row.predictability)));
  glance(holder, "How predictable from the other columns", lines);
};

figures.topSteps = (holder, section) => {
  const row = section.rows[section.first_row];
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
