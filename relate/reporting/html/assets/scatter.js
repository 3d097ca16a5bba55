// Dependence against interaction.

const MARKS = {
  both: "M0 -7.5L7.5 0L0 7.5L-7.5 0z",
  interacting: "M0 -6.5L6.5 5H-6.5z",
  dependent: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0",
  neither: "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0",
};

figures.scatter = (holder) => {
  const points = pairs.filter((pair) => pair.verdict !== "untested");
  if (!points.length) return holder.append(html("p", {}, "No pair has both figures, so there is nothing to draw."));
  // Without dependence figures there is no scale across, only a half for each answer.
  const measured = report.rule.dependence !== null;
  const width = Math.min(1060, Math.max(360, holder.clientWidth));
  const [height, left, right, top, bottom, floor] = [480, 70, width - 6, 8, 426, 0.001];
  const strip = measured ? Math.max(54, 0.08 * width) : (right - left) / 2;
  const across = scale(Math.log10(floor), Math.log10(3 * largest(points.map((p) => p.dependence ?? 0), 0.4)), left + strip + 14, right);
  const up = scale(Math.log10(floor), Math.log10(1.8 * largest(points.map((p) => p.interaction), 0.2)), bottom - 14, top);
  const x = (value) => across(Math.log10(Math.max(value, floor)));
  const y = (value) => up(Math.log10(Math.max(value, floor)));
  const picture = svg("svg", { class: "scatter", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Dependence against interaction" });
  const text = (px, py, words, attributes = {}) =>
    picture.append(svg("text", { x: px, y: py, class: "quiet", "text-anchor": "middle", ...attributes }, words));

  const [cutX, cutY] = [measured ? x(report.rule.dependence) : left + strip, y(report.rule.interaction)];
  const taken = [];
  for (const [verdict, x0, x1, y0, y1] of [
    ["interacting", left, cutX, top, cutY],
    ["both", cutX, right, top, cutY],
    ["neither", left, cutX, cutY, bottom],
    ["dependent", cutX, right, cutY, bottom],
  ]) {
    picture.append(svg("rect", { x: x0, y: y0, width: x1 - x0, height: y1 - y0, fill: `var(--${verdict})`, opacity: 0.055 }));
    text(x1 - 10, y0 + 19, verdict, { "text-anchor": "end", style: `fill: var(--${verdict}); font-size: 14px; font-weight: 700` });
    taken.push([x1 - 90, y0, x1, y0 + 24]);
  }
  for (const value of [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100]) {
    const lead = value === floor ? "≤ " : "";
    if (measured && x(value) < right - 8 && (width > 700 || [0.01, 0.1, 1, 10, 100].includes(value))) text(x(value), bottom + 18, lead + value);
    if (y(value) > top + 6) text(left - 8, y(value) + 4, lead + percent(value), { "text-anchor": "end" });
  }
  text(left + strip / 2, bottom + 18, "no edge");
  if (!measured) text(left + 1.5 * strip, bottom + 18, "edge kept");
  picture.append(
    svg("path", { d: `M${left + strip} ${top}V${bottom}`, stroke: "#fff", "stroke-width": 4 }),
    svg("path", { d: `M${cutX} ${top}V${bottom}M${left} ${cutY}H${right}`, stroke: "var(--soft)", "stroke-dasharray": "4 4" }),
  );
  text((left + right) / 2, height - 8, `Dependence in the data${measured ? " (nats per row)" : ""}`, { style: "font-size: 13px; fill: var(--ink)" });
  text(0, 0, "Interaction in the model (share of the output’s spread)", {
    transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`,
    style: "font-size: 13px; fill: var(--ink)",
  });

  // Pairs without an edge are spread across their strip.
  const marks = points.map((pair, k) => ({
    pair,
    px: pair.kept && measured ? x(pair.dependence) : left + (pair.kept ? strip : 0) + 10 + (jitter(k) + 0.5) * (strip - 20),
    py: y(pair.interaction),
  }));
  // Thousands of grey marks fall on the same few spots, and one at each is enough.
  const spots = new Map(marks.map((mark, k) => [mark.pair.verdict === "neither" && !mark.pair.may_hide ? [mark.px >> 1, mark.py >> 1].join() : k, mark]));
  for (const { pair, px, py } of [...spots.values()].reverse()) {
    const mark = svg(
      "g",
      { transform: `translate(${px} ${py})` },
      svg("path", { d: MARKS[pair.verdict], fill: `var(--${pair.verdict})`, opacity: pair.verdict === "neither" ? 0.4 : 0.85 }),
      pair.may_hide ? svg("circle", { r: 9, fill: "none", stroke: "#c98a00", "stroke-width": 1.5 }) : null,
    );
    picture.append(withTooltip(about(mark, pair.source, pair.target), describePair(pair)));
    const plot = plots.get(pairKey(pair));
    if (plot) fill(mark, { cursor: "pointer", click: () => plotGallery.show(plot) }, []);
    if (pair.verdict !== "neither") taken.push([px - 6, py - 6, px + 6, py + 6]);
  }

  // The strongest pairs of each verdict are named, wherever a name fits without covering anything.
  const free = (a) => a[0] > left && a[2] < right && taken.every((b) => a[2] < b[0] || b[2] < a[0] || a[3] < b[1] || b[3] < a[1]);
  for (const verdict of ["both", "interacting", "dependent"]) {
    for (const { pair, px, py } of marks.filter((mark) => mark.pair.verdict === verdict).slice(0, 6)) {
      const name = `${shorten(pair.source, 24)} · ${shorten(pair.target, 24)}`;
      const span = textWidth(name);
      const box = [[12, 0], [-12 - span, 0], [-span / 2, -17], [-span / 2, 17], [6, -14], [6, 14]]
        .map(([dx, dy]) => [px + dx, py + dy - 7, px + dx + span, py + dy + 7])
        .find(free);
      if (!box) continue;
      taken.push(box);
      picture.append(about(svg("text", { x: box[0], y: box[1] + 11, class: "halo" }, name), pair.source, pair.target));
    }
  }
  holder.append(picture);
};
