"use strict";
// Numbers as a reader sees them. `number`, `fixed` and `percent` are the twins of those in
// wording/formats.py, which defines them. A test holds the two equal.

const MISSING = "–";

// Rounds as Python does: from the exact binary value, and a tie to the even digit.
function formatExactly(value, options) {
  const format = new Intl.NumberFormat("en", { roundingMode: "halfEven", ...options });
  return format.format(value.toPrecision(100));
}

function number(value, digits = 3) {
  if (!Number.isFinite(value)) return MISSING;
  if (value === 0) return "0";
  const significant = { minimumSignificantDigits: digits, maximumSignificantDigits: digits };
  const [mantissa, exponent] = formatExactly(value, { notation: "scientific", ...significant }).split("E");
  const size = Math.abs(value);
  if (size >= 1e-4 && size < 1e9) return fixed(value, Math.max(0, digits - 1 - Number(exponent)));
  const power = (exponent < 0 ? "-" : "+") + String(Math.abs(exponent)).padStart(2, "0");
  return `${mantissa}e${power}`.replaceAll("-", "−");
}

function fixed(value, decimals = 3) {
  if (!Number.isFinite(value)) return MISSING;
  const text = formatExactly(value, { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  const roundsToZero = !/[1-9]/.test(text);
  return text.replace("-", roundsToZero ? "" : "−");
}

function percent(share) {
  if (!Number.isFinite(share)) return MISSING;
  if (share >= 0.995 && share < 1) return fixed(100 * Math.min(share, 0.999), 1) + "%";
  if (share > 0 && share < 0.0995) return fixed(100 * share, 1).replace(/\.0$/, "") + "%";
  return fixed(100 * share, 0) + "%";
}

const whole = (count) => fixed(count, 0);
const signed = (value) => (value > 0 ? "+" : "") + number(value, 2);

// A round value on an axis needs no trailing zeros.
function tickLabel(value) {
  const trailingZeros = /(\.\d*?)0+(?=e|$)/;
  const barePoint = /\.(?=e|$)/;
  return number(value, 6).replace(trailingZeros, "$1").replace(barePoint, "");
}

// Log-odds as a probability, which is never written as impossible or as certain.
function chance(logOdds) {
  const probability = 1 / (1 + Math.exp(-logOdds));
  if (probability < 0.001) return "<0.1%";
  if (probability > 0.999) return ">99.9%";
  return percent(probability);
}
