// What every figure shares. Text reaches the page only as text nodes, never as markup.

const report = JSON.parse(document.getElementById("content").textContent);
const pairs = report.pairs.data.map((row) => Object.fromEntries(report.pairs.columns.map((key, k) => [key, row[k]])));
const sectionOf = (id) => report.sections.find((section) => section.id === id);
const pairKey = (pair) => JSON.stringify([pair.source, pair.target].sort());
const pairsByKey = new Map(pairs.map((pair) => [pairKey(pair), pair]));

// Ordered values run from light to dark; categories get Okabe and Ito's colours.
const ORDERED = ["#e8b400", "#4fb06d", "#2a788e", "#440154"];
const UNORDERED = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#1b2330"];
const GREY = "#a3abb8";
const palette = (count, ordered) =>
  Array.from({ length: count }, (_, k) => (ordered && count > 2 ? ORDERED[Math.round((3 * k) / (count - 1))] : UNORDERED[k]));

// A <div data-figure="name"> is filled by figures.name(div, the content of its section).
const figures = {};

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child !== null));
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const pairName = (pair) => `${pair.source} · ${pair.target}`;
const largest = (values, least = 0) => values.reduce((a, b) => Math.max(a, b), least);

// A very long name loses its middle in a figure; the tooltip and the tables have all of it.
function shorten(name, most = 36) {
  const letters = [...name];
  return letters.length <= most ? name : [...letters.slice(0, most / 2), "…", ...letters.slice(1 - most / 2)].join("");
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;
const textWidth = (text) => ruler.measureText(text).width;

function withTooltip(node, text) {
  const tooltip = document.getElementById("tooltip");
  node.addEventListener("pointermove", (event) => {
    tooltip.textContent = text;
    tooltip.hidden = false;
    tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
    tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
  });
  node.addEventListener("pointerleave", () => (tooltip.hidden = true));
  return node;
}

function describePair(pair) {
  const dependence = pair.kept
    ? pair.dependence === null ? "edge kept" : `${number(pair.dependence, 2)} ± ${number(pair.dependence_stderr, 2)} nats`
    : pair.kept === null ? "not measured" : "no edge kept";
  const interaction = pair.interaction === null ? "not measured" : `${percent(pair.interaction)} of the output’s spread`;
  const lines = report.unit ? [`${pairName(pair)}: ${pair.verdict}`, `interaction: ${interaction}`] : [pairName(pair)];
  const correlation = pair.correlation === null ? "" : `plain correlation: ${fixed(pair.correlation, 2)}`;
  return [...lines, `dependence: ${dependence}`, correlation, pair.note].filter(Boolean).join("\n");
}

// Round values that cover a range in about `count` steps.
function ticks(low, high, count) {
  const rough = (high - low) / count;
  if (!(rough > Math.abs(high) * 1e-12)) return [low];
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.8);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step || 0);
}
const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);

// A bar for a table's cell. `share` is its length, from 0 to 1.
const bar = (share, tone = "") => html("span", { class: `bar ${tone}` }, html("i", { style: `width: ${100 * (share || 0)}%` }));

// Many dots as one path, which is far lighter than as many circles.
const dots = (points, stroke, size, opacity) =>
  svg("path", { class: "edge", d: points.map(([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}h0`).join(""), stroke, "stroke-width": size, opacity });

// Spreads marks that would pile up, evenly and the same every time: from -0.5 to 0.5.
const jitter = (k) => ((k * 0.618034 + 0.5) % 1) - 0.5;

const legend = (title, labels, colors) =>
  html(
    "p",
    { class: "legend" },
    html("span", { class: "name" }, title),
    labels.map((label, k) => html("span", { class: "name" }, html("i", { style: `background: ${colors[k]}` }), shorten(label, 28))),
  );

// The frame of a small plot. Each axis has a title, a range and marks, which are [value, label].
function chart(label, across, up) {
  const [width, right, top, bottom] = [350, 340, 8, 190];
  const left = 24 + largest(up.marks.map(([, words]) => textWidth(words)), 20);
  const padded = ([low, high], share) => (high > low ? [low - share * (high - low), high + share * (high - low)] : [low - 1, high + 1]);
  const x = scale(...padded(across.range, 0.03), left, right);
  const y = scale(...padded(up.range, 0.05), bottom, top);
  const marks = across.marks.map(([value, words]) => [x(value), shorten(words, 18)]);
  const slanted = marks.some(([at, words], k) => k && at - marks[k - 1][0] < (textWidth(words) + textWidth(marks[k - 1][1])) / 2 + 5);
  const height = bottom + 40 + (slanted ? 0.68 * largest(marks.map(([, words]) => textWidth(words))) : 0);
  const picture = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  const text = (words, attributes) => picture.append(svg("text", { class: "quiet", "text-anchor": "middle", ...attributes }, words));
  for (const [value, words] of up.marks) {
    picture.append(svg("path", { class: "grid", d: `M${left} ${y(value)}H${right}` }));
    text(words, { x: left - 5, y: y(value) + 4, "text-anchor": "end" });
  }
  for (const [at, words] of marks) {
    text(words, { transform: `translate(${slanted ? at + 4 : Math.min(at, width - textWidth(words) / 2)} ${bottom + 16}) rotate(${slanted ? -45 : 0})`, "text-anchor": slanted ? "end" : "middle" });
  }
  picture.append(svg("path", { d: `M${left} ${bottom}H${right}`, stroke: "#8a93a1" }));
  text(shorten(across.title, 44), { x: (left + right) / 2, y: height - 5, class: null });
  text(shorten(up.title, 30), { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` });
  return { picture, x, y, left, right };
}
const extent = (values) => [Math.min(...values), Math.max(...values)];
const numericAxis = (title, range, count) => ({ title, range, marks: ticks(...range, count).map((tick) => [tick, tickLabel(tick)]) });
