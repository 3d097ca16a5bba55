// Which columns act together: the top pairs, whether the data back them, and their plots.

const plotIn = (plots, pair) =>
  plots?.find((plot) => pairEnds(plot).every((end) => pairEnds(pair).includes(end)));
const plotOf = (pair) => plotIn(sectionOf("effects")?.plots, pair);
// The pairs that the first sentence on interactions names.
const leadingPairs = () => report.findings.find((finding) => finding.section === "effects").pairs.map(pairOfEnds);
// `show(plot)` brings one plot into view, and is set once the gallery is drawn.
const plotGallery = { wanted: null, show: null };

function linkTo(section, words, pair, show) {
  function click(event) {
    event.preventDefault();
    show();
  }
  const label = `Plot of ${pairName(pair)}`;
  return html("a", { class: "to-plot", href: `#${section}`, "aria-label": label, click }, words);
}

function plotLink(pair, words = "plot") {
  const plot = plotOf(pair);
  return plot ? linkTo("effects", words, pair, () => plotGallery.show(plot)) : null;
}

// A link to the plot of each pair that a finding names.
figures.namedPlots = (holder, section) => {
  const named = report.findings[holder.dataset.position].pairs.map(pairOfEnds);
  const link = ["graph", "redundancy"].includes(section.id) ? countsLink : plotLink;
  for (const pair of named) holder.append(link(pair, named.length > 1 ? `plot ${pairName(pair)}` : "plot") ?? "", " ");
};

// The interaction that fills a bar: never less than the least that counts, so that weak pairs look weak.
const strongestInteraction = (among) =>
  largest(
    among.map((pair) => pair.interaction),
    report.rule.interaction,
  );

// An error that would round to 0% is left out.
const interactionError = (pair) =>
  pair.interaction_stderr >= 0.0005 ? plusMinus(percent(pair.interaction_stderr)) : null;

function backing(pair) {
  if (pair.backed === null) return withTooltip(html("span", {}, MISSING), "not tested");
  if (pair.backed) return html("span", { class: "backed" }, "✓ backed");
  if (pair.missed) return html("span", { class: "unbacked" }, "missed");
  return html("span", { class: "unbacked" }, pair.too_few_rows ? "undecided" : "ruled out");
}

figures.missedPairs = (holder, section) => {
  const fields = [{ title: "Pair, from the one that explains most", cell: (pair) => [pairNames(pair), " ", plotLink(pair)] }];
  holder.append(...shortTable(section.missed, fields, { noun: "pairs", columnsOf: pairEnds }));
};

figures.pairRanking = (holder, section) => {
  const fullBar = strongestInteraction(section.pairs);
  function size(pair) {
    const tone = pair.interacting ? "interaction" : "neither";
    return sizedBar(pair.interaction / fullBar, tone, percent(pair.interaction), interactionError(pair));
  }
  const fields = [
    { title: "Pair", cell: (pair) => [pairNames(pair), " ", plotLink(pair)] },
    { title: "Size", style: "measure", cell: size },
  ];
  if (report.counts.backed !== null) fields.push({ title: "In the data", cell: backing });
  holder.append(...shortTable(section.pairs, fields, { noun: "pairs", columnsOf: pairEnds }));
};

figures.interaction = (holder, section) => {
  const strongest = strongestInteraction(section.pairs);
  const edges = section.pairs.map((pair) => ({
    source: pair.source,
    target: pair.target,
    share: pair.interaction / strongest,
    color: pair.interacting ? "var(--interacting)" : AXIS_GREY,
    dashed: !pair.interacting,
    tooltip: describePair(pairsByKey.get(pairKey(pair)) ?? pair),
  }));
  growingRing(holder, edges, "The pairs that the model combines");
};

