// What drives the prediction: the ranking, the spread of each column's contributions, and its curve.

const ARROWS = { up: "↗", down: "↘", mixed: "∿", "by category": "≡", "by class": "≡", none: "–" };

// A beeswarm: a dot for each row at its contribution. Dots spread out where they crowd, and darken with
// the column's value.
function beeswarm(curve, [low, high]) {
  const [width, height, dotSize] = [300, 30, 3];
  const x = scale(low, high, 4, width - 4);
  const picture = svg("svg", { class: "spread", viewBox: `0 0 ${width} ${height}`, "aria-hidden": true });
  picture.append(svg("path", { d: `M${x(0)} 0V${height}`, stroke: AXIS_GREY }));

  const bins = curve.y.map((contribution) => Math.round(x(contribution) / dotSize));
  const binCounts = new Map();
  for (const bin of bins) binCounts.set(bin, (binCounts.get(bin) ?? 0) + 1);

  const pointsByColor = new Map();
  curve.y.forEach((contribution, k) => {
    const neighbours = binCounts.get(bins[k]) - 1;
    const thickness = Math.min(height - 6, 3.5 * Math.sqrt(neighbours));
    const color = curve.level[k] < 0 ? GREY : ORDERED[curve.level[k]];
    if (!pointsByColor.has(color)) pointsByColor.set(color, []);
    pointsByColor.get(color).push([x(contribution), height / 2 + jitter(k) * thickness]);
  });
  for (const [color, points] of pointsByColor) picture.append(dots(points, color, dotSize, 0.8));
  return picture;
}

// A table's field, in which an importance of `most` fills the bar.
function importanceField(most) {
  function cell(row) {
    const error = row.importance_stderr ? plusMinus(number(row.importance_stderr, 1)) : null;
    return sizedBar(row.importance / most, "", number(row.importance), error);
  }
  return { title: "Importance", style: "measure", cell };
}

// Beeswarms on one scale, under a heading that gives the scale's ends and the key to the colours.
function beeswarmField(columns) {
  const contributions = columns.flatMap((row) => (row.curve ? extent(row.curve.y) : []));
  const range = extent([0, ...contributions]);
  const [low, high] = range.map((end) => html("span", {}, signed(end)));
  const swatches = ORDERED.map((color) => html("i", { style: `background: ${color}` }));
  const levels = columns.flatMap((row) => row.curve?.level ?? []);
  const ramp = levels.some((level) => level >= 0) ? ["low", swatches, "high value "] : [];
  const grey = levels.includes(-1) ? [html("i", { style: `background: ${GREY}` }), "no order"] : [];
  const key = html("span", { class: "ramp" }, ramp, grey);
  return {
    title: "Contribution in each row",
    unit: html("span", { class: "ends" }, low, key, high),
    style: "swarm",
    cell: (row) => (row.curve ? beeswarm(row.curve, range) : null),
  };
}

figures.ranking = (holder, { columns }) => {
  function name(row) {
    const twins = row.twins ? html("small", {}, `shares credit with ${row.twins}`) : null;
    return [columnName(row.column), twins];
  }
  function direction(row) {
    const arrow = html("b", { "aria-hidden": true }, ARROWS[row.direction]);
    return html("span", {}, arrow, html("span", { class: "name" }, row.summary));
  }
  const fields = [
    { title: "Column", cell: name },
    { ...importanceField(columns[0].importance), unit: "± its standard error" },
    beeswarmField(columns),
    { title: "Direction", style: "direction", cell: direction },
  ];
  const tools = recordsButton("columns", report.column_table);
  holder.append(
    ...shortTable(columns, fields, {
      few: 12,
      noun: "columns",
      columnsOf: (row) => [row.column],
      tools,
      style: "drivers",
    }),
  );
};

figures.groupRanking = (holder, { groups, columns }) => {
  const fields = [
    { title: "Group", cell: (group) => columnNames(group.columns) },
    {
      ...importanceField(
        largest(
          groups.map((group) => group.importance),
          columns[0].importance,
        ),
      ),
      unit: "together",
    },
    { title: "Rank", unit: "with each group as one", style: "number", cell: (group) => whole(group.rank) },
    { title: "Its top column", unit: "alone", style: "number", cell: (group) => number(group.best_alone) },
  ];
  holder.append(
    ...shortTable(groups, fields, {
      few: 6,
      noun: "groups",
      columnsOf: (group) => group.columns,
      style: "groups",
    }),
  );
};

// Rows that share one of at most this many values are spread sideways.
const MOST_JITTERED_VALUES = 32;

