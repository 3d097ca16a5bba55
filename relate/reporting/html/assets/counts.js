// Two related columns against each other, as binned counts.

// `show(pair)` brings one pair's counts into view, and is set once the figure is drawn.
const countsFigure = { show: null };

function countsLink(pair, words = report.unit ? "counts" : "plot") {
  const counted = plotIn(sectionOf("graph").counted.pairs, pair);
  return counted ? linkTo("graph", words, pair, () => countsFigure.show(counted)) : null;
}

// The first column runs across, and the second upward. A count that is too small to store is null.
function countsTable({ source, target, counts }, { axes, fewest }) {
  const labelsOf = (name) => axes.find((axis) => axis.name === name).labels;
  const heading = (label, scope) => html("th", { scope }, html("span", { class: "name" }, shorten(label, 24)));
  const most = largest(counts.flat(), fewest);
  function cell(count) {
    const style = `--depth: ${Math.sqrt((count ?? 1) / most)}`;
    return html("td", { style }, count === null ? `<${fewest}` : count ? whole(count) : "");
  }
  const lines = counts.map((line, k) => html("tr", {}, heading(labelsOf(target)[k], "row"), line.map(cell)));
  const across = labelsOf(source).map((label) => heading(label, "col"));
  const title = html("th", { colspan: across.length, scope: "colgroup" }, columnName(source));
  return html(
    "table",
    { class: "counts" },
    html("caption", {}, columnName(target)),
    html("tbody", {}, lines.reverse()),
    html("tfoot", {}, html("tr", {}, html("td"), across), html("tr", {}, html("td"), title)),
  );
}

figures.counts = (holder, { counted }) => {
  const menu = choiceMenu("pick-counts", counted.pairs.map(pairName), draw);
  const view = html("figure", { class: "scroll" });
  function draw() {
    view.replaceChildren(countsTable(counted.pairs[menu.selectedIndex], counted));
  }
  countsFigure.show = (pair) => {
    choose(menu, counted.pairs.indexOf(pair));
    holder.scrollIntoView({ block: "center" });
    menu.focus({ preventScroll: true });
  };
  holder.append(labelledMenu("Pair ", menu), view);
  draw();
};
