"use strict";
// What every figure shares. Text reaches the page only as text nodes, never as markup.

const report = JSON.parse(document.getElementById("content").textContent);
const pairs = report.pairs.data.map((row) => Object.fromEntries(report.pairs.columns.map((key, k) => [key, row[k]])));

// A <div data-figure="name"> is filled by figures.name(div, the content of its section).
const figures = {};

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function number(value, digits = 3) {
  if (value === null) return "–";
  const size = Math.abs(value);
  const text =
    size !== 0 && (size < 1e-4 || size >= 1e9)
      ? value.toExponential(digits - 1)
      : value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
  return text.replace("-", "−");
}
const signed = (value) => (value > 0 ? "+" : "") + number(value, 2);
const fixed = (value) => value.toFixed(3).replace(/^-(?=0\.000)/, "").replace("-", "−");
const percent = (share) => (share === null ? "–" : (100 * share).toFixed(share < 0.0995 ? 1 : 0) + "%");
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
  return [`${pairName(pair)}: ${pair.verdict}`, `dependence: ${dependence}`, `interaction: ${interaction}`, pair.note]
    .filter(Boolean)
    .join("\n");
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
