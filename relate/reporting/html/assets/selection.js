// One column can be selected. Every figure then brings it forward, and a panel lists its partners.

const selection = { name: null, redraws: [], opener: null };
const subjects = new WeakMap();

// Says which columns a node is about, so that it fades while another is selected.
function about(node, ...names) {
  if (!names.length) return node;
  subjects.set(node, names);
  node.classList.add("about");
  return node;
}

// Fades whatever is not about the selected column. Call it after drawing.
function markSelection() {
  const name = paper.printing ? null : selection.name;
  for (const node of document.querySelectorAll(".about")) {
    const chosen = subjects.get(node).includes(name);
    if (node.hasAttribute("aria-pressed")) {
      node.setAttribute("aria-pressed", chosen);
    } else {
      node.classList.toggle("dim", name !== null && !chosen);
      node.classList.toggle("chosen", chosen);
    }
  }
}

// Where the keyboard is, in terms that outlast a redrawing: the node, its figure, and its column.
const placeOf = (node) => ({ node, holder: node.closest("[data-figure]"), name: subjects.get(node)?.[0] });

// Puts the keyboard on the same node; else on the same name in its figure; else on the figure itself.
function returnTo({ node, holder, name }) {
  const names = [...(holder?.querySelectorAll("[role=button]") ?? [])];
  const next = node.isConnected ? node : (names.find((one) => subjects.get(one)?.[0] === name) ?? holder);
  if (next && next === holder) holder.tabIndex = -1;
  next?.focus({ preventScroll: true });
}

// Selects a column, or with null none. The keyboard goes back to `opener` when the panel is closed.
function select(name, opener = null) {
  const panel = document.getElementById("selection");
  const fromPanel = panel.contains(document.activeElement);
  const place = placeOf(document.activeElement);
  if (opener && !panel.contains(opener)) selection.opener = placeOf(opener);
  selection.name = name;
  selection.redraws.forEach((draw) => draw());
  panel.replaceChildren(...(name === null ? [] : partnersOf(name)));
  panel.hidden = name === null;
  markSelection();
  if (!fromPanel) returnTo(place);
  else if (name === null) returnTo(selection.opener);
  else panel.querySelector(".close").focus({ preventScroll: true });
}
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && selection.name !== null) select(null);
});

// Makes a node select a column by click, tap or key.
function selects(node, name) {
  const toggle = () => select(selection.name === name ? null : name, node);
  function keydown(event) {
    if (event.key !== " " && event.key !== "Enter") return;
    event.preventDefault();
    toggle();
  }
  const pressed = selection.name === name;
  fill(node, { role: "button", tabindex: 0, "aria-pressed": pressed, click: toggle, keydown }, []);
  return about(node, name);
}

const columnName = (name) => selects(html("span", { class: "name column" }, name), name);
const columnNames = (names, between = ", ") =>
  names.flatMap((name, k) => (k ? [between, columnName(name)] : [columnName(name)]));
const pairNames = (pair) => columnNames([pair.source, pair.target], " · ");

function columnFacts(name) {
  const column = report.column_table.find((row) => row.column === name);
  const facts = [];
  if (column?.importance != null) facts.push(`importance ${number(column.importance)}`);
  if (column?.predictability != null)
    facts.push(`${percent(column.predictability)} predictable from the others`);
  return facts.join(" · ");
}

// One line of the panel: the other end of each pair that was `found`, with its figure. `answer` is the
// question that it is about, of which some of the column's pairs may not have been asked.
function partnerLine(name, title, tone, found, figureOf, answer = null) {
  const partners = found.map((pair) => {
    const other = pair.source === name ? pair.target : pair.source;
    return html("span", { class: "partner" }, columnName(other), " ", figureOf(pair));
  });
  const others = report.columns.length - 1;
  const untested = answer ? report.untested[answer][report.columns.indexOf(name)] : 0;
  const remarks = [];
  if (!found.length && untested < others) remarks.push("none found");
  if (untested) remarks.push(untested < others ? `${whole(untested)} of ${whole(others)} not tested` : "not tested");
  const remark = remarks.length ? html("span", { class: "partner" }, remarks.join("; ")) : null;
  return html("p", {}, html("b", { class: tone }, title), partners, remark);
}

// What the panel shows of the selected column.
function partnersOf(name) {
  const isOwn = (pair) => pairEnds(pair).includes(name);
  const parts = [
    html("button", { class: "close", "aria-label": "Clear the selection", click: () => select(null) }, "×"),
    html(
      "p",
      {},
      html("strong", { class: "name" }, name),
      html("span", { class: "partner" }, columnFacts(name)),
    ),
  ];
  if (report.unit) {
    const own = pairs.filter(isOwn).sort((a, b) => b.interaction - a.interaction);
    const size = (pair) => [percent(pair.interaction), pair.backed ? " ✓ " : " ", plotLink(pair)];
    const acting = own.filter((pair) => pair.interacting);
    const small = own.filter((pair) => pair.backed && !pair.interacting);
    parts.push(partnerLine(name, "Acts with", "interaction", acting, size, "interacting"));
    if (small.length) parts.push(partnerLine(name, "Backed, but not clearly large", null, small, size));
  }
  const association = (pair) => (pair.association === null ? "" : fixed(pair.association, 2));
  parts.push(partnerLine(name, "Related to", "dependence", relatedPairs.filter(isOwn), association, "dependent"));
  return parts;
}