// Log-odds keep their spacing, on which parallel lines mean no interaction, but are marked as chances.
function outputAxis(plot) {
  const range = extent(plot.values.flat());
  const title = report.unit.plain && plot.output === report.output ? report.unit.subject : plot.output;
  const axis = numericAxis(title, range, 5);
  if (!report.unit.chance) return axis;
  const marks = axis.marks.map(([logOdds]) => [logOdds, chance(logOdds)]);
  return { range, title: `${report.unit.chance_word} (log-odds scale)`, marks };
}

// The axis of the column that the lines run along. Categories stand at 0, 1, 2 and so on.
function alongAxis(along) {
  if (along.positions) return numericAxis(along.name, extent(along.positions), 4);
  const marks = along.ticks.map((k) => [k, along.labels[k]]);
  return { title: along.name, range: [-0.4, along.labels.length - 0.6], marks };
}

// The line for one value of the second column. It is dotted, with hollow dots, where no rows were seen.
function drawEffectLine({ picture, x, y }, plot, line, stroke) {
  const { along, lines } = plot;
  const [values, seen] = [plot.values[line], plot.seen[line]];
  const points = values.map((value, k) => [x(along.positions?.[k] ?? k), y(value)]);

  for (let k = 1; k < points.length; k++) {
    const solid = seen[k - 1] && seen[k];
    const d = `M${points[k - 1].join(" ")}L${points[k].join(" ")}`;
    const style = {
      "stroke-width": solid && along.ordered ? 2.4 : 1.2,
      "stroke-dasharray": solid ? null : "1 4",
    };
    picture.append(svg("path", { class: "edge", d, stroke, ...style }));
  }
  const r = along.ordered && values.length > 6 ? 2 : 3.5;
  points.forEach(([cx, cy], k) => {
    const dot = svg("circle", { cx, cy, r, stroke, fill: seen[k] ? stroke : "#fff" });
    const words = [
      `${along.name}: ${along.labels[k]}`,
      `${lines.name}: ${lines.labels[line]}`,
      `${plot.output}: ${number(values[k])}`,
    ];
    picture.append(withTooltip(dot, words.join("\n")));
  });
}

// An interaction plot: the output along one column of a pair, with a line for each value of the other.
function effectPlot(plot) {
  const { along, lines } = plot;
  const frame = chart(`Effect of ${pairName(plot)}`, alongAxis(along), outputAxis(plot));
  const colors = palette(lines.labels.length, lines.ordered);
  plot.values.forEach((_, line) => drawEffectLine(frame, plot, line, colors[line]));

  const backed = plot.backed === null ? null : [" ", backing(plot)];
  const size = html("span", { class: "aside" }, percent(plot.interaction), backed);
  const title = html("h4", {}, pairNames(plot), " ", size);
  const key = legend(`A line for each ${lines.name}:`, lines.labels, colors);
  const caption = plot.note ? html("figcaption", {}, plot.note) : null;
  return about(html("figure", { tabindex: -1 }, title, key, frame.picture, caption), ...pairEnds(plot));
}

// The gallery opens on a few plots, among them the one that a link asked for, the selected column's,
// or else the one that the first screen names.
figures.effects = (holder, section) => {
  const gallery = html("div", { class: "gallery" });
  function isWanted(plot) {
    if (plotGallery.wanted) return plot === plotGallery.wanted;
    if (selection.name !== null) return pairEnds(plot).includes(selection.name);
    return leadingPairs().some((pair) => plotOf(pair) === plot);
  }
  plotGallery.wanted = null;
  selection.redraws.push(() => (plotGallery.wanted = null));
  const { button, draw, nodeOf } = shortList(gallery, section.plots, 6, "plots", effectPlot, isWanted);

  plotGallery.show = (plot) => {
    const wouldFade = selection.name !== null && !pairEnds(plot).includes(selection.name);
    if (wouldFade) select(null);
    plotGallery.wanted = plot;
    draw();
    markSelection();
    nodeOf(plot).scrollIntoView({ block: "center" });
    nodeOf(plot).focus({ preventScroll: true });
  };
  holder.append(gallery, html("p", { class: "controls" }, button));
};
