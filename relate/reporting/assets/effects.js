// Two-way effect plots.

// Ordered values run from light to dark; categories get Okabe and Ito's colours.
const ORDERED = ["#e8b400", "#4fb06d", "#2a788e", "#440154"];
const UNORDERED = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#1b2330"];

function effectPlot(plot) {
  const { along, lines } = plot;
  const [width, left, right, top, bottom] = [350, 56, 342, 8, 200];
  const labels = along.labels.map((label) => shorten(label, 18));
  const room = (right - left) / labels.length;
  const slanted = !along.positions && along.ticks.some((k) => textWidth(labels[k]) > (room * labels.length) / along.ticks.length - 4);
  const height = bottom + 40 + (slanted ? 0.6 * largest(labels.map(textWidth)) : 0);
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Effect of ${pairName(plot)}` });
  const text = (words, attributes) => picture.append(svg("text", { class: "quiet", "text-anchor": "middle", ...attributes }, words));

  const all = plot.values.flat();
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const y = scale(low - 0.05 * (high - low), high + 0.05 * (high - low), bottom, top);
  for (const tick of ticks(low, high, 5)) {
    picture.append(svg("path", { class: "grid", d: `M${left} ${y(tick)}H${right}` }));
    text(number(tick, 6), { x: left - 6, y: y(tick) + 4, "text-anchor": "end" });
  }
  let xs = labels.map((_, k) => left + room * (k + 0.5));
  if (along.positions) {
    const range = [along.positions[0], along.positions.at(-1)];
    const x = scale(...range, left + 8, right - 12);
    xs = along.positions.map(x);
    for (const tick of ticks(...range, 4)) text(number(tick, 6), { x: x(tick), y: bottom + 16 });
  } else {
    for (const k of along.ticks) {
      text(labels[k], { transform: `translate(${xs[k]} ${bottom + 16}) rotate(${slanted ? -35 : 0})`, "text-anchor": slanted ? "end" : "middle" });
    }
  }
  picture.append(svg("path", { d: `M${left} ${bottom}H${right}`, stroke: "#8a93a1" }));
  text(shorten(along.name, 48), { x: (left + right) / 2, y: height - 5, class: null });
  text(shorten(plot.output, 32), { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` });

  const last = lines.labels.length - 1;
  const colors = lines.labels.map((_, k) => (lines.ordered && last > 1 ? ORDERED[Math.round((3 * k) / last)] : UNORDERED[k]));
  plot.values.forEach((values, line) => {
    const [seen, stroke] = [plot.seen[line], colors[line]];
    values.forEach((value, k) => {
      if (!k) return;
      const solid = seen[k - 1] && seen[k];
      const d = `M${xs[k - 1]} ${y(values[k - 1])}L${xs[k]} ${y(value)}`;
      const thickness = solid && along.ordered ? 2.4 : 1.2;
      picture.append(svg("path", { class: "edge", d, stroke, "stroke-width": thickness, "stroke-dasharray": solid ? null : "1 4" }));
    });
    values.forEach((value, k) => {
      const r = along.ordered && values.length > 6 ? 2 : 4;
      const dot = svg("circle", { cx: xs[k], cy: y(value), r, stroke, fill: seen[k] ? stroke : "#fff" });
      picture.append(withTooltip(dot, `${along.name}: ${along.labels[k]}\n${lines.name}: ${lines.labels[line]}\n${plot.output}: ${number(value)}`));
    });
  });

  const keys = lines.labels.map((label, k) => html("span", { class: "name" }, html("i", { style: `background: ${colors[k]}` }), label));
  return html(
    "figure",
    {},
    html("h3", { class: "name" }, pairName(plot), " ", html("span", { class: `verdict ${plot.verdict}` }, `${percent(plot.interaction)}`)),
    html("p", { class: "legend" }, html("span", { class: "name" }, `A line for each ${lines.name}:`), keys),
    picture,
    plot.note ? html("figcaption", {}, plot.note) : null,
  );
}

figures.effects = (holder, section) => holder.append(...section.plots.map(effectPlot));
