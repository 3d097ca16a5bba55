// What every figure shares. Text reaches the page only as text nodes, never as markup.

// Ordered values run from light to dark; categories get Okabe and Ito's colours.
const ORDERED = ["#e8b400", "#4fb06d", "#2a788e", "#440154"];
const UNORDERED = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const GREY = "#a3abb8";
const AXIS_GREY = "#8a93a1";

// Colours for `count` values. Three or more ordered ones span the whole ramp.
function palette(count, ordered) {
  if (!ordered || count <= 2) return Array.from({ length: count }, (_, k) => UNORDERED[k]);
  const last = ORDERED.length - 1;
  return Array.from({ length: count }, (_, k) => ORDERED[Math.round((last * k) / (count - 1))]);
}

// A <div data-figure="name"> is filled by figures.name(div, the content of its section).
const figures = {};

// Gives a node its attributes and children. A function becomes an event listener, and null is skipped.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child !== null));
  return node;
}
function html(tag, attributes = {}, ...children) {
  const autocomplete = ["input", "select"].includes(tag) ? "off" : null;
  return fill(document.createElement(tag), { autocomplete, ...attributes }, children);
}
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Small, centred text in a picture.
const addText = (picture, words, attributes) =>
  picture.append(svg("text", { class: "quiet", "text-anchor": "middle", ...attributes }, words));

const pairEnds = (pair) => [pair.source, pair.target];
const pairOfEnds = ([source, target]) => ({ source, target });
const pairName = (pair) => `${pair.source} · ${pair.target}`;
const largest = (values, least = 0) => values.reduce((a, b) => Math.max(a, b), least);

// A very long name loses its middle in a figure; the tooltip and the tables have all of it.
function shorten(name, most = 36) {
  const letters = [...name];
  if (letters.length <= most) return name;
  return [...letters.slice(0, most / 2), "…", ...letters.slice(1 - most / 2)].join("");
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;
const textWidth = (text) => ruler.measureText(text).width;

function describeDependence(pair) {
  if (pair.kept === null) return "not measured";
  if (!pair.kept) return "no edge kept";
  if (pair.dependence === null) return "edge kept";
  return `${number(pair.dependence, 2)} ± ${number(pair.dependence_stderr, 2)} nats`;
}

// A pair's tooltip: a line for each figure that the report has.
function describePair(pair) {
  const lines = [];
  if (report.unit) {
    const interaction =
      pair.interaction === null ? "not measured" : `${percent(pair.interaction)} of the output’s spread`;
    lines.push(`${pairName(pair)}: ${pair.verdict}`, `interaction: ${interaction}`);
  } else {
    lines.push(pairName(pair));
  }
  lines.push(`dependence: ${describeDependence(pair)}`);
  if (pair.correlation !== null) lines.push(`plain correlation: ${fixed(pair.correlation, 2)}`);
  if (pair.note) lines.push(pair.note);
  return lines.join("\n");
}

// Round values that cover a range in about `count` steps. A step is 1, 2 or 5 times a power of ten.
function ticks(low, high, count) {
  const roughStep = (high - low) / count;
  const aboveRounding = roughStep > Math.abs(high) * 1e-12;
  if (!aboveRounding) return [low];
  const power = 10 ** Math.floor(Math.log10(roughStep));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= roughStep * 0.8);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step || 0);
}

// The linear map that takes `low` to `from`, and `high` to `to`.
const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);

// A bar for a table's cell. `share` is its length, from 0 to 1.
const bar = (share, tone = "") =>
  html("span", { class: `bar ${tone}` }, html("i", { style: `width: ${100 * (share || 0)}%` }));

// A bar with its figure beside it.
const sizedBar = (share, tone, ...figure) =>
  html("span", { class: "sized" }, bar(share, tone), html("span", { class: "number" }, figure));
const plusMinus = (text) => html("small", { class: "error" }, `± ${text}`);

// Many dots as one path, which is far lighter than as many circles.
const dots = (points, stroke, size, opacity) =>
  svg("path", {
    class: "edge",
    d: points.map(([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}h0`).join(""),
    stroke,
    "stroke-width": size,
    opacity,
  });

// Spreads marks that would pile up, from -0.5 to 0.5 and the same every time: a golden-ratio sequence.
const jitter = (k) => ((k * 0.618034 + 0.5) % 1) - 0.5;

const legend = (title, labels, colors) =>
  html(
    "p",
    { class: "legend" },
    html("span", { class: "name" }, title),
    labels.map((label, k) =>
      html("span", { class: "name" }, html("i", { style: `background: ${colors[k]}` }), shorten(label, 28)),
    ),
  );

// A range with a margin at each end, as a share of its length.
function padded([low, high], share) {
  if (!(high > low)) return [low - 1, high + 1];
  const margin = share * (high - low);
  return [low - margin, high + margin];
}

// Whether any label, given as [position, words] from left to right, would touch the one before it.
function labelsCollide(labels) {
  return labels.slice(1).some(([position, words], k) => {
    const [previousPosition, previousWords] = labels[k];
    const needed = (textWidth(words) + textWidth(previousWords)) / 2 + 5;
    return position - previousPosition < needed;
  });
}

// The frame of a small plot. Each axis has a title, a range and marks, which are [value, label].
// Gives the picture, and the maps `x` and `y` from values to positions in it.
function chart(label, xAxis, yAxis) {
  const [width, right, top, bottom] = [350, 340, 8, 190];
  const widest = (marks, least) =>
    largest(
      marks.map(([, words]) => textWidth(words)),
      least,
    );
  const left = 24 + widest(yAxis.marks, 20);
  const x = scale(...padded(xAxis.range, 0.03), left, right);
  const y = scale(...padded(yAxis.range, 0.05), bottom, top);

  const xLabels = xAxis.marks.map(([value, words]) => [x(value), shorten(words, 18)]);
  const slanted = labelsCollide(xLabels);
  const height = bottom + 40 + (slanted ? 0.68 * widest(xLabels, 0) : 0);
  const picture = svg("svg", {
    class: "chart",
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": label,
  });

  for (const [value, words] of yAxis.marks) {
    picture.append(svg("path", { class: "grid", d: `M${left} ${y(value)}H${right}` }));
    addText(picture, words, { x: left - 5, y: y(value) + 4, "text-anchor": "end" });
  }
  for (const [position, words] of xLabels) {
    if (slanted) {
      addText(picture, words, {
        transform: `translate(${position + 4} ${bottom + 16}) rotate(-45)`,
        "text-anchor": "end",
      });
    } else {
      const inside = Math.min(position, width - textWidth(words) / 2);
      addText(picture, words, { transform: `translate(${inside} ${bottom + 16}) rotate(0)` });
    }
  }
  picture.append(svg("path", { d: `M${left} ${bottom}H${right}`, stroke: AXIS_GREY }));
  addText(picture, shorten(xAxis.title, 44), { x: (left + right) / 2, y: height - 5, class: null });
  addText(picture, shorten(yAxis.title, 30), {
    transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)`,
  });
  return { picture, x, y, left, right };
}

const extent = (values) => [Math.min(...values), Math.max(...values)];
const numericAxis = (title, range, count) => ({
  title,
  range,
  marks: ticks(...range, count).map((tick) => [tick, tickLabel(tick)]),
});
