// What drives the prediction: the ranking, the spread of each column's contributions, and its curve.

const ARROWS = { up: "↗", down: "↘", mixed: "∿", "by category": "≡", "by class": "≡", none: "–" };

// A dot for each row at its contribution. Dots stack where they crowd, and darken with the column's value.
function spread(curve, [low, high]) {
  const [width, height] = [300, 30];
  const x = scale(low, high, 4, width - 4);
  const picture = svg("svg", { class: "spread", viewBox: `0 0 ${width} ${height}`, "aria-hidden": true });
  picture.append(svg("path", { d: `M${x(0)} 0V${height}`, stroke: "#8a93a1" }));
  const slots = curve.y.map((value) => Math.round(x(value) / 3));
  const crowd = new Map();
  slots.forEach((slot) => crowd.set(slot, (crowd.get(slot) ?? 0) + 1));
  const shades = new Map();
  curve.y.forEach((value, k) => {
    const color = curve.level[k] < 0 ? GREY : ORDERED[curve.level[k]];
    if (!shades.has(color)) shades.set(color, []);
    shades.get(color).push([x(value), height / 2 + jitter(k) * Math.min(height - 6, 3.5 * Math.sqrt(crowd.get(slots[k]) - 1))]);
  });
  picture.append(...[...shades].map(([color, points]) => dots(points, color, 3, 0.8)));
  return picture;
}

const importanceField = (most) => ({
  title: "Importance",
  style: "measure",
  cell: (row) => html("span", { class: "sized" }, bar(row.importance / most), html("span", { class: "number" }, number(row.importance), plusMinus(row.importance_stderr))),
});
const plusMinus = (error) => (error ? html("small", { class: "error" }, `± ${number(error, 1)}`) : null);

figures.ranking = (holder, { columns }) => {
  const ends = extent([0, ...columns.flatMap((row) => (row.curve ? extent(row.curve.y) : []))]);
  const key = html("span", { class: "ramp" }, "low", ORDERED.map((color) => html("i", { style: `background: ${color}` })), "high value");
  const fields = [
    { title: "Column", cell: (row) => [columnName(row.column), row.twins ? html("small", {}, `shares credit with ${row.twins}`) : null] },
    { ...importanceField(columns[0].importance), unit: "± its standard error" },
    {
      title: "Contribution in each row",
      unit: html("span", { class: "ends" }, html("span", {}, signed(ends[0])), key, html("span", {}, signed(ends[1]))),
      style: "swarm",
      cell: (row) => (row.curve ? spread(row.curve, ends) : null),
    },
    { title: "Direction", style: "direction", cell: (row) => html("span", {}, html("b", { "aria-hidden": true }, ARROWS[row.direction]), html("span", { class: "name" }, row.summary)) },
  ];
  const tools = recordsButton("columns", report.column_table);
  holder.append(...shortTable(columns, fields, { few: 12, noun: "columns", columnsOf: (row) => [row.column], tools, style: "drivers" }));
};

figures.groupRanking = (holder, { groups, columns }) => {
  const fields = [
    { title: "Group", cell: (group) => columnNames(group.columns) },
    { ...importanceField(largest(groups.map((group) => group.importance), columns[0].importance)), unit: "together" },
    { title: "Rank", unit: "with each group as one", style: "number", cell: (group) => whole(group.rank) },
    { title: "Its top column", unit: "alone", style: "number", cell: (group) => whole(group.best_alone) },
  ];
  holder.append(...shortTable(groups, fields, { few: 6, noun: "groups", columnsOf: (group) => group.columns, style: "groups" }));
};

function columnCurve({ column, summary, curve }) {
  // Rows that share one of a few values are spread sideways, and need room for that.
  const [low, high] = extent([...curve.x, ...curve.means.map((mean) => mean.x), ...(curve.marks ?? []).map(([at]) => at)]);
  const places = new Set(curve.x).size;
  const margin = places <= 32 ? (high - low) / (2 * Math.max(places - 1, 1)) : 0;
  const gap = curve.missing === null ? [] : [[curve.missing, "missing"]];
  const present = extent(curve.x.filter((x) => x !== curve.missing));
  const marks = curve.marks ?? [...numericAxis("", present, gap.length ? 3 : 4).marks, ...gap];
  const across = { title: curve.title, range: [low - margin, high + margin], marks };
  const { picture, x, y, left, right } = chart(`Contribution of ${column}`, across, numericAxis("contribution", extent([0, ...curve.y]), 5));
  picture.append(svg("path", { d: `M${left} ${y(0)}H${right}`, stroke: "#8a93a1", "stroke-dasharray": "3 3" }));

  const { partner } = curve;
  const colors = partner ? palette(partner.labels.length, partner.ordered) : [];
  const room = places <= 32 ? Math.min(40, (0.55 * (right - left)) / places) : 0;
  for (const shade of new Set(curve.shade)) {
    const points = curve.x.flatMap((value, k) => (curve.shade[k] === shade ? [[x(value) + room * jitter(k), y(curve.y[k])]] : []));
    picture.append(dots(points, colors[shade] ?? GREY, 4, 0.6));
  }
  const line = curve.means.filter((mean) => curve.ordered && places > 4 && mean.x !== curve.missing);
  if (line.length > 2) picture.append(svg("path", { class: "edge mean", d: `M${line.map((mean) => [x(mean.x), y(mean.y)]).join("L")}` }));
  for (const mean of curve.means) {
    const half = line.length > 2 && line.includes(mean) ? 0.5 : Math.max(6, room / 2);
    const mark = svg("g", {}, svg("path", { class: "edge mean", d: `M${x(mean.x) - half} ${y(mean.y)}h${2 * half}` }), svg("circle", { cx: x(mean.x), cy: y(mean.y), r: 8, fill: "transparent" }));
    picture.append(withTooltip(mark, `${column}: ${mean.label}\nmean contribution: ${signed(mean.y)}\n${whole(mean.rows)} rows`));
  }
  const others = partner && curve.shade.includes(-1);
  const key = partner
    ? legend(`Coloured by ${partner.name}:`, others ? [...partner.labels, "other"] : partner.labels, [...colors, GREY])
    : legend("No partner to colour by", [], []);
  return about(html("figure", {}, html("h4", {}, columnName(column)), key, picture, html("figcaption", { class: "name" }, summary)), column);
}

figures.columnCurves = (holder, { columns }) => {
  const gallery = html("div", { class: "gallery" });
  const drawn = columns.filter((row) => row.curve?.x && row.direction !== "none");
  const { button } = shortList(gallery, drawn, 6, "curves", columnCurve, (row) => row.column === selection.name);
  holder.append(gallery, html("p", { class: "controls" }, button));
};