// The axis of a column's values, with a mark for missing ones, and room at its ends for the jitter.
function valueAxis(curve, distinct) {
  const marked = (curve.marks ?? []).map(([value]) => value);
  const [low, high] = extent([...curve.x, ...curve.means.map((mean) => mean.x), ...marked]);
  const halfGap = (high - low) / (2 * Math.max(distinct - 1, 1));
  const margin = distinct <= MOST_JITTERED_VALUES ? halfGap : 0;

  let marks = curve.marks;
  if (!marks) {
    const hasMissing = curve.missing !== null;
    const present = extent(curve.x.filter((value) => value !== curve.missing));
    marks = numericAxis("", present, hasMissing ? 3 : 4).marks;
    if (hasMissing) marks.push([curve.missing, "missing"]);
  }
  return { title: curve.title, range: [low - margin, high + margin], marks };
}

// The mean contribution in each bin: a line through ordered values, and otherwise a dash for each.
function drawMeans({ picture, x, y }, column, curve, distinct, jitterWidth) {
  const present = curve.means.filter((mean) => mean.x !== curve.missing);
  const joined = curve.ordered && distinct > 4 && present.length > 2;
  if (joined) {
    const points = present.map((mean) => [x(mean.x), y(mean.y)]);
    picture.append(svg("path", { class: "edge mean", d: `M${points.join("L")}` }));
  }
  for (const mean of curve.means) {
    const halfLength = joined && present.includes(mean) ? 0.5 : Math.max(6, jitterWidth / 2);
    const dash = svg("path", {
      class: "edge mean",
      d: `M${x(mean.x) - halfLength} ${y(mean.y)}h${2 * halfLength}`,
    });
    const pointerTarget = svg("circle", { cx: x(mean.x), cy: y(mean.y), r: 8, fill: "transparent" });
    const words = `${column}: ${mean.label}\nmean contribution: ${signed(mean.y)}\n${whole(mean.rows)} rows`;
    picture.append(withTooltip(svg("g", {}, dash, pointerTarget), words));
  }
}

function partnerLegend({ partner }, colors) {
  if (!partner) return legend("", [], []);
  const labels = partner.rest ? [...partner.labels, partner.rest] : partner.labels;
  return legend(`Coloured by ${partner.name}:`, labels, [...colors, GREY]);
}

// A dependence plot: each row's contribution against its value, coloured by a partner column.
function columnCurve({ column, summary, curve }) {
  const distinct = new Set(curve.x).size;
  const contributionAxis = numericAxis("contribution", extent([0, ...curve.y]), 5);
  const frame = chart(`Contribution of ${column}`, valueAxis(curve, distinct), contributionAxis);
  const { picture, x, y, left, right } = frame;
  picture.append(
    svg("path", { d: `M${left} ${y(0)}H${right}`, stroke: AXIS_GREY, "stroke-dasharray": "3 3" }),
  );

  const colors = curve.partner ? palette(curve.partner.labels.length, curve.partner.ordered) : [];
  const jitterWidth = distinct <= MOST_JITTERED_VALUES ? Math.min(40, (0.55 * (right - left)) / distinct) : 0;
  const points = curve.x.map((value, k) => [x(value) + jitterWidth * jitter(k), y(curve.y[k])]);
  for (const shade of new Set(curve.shade)) {
    const ofShade = points.filter((_, k) => curve.shade[k] === shade);
    picture.append(dots(ofShade, colors[shade] ?? GREY, 4, 0.6));
  }
  drawMeans(frame, column, curve, distinct, jitterWidth);

  const title = html("h4", {}, columnName(column));
  const caption = html("figcaption", { class: "name" }, summary);
  return about(html("figure", {}, title, partnerLegend(curve, colors), picture, caption), column);
}

figures.columnCurves = (holder, { columns }) => {
  const gallery = html("div", { class: "gallery" });
  const drawn = columns.filter((row) => row.curve?.x && row.direction !== "none");
  const { button } = shortList(
    gallery,
    drawn,
    6,
    "curves",
    columnCurve,
    (row) => row.column === selection.name,
  );
  holder.append(gallery, html("p", { class: "controls" }, button));
};

// A line for each reason. A wide table can have dozens of columns with the same one.
figures.droppable = (holder, { columns }) => {
  const reasons = [...new Set(columns.map((row) => row.reason))];
  const namesOf = (reason) => columns.filter((row) => row.reason === reason).map((row) => row.column);
  const fields = [
    { title: "Columns", cell: (reason) => columnNames(namesOf(reason)) },
    { title: "Why each can go", style: "name reason", cell: (reason) => reason },
  ];
  holder.append(...shortTable(reasons, fields, { few: 6, noun: "reasons", columnsOf: namesOf }));
};
