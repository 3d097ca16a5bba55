// Dependence against interaction.

const MARKS = {
  both: "M0 -7.5L7.5 0L0 7.5L-7.5 0z",
  interacting: "M0 -6.5L6.5 5H-6.5z",
  dependent: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0",
  neither: "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0",
};

// Both axes are logarithmic, and smaller values are drawn at this one.
const SCATTER_FLOOR = 0.001;

function logScale(high, from, to) {
  const linear = scale(Math.log10(SCATTER_FLOOR), Math.log10(high), from, to);
  return (value) => linear(Math.log10(Math.max(value, SCATTER_FLOOR)));
}

// The plot's sides, its scales, and the thresholds `cutX` and `cutY` that part the four verdicts.
// Pairs without an edge have a `strip` of their own, on the left.
function scatterLayout(points, availableWidth) {
  const width = Math.min(1060, Math.max(360, availableWidth));
  const [height, left, right, top, bottom] = [480, 70, width - 6, 8, 426];
  // Without dependence figures there is no scale across, only a half for each answer.
  const measured = report.rule.dependence !== null;
  const strip = measured ? Math.max(54, 0.08 * width) : (right - left) / 2;

  const mostDependence = largest(
    points.map((pair) => pair.dependence ?? 0),
    0.4,
  );
  const mostInteraction = largest(
    points.map((pair) => pair.interaction),
    0.2,
  );
  const x = logScale(3 * mostDependence, left + strip + 14, right);
  const y = logScale(1.8 * mostInteraction, bottom - 14, top);
  const cutX = measured ? x(report.rule.dependence) : left + strip;
  const cutY = y(report.rule.interaction);
  return { width, height, left, right, top, bottom, measured, strip, x, y, cutX, cutY };
}

// Tints and names each verdict's quadrant. Gives the boxes of the names, each [left, top, right, bottom].
function drawQuadrants(picture, { left, right, top, bottom, cutX, cutY }) {
  const quadrants = {
    interacting: [left, top, cutX, cutY],
    both: [cutX, top, right, cutY],
    neither: [left, cutY, cutX, bottom],
    dependent: [cutX, cutY, right, bottom],
  };
  return Object.entries(quadrants).map(([verdict, [x0, y0, x1, y1]]) => {
    const color = `var(--${verdict})`;
    picture.append(
      svg("rect", { x: x0, y: y0, width: x1 - x0, height: y1 - y0, fill: color, opacity: 0.055 }),
    );
    const style = `fill: ${color}; font-size: 14px; font-weight: 700`;
    addText(picture, verdict, { x: x1 - 10, y: y0 + 19, "text-anchor": "end", style });
    return [x1 - 90, y0, x1, y0 + 24];
  });
}

function drawScatterTicks(picture, { width, left, right, top, bottom, measured, strip, x, y }) {
  const below = (position, words) => addText(picture, words, { x: position, y: bottom + 18 });
  for (const value of [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100]) {
    const prefix = value === SCATTER_FLOOR ? "≤ " : "";
    const hasRoom = width > 700 || [0.01, 0.1, 1, 10, 100].includes(value);
    if (measured && hasRoom && x(value) < right - 8) below(x(value), prefix + value);
    if (y(value) > top + 6) {
      addText(picture, prefix + percent(value), { x: left - 8, y: y(value) + 4, "text-anchor": "end" });
    }
  }
  below(left + strip / 2, "no edge");
  if (!measured) below(left + 1.5 * strip, "edge kept");
}

// The gap beside the strip, the two thresholds, and the axes' titles.
function drawScatterAxes(picture, { height, left, right, top, bottom, measured, strip, cutX, cutY }) {
  const thresholds = `M${cutX} ${top}V${bottom}M${left} ${cutY}H${right}`;
  picture.append(
    svg("path", { d: `M${left + strip} ${top}V${bottom}`, stroke: "#fff", "stroke-width": 4 }),
    svg("path", { d: thresholds, stroke: "var(--soft)", "stroke-dasharray": "4 4" }),
  );
  const style = "font-size: 13px; fill: var(--ink)";
  const unit = measured ? " (nats per row)" : "";
  addText(picture, `Dependence in the data${unit}`, { x: (left + right) / 2, y: height - 8, style });
  const transform = `translate(12 ${(top + bottom) / 2}) rotate(-90)`;
  addText(picture, "Interaction in the model (share of the output’s spread)", {
    x: 0,
    y: 0,
    transform,
    style,
  });
}

