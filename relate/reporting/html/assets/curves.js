// A concept model's score against the number of concepts that are corrected.

figures.curves = (holder, { curves, measure, unit }) => {
  const [left, right, top, bottom] = [56, 430, 8, 220];
  const name = measure === "rmse" ? "RMSE" : "Accuracy";
  const picture = svg("svg", { viewBox: "0 0 440 262", role: "img", "aria-label": `${name} against ${unit} corrected` });
  const text = (words, attributes) => picture.append(svg("text", { class: "quiet", "text-anchor": "middle", ...attributes }, words));

  const all = curves.flatMap((curve) => curve.scores);
  const [low, high, most] = [Math.min(...all), Math.max(...all), curves[0].corrected.at(-1)];
  const x = scale(0, most, left + 8, right - 8);
  const y = scale(low - 0.05 * (high - low), high + 0.05 * (high - low), bottom, top);
  for (const tick of ticks(low, high, 5)) {
    picture.append(svg("path", { class: "grid", d: `M${left} ${y(tick)}H${right}` }));
    text(tickLabel(tick), { x: left - 6, y: y(tick) + 4, "text-anchor": "end" });
  }
  for (const tick of ticks(0, most, 6).filter(Number.isInteger)) text(tickLabel(tick), { x: x(tick), y: bottom + 16 });
  text(`${unit} corrected in each row`, { x: (left + right) / 2, y: bottom + 36, class: null });
  text(name, { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` });

  curves.forEach((curve, line) => {
    const width = 5.5 - 1.4 * line; // curves often coincide, so each is thinner than the one beneath
    const points = curve.scores.map((score, k) => [x(curve.corrected[k]), y(score)]);
    picture.append(svg("path", { d: `M${points.join("L")}`, fill: "none", stroke: UNORDERED[line], "stroke-width": width }));
    points.forEach(([cx, cy], k) => {
      const words = `${curve.name}\n${curve.corrected[k]} corrected: ${number(curve.scores[k])}`;
      picture.append(withTooltip(svg("circle", { cx, cy, r: width / 2 + 1.5, fill: UNORDERED[line] }), words));
    });
  });
  const keys = curves.map((curve, line) => html("span", {}, html("i", { style: `background: ${UNORDERED[line]}` }), curve.name));
  holder.append(html("p", { class: "legend" }, html("span", {}, "The order of the corrections:"), keys), picture);
};
