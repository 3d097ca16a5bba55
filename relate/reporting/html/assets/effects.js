// Which columns act together: the top pairs, whether held-out rows back them, and their plots.

const plots = new Map((sectionOf("effects")?.plots ?? []).map((plot) => [pairKey(plot), plot]));
const plotGallery = { wanted: null, show: null };

function plotLink(pair) {
  const plot = plots.get(pairKey(pair));
  const click = (event) => (event.preventDefault(), plotGallery.show(plot));
  return plot ? html("a", { class: "to-plot", href: "#effects", "aria-label": `Plot of ${pairName(pair)}`, click }, "plot") : null;
}

function backing(pair) {
  if (pair.backed === null) return "–";
  if (pair.backed) return html("span", { class: "backed" }, "✓ backed");
  return html("span", { class: "unbacked" }, pair.too_few_rows ? "too few rows" : "not backed");
}

figures.pairRanking = (holder, section) => {
  const most = largest(section.pairs.map((pair) => pair.interaction), report.rule.interaction);
  const size = (pair) => [
    bar(pair.interaction / most, pair.interacting ? "interaction" : "neither"),
    html("span", { class: "number" }, percent(pair.interaction), pair.interaction_stderr >= 0.0005 ? html("small", { class: "error" }, `± ${percent(pair.interaction_stderr)}`) : null),
  ];
  const fields = [
    { title: "Pair", cell: (pair) => [pairNames(pair), " ", plotLink(pair)] },
    { title: "Size", style: "measure", cell: (pair) => html("span", { class: "sized" }, size(pair)) },
    ...(report.counts.backed === null ? [] : [{ title: "Held-out rows", cell: backing }]),
  ];
  holder.append(...shortTable(section.pairs, fields, { noun: "pairs", columnsOf: (pair) => [pair.source, pair.target] }));
};

figures.interaction = (holder, section) => {
  const strongest = largest(section.pairs.map((pair) => pair.interaction), report.rule.interaction);
  const edges = section.pairs.map((pair) => ({
    source: pair.source,
    target: pair.target,
    share: pair.interaction / strongest,
    color: pair.interacting ? "var(--interacting)" : "#8a93a1",
    dashed: !pair.interacting,
    tooltip: describePair(pairsByKey.get(pairKey(pair)) ?? pair),
  }));
  growingRing(holder, edges, "The pairs that the model combines");
};

// Log-odds keep their spacing, on which parallel lines mean no interaction, but are marked as chances.
function outputAxis(plot) {
  const range = extent(plot.values.flat());
  const axis = numericAxis(report.unit.plain && plot.output === report.output ? report.unit.subject : plot.output, range, 5);
  return report.unit.chance ? { range, title: "chance (log-odds scale)", marks: axis.marks.map(([value]) => [value, chance(value)]) } : axis;
}

function effectPlot(plot) {
  const { along, lines } = plot;
  const places = along.positions ?? along.labels.map((_, k) => k);
  const across = along.positions
    ? numericAxis(along.name, extent(places), 4)
    : { title: along.name, range: [-0.4, places.length - 0.6], marks: along.ticks.map((k) => [k, along.labels[k]]) };
  const { picture, x, y } = chart(`Effect of ${pairName(plot)}`, across, outputAxis(plot));
  const xs = places.map(x);
  const colors = palette(lines.labels.length, lines.ordered);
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
      const r = along.ordered && values.length > 6 ? 2 : 3.5;
      const dot = svg("circle", { cx: xs[k], cy: y(value), r, stroke, fill: seen[k] ? stroke : "#fff" });
      picture.append(withTooltip(dot, `${along.name}: ${along.labels[k]}\n${lines.name}: ${lines.labels[line]}\n${plot.output}: ${number(value)}`));
    });
  });
  const figure = html(
    "figure",
    { tabindex: -1 },
    html("h4", {}, pairNames(plot), " ", html("span", { class: "aside" }, percent(plot.interaction), plot.backed === null ? null : [" ", backing(plot)])),
    legend(`A line for each ${lines.name}:`, lines.labels, colors),
    picture,
    plot.note ? html("figcaption", {}, plot.note) : null,
  );
  return about(figure, plot.source, plot.target);
}

figures.effects = (holder, section) => {
  const [gallery, drawn] = [html("div", { class: "gallery" }), new Map()];
  const wanted = (plot) => (plotGallery.wanted ? plot === plotGallery.wanted : [plot.source, plot.target].includes(selection.name));
  selection.redraws.push(() => (plotGallery.wanted = null));
  const { button, draw } = shortList(gallery, section.plots, 6, "plots", (plot) => drawn.set(plot, effectPlot(plot)).get(plot), wanted);
  plotGallery.show = (plot) => {
    if (![null, plot.source, plot.target].includes(selection.name)) select(null);
    plotGallery.wanted = plot;
    draw();
    markSelection();
    drawn.get(plot).scrollIntoView({ block: "center" });
    drawn.get(plot).focus({ preventScroll: true });
  };
  holder.append(gallery, html("p", { class: "controls" }, button));
};
