// A concept model's score against the number of concepts that are corrected.

// The axes, and the maps `x` from a number of corrections and `y` from a score.
function correctionAxes(curves, scoreName, unit) {
  const [left, right, top, bottom] = [56, 430, 8, 220];
  const picture = svg("svg", {
    viewBox: "0 0 440 262",
    role: "img",
    "aria-label": `${scoreName} against ${unit} corrected`,
  });
  const [low, high] = extent(curves.flatMap((curve) => curve.scores));
  const mostCorrected = curves[0].corrected.at(-1);
  const margin = 0.05 * (high - low);
  const x = scale(0, mostCorrected, left + 8, right - 8);
  const y = scale(low - margin, high + margin, bottom, top);

  for (const tick of ticks(low, high, 5)) {
    picture.append(svg("path", { class: "grid", d: `M${left} ${y(tick)}H${right}` }));
    addText(picture, tickLabel(tick), { x: left - 6, y: y(tick) + 4, "text-anchor": "end" });
  }
  for (const tick of ticks(0, mostCorrected, 6).filter(Number.isInteger)) {
    addText(picture, tickLabel(tick), { x: x(tick), y: bottom + 16 });
  }
  addText(picture, `${unit} corrected in each row`, { x: (left + right) / 2, y: bottom + 36, class: null });
  addText(picture, scoreName, { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` });
  return { picture, x, y };
}

figures.curves = (holder, { curves, measure, unit }) => {
  const { picture, x, y } = correctionAxes(curves, measure === "rmse" ? "RMSE" : "Accuracy", unit);
  const key = html("p", { class: "legend" }, html("span", {}, "The order of the corrections:"));
  curves.forEach((curve, line) => {
    const color = UNORDERED[line];
    const width = 5.5 - 1.4 * line; // curves often coincide, so each is thinner than the one beneath
    const points = curve.scores.map((score, k) => [x(curve.corrected[k]), y(score)]);
    picture.append(
      svg("path", { d: `M${points.join("L")}`, fill: "none", stroke: color, "stroke-width": width }),
    );
    points.forEach(([cx, cy], k) => {
      const words = `${curve.name}\n${curve.corrected[k]} corrected: ${number(curve.scores[k])}`;
      picture.append(withTooltip(svg("circle", { cx, cy, r: width / 2 + 1.5, fill: color }), words));
    });
    key.append(html("span", {}, html("i", { style: `background: ${color}` }), curve.name));
  });
  holder.append(key, picture);
};