// Each pair's position. Those without a dependence are spread across their strip.
function placePairs(points, { left, measured, strip, x, y }) {
  return points.map((pair, k) => {
    const stripStart = pair.kept ? left + strip : left;
    const jittered = stripStart + 10 + (jitter(k) + 0.5) * (strip - 20);
    return { pair, x: pair.kept && measured ? x(pair.dependence) : jittered, y: y(pair.interaction) };
  });
}

// Thousands of grey marks fall on the same few spots, and one in each square of two pixels is enough.
function thinned(marks) {
  const bySpot = new Map();
  marks.forEach((mark, k) => {
    const isGrey = mark.pair.verdict === "neither" && !mark.pair.may_hide;
    const square = `${Math.floor(mark.x / 2)},${Math.floor(mark.y / 2)}`;
    bySpot.set(isGrey ? square : k, mark);
  });
  return [...bySpot.values()];
}

function pairMark({ pair, x, y }) {
  const opacity = pair.verdict === "neither" ? 0.4 : 0.85;
  const shape = svg("path", { d: MARKS[pair.verdict], fill: `var(--${pair.verdict})`, opacity });
  const warning = pair.may_hide
    ? svg("circle", { r: 9, fill: "none", stroke: "#c98a00", "stroke-width": 1.5 })
    : null;
  const mark = about(svg("g", { transform: `translate(${x} ${y})` }, shape, warning), ...pairEnds(pair));
  const plot = plotOf(pair);
  const click = () => tooltip.byTouch || plotGallery.show(plot); // a tap is the only way to see its values
  if (plot) fill(mark, { cursor: "pointer", click }, []);
  return withTooltip(mark, describePair(pair));
}

function boxesOverlap([left, top, right, bottom], [otherLeft, otherTop, otherRight, otherBottom]) {
  return left <= otherRight && otherLeft <= right && top <= otherBottom && otherTop <= bottom;
}

// The boxes beside a mark in which its name may go, the best first.
function labelBoxes({ x, y }, width) {
  const right = [12, 0];
  const left = [-12 - width, 0];
  const [above, below] = [-17, 17].map((dy) => [-width / 2, dy]);
  const [aboveRight, belowRight] = [-14, 14].map((dy) => [6, dy]);
  const offsets = [right, left, above, below, aboveRight, belowRight];
  return offsets.map(([dx, dy]) => [x + dx, y + dy - 7, x + dx + width, y + dy + 7]);
}

// Names the strongest pairs of each verdict, wherever a name fits without covering a mark or a name.
function labelPairs(picture, marks, { left, right }, quadrantNames) {
  const colored = marks.filter((mark) => mark.pair.verdict !== "neither");
  const taken = [...quadrantNames, ...colored.map(({ x, y }) => [x - 6, y - 6, x + 6, y + 6])];
  const isFree = (box) => box[0] > left && box[2] < right && !taken.some((other) => boxesOverlap(box, other));
  for (const verdict of ["both", "interacting", "dependent"]) {
    const strongest = colored.filter((mark) => mark.pair.verdict === verdict).slice(0, 6);
    for (const mark of strongest) {
      const name = pairEnds(mark.pair)
        .map((end) => shorten(end, 24))
        .join(" · ");
      const box = labelBoxes(mark, textWidth(name)).find(isFree);
      if (!box) continue;
      taken.push(box);
      const label = svg("text", { x: box[0], y: box[1] + 11, class: "halo" }, name);
      picture.append(about(label, ...pairEnds(mark.pair)));
    }
  }
}

figures.scatter = (holder) => {
  const points = pairs.filter((pair) => pair.verdict !== "untested");
  if (!points.length)
    return holder.append(html("p", {}, "No pair has both figures, so there is nothing to draw."));
  const layout = scatterLayout(points, holder.clientWidth);
  const viewBox = `0 0 ${layout.width} ${layout.height}`;
  const picture = svg("svg", {
    class: "scatter",
    viewBox,
    role: "img",
    "aria-label": "Dependence against interaction",
  });

  const quadrantNames = drawQuadrants(picture, layout);
  drawScatterTicks(picture, layout);
  drawScatterAxes(picture, layout);
  const marks = placePairs(points, layout);
  for (const mark of thinned(marks).reverse()) picture.append(pairMark(mark)); // the strongest on top
  labelPairs(picture, marks, layout, quadrantNames);
  holder.append(picture);
};
