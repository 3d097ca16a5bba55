// The page of a contrast: the reports' curves laid over each other, and its tables as files.

const report = JSON.parse(document.getElementById("content").textContent);
const sideNames = report.reports.map((one) => one.name);
// Once the colours run out, they begin again with dashes.
const sideColor = (name) => UNORDERED[sideNames.indexOf(name) % UNORDERED.length];
const isDashed = (name) => sideNames.indexOf(name) >= UNORDERED.length;

// The axis that all the lines share, and the map from a point to its place on it. Numbers keep their
// distances unless a report spaced them by rank. Categories and missing cells follow them.
function sharedAxis(column, lines) {
  const points = lines.flatMap((line) => line.points);
  const numbers = points.filter((point) => point.value !== null).sort((a, b) => a.value - b.value);
  const values = [...new Set(numbers.map((point) => point.value))];
  const others = points.filter((point) => point.value === null).sort((a, b) => a.y - b.y);
  const labels = [...new Set(others.map((point) => point.label))];

  const byRank = values.length < 5 || lines.some((line) => line.evenly_spaced);
  const along = (value) => (byRank ? values.indexOf(value) : value);
  const [low, high] = values.length ? extent(values.map(along)) : [0, -1];
  const gap = values.length < 5 ? 1 : (high - low) / 4;
  const beyond = (label) => high + gap * (1 + labels.indexOf(label));

  const step = values.length < 5 ? 1 : Math.ceil(values.length / 4);
  const labelOf = (value) => numbers.find((point) => point.value === value).label.replace(/^near /, "");
  const marks = byRank
    ? values.filter((_, k) => k % step === 0).map((value) => [along(value), labelOf(value)])
    : numericAxis(column, [low, high], 4).marks;
  marks.push(...labels.map((label) => [beyond(label), label]));
  const title = byRank && values.length >= 5 ? `${column} (spaced by rank)` : column;
  const range = padded([low, high + gap * labels.length], 0.03);
  return { axis: { title, range, marks }, place: (point) => (point.value === null ? beyond(point.label) : along(point.value)) };
}

function overlaidCurves({ column, lines, as_shares: asShares }) {
  const { axis, place } = sharedAxis(column, Object.values(lines));
  const heights = extent([0, ...Object.values(lines).flatMap((line) => line.points.map((point) => point.y))]);
  const title = asShares ? "contribution, of the spread" : "contribution";
  const { picture, x, y } = chart(`Contribution of ${column}`, axis, numericAxis(title, heights, 5));

  for (const [name, { points }] of Object.entries(lines)) {
    const stroke = sideColor(name);
    const joined = points.filter((point) => point.value !== null).map((point) => [x(place(point)), y(point.y)]);
    const style = { stroke, "stroke-width": 2, "stroke-dasharray": isDashed(name) ? "4 4" : null };
    if (joined.length) picture.append(svg("path", { class: "edge", d: `M${joined.join("L")}`, ...style }));
    for (const point of points) {
      const look = { r: point.value === null ? 4 : 2, stroke, fill: isDashed(name) ? "#fff" : stroke, opacity: 0.8 };
      const dot = svg("circle", { cx: x(place(point)), cy: y(point.y), ...look });
      const words = `${name}\n${column}: ${point.label}\nmean contribution: ${signed(point.y)}\n${whole(point.rows)} rows`;
      picture.append(withTooltip(dot, words));
    }
  }
  const names = sideNames.filter((name) => Object.hasOwn(lines, name));
  const key = legend("", names.map((name) => (isDashed(name) ? `${name} (dashed)` : name)), names.map(sideColor));
  return html("figure", {}, html("h4", { class: "name" }, column), key, picture);
}

document.getElementById("overlaid")?.append(...report.curves.map(overlaidCurves));
for (const holder of document.querySelectorAll("[data-table]")) {
  const { columns, data } = report.tables[holder.dataset.table];
  holder.append(downloadButton(holder.dataset.table, () => [columns, ...data]));
}
