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

function markSelection() {
  const name = paper.printing ? null : selection.name;
  for (const node of document.querySelectorAll(".about")) {
    const chosen = subjects.get(node).includes(name);
    if (node.hasAttribute("aria-pressed")) node.setAttribute("aria-pressed", chosen);
    else node.classList.toggle("dim", name !== null && !chosen), node.classList.toggle("chosen", chosen);
  }
}

function select(name, opener = null) {
  const panel = document.getElementById("selection");
  const fromPanel = panel.contains(document.activeElement);
  if (opener && !panel.contains(opener)) selection.opener = opener;
  selection.name = name;
  selection.redraws.forEach((draw) => draw());
  panel.replaceChildren(...(name === null ? [] : partnersOf(name)));
  panel.hidden = name === null;
  markSelection();
  if (fromPanel) (name === null ? selection.opener : panel.querySelector(".close"))?.focus({ preventScroll: true });
}
addEventListener("keydown", (event) => event.key === "Escape" && selection.name !== null && select(null));

// Makes a node select a column by click, tap or key.
function selects(node, name) {
  const toggle = () => select(selection.name === name ? null : name, node);
  const keydown = (event) => [" ", "Enter"].includes(event.key) && (event.preventDefault(), toggle());
  return about(fill(node, { role: "button", tabindex: 0, "aria-pressed": selection.name === name, click: toggle, keydown }, []), name);
}
const columnName = (name) => selects(html("span", { class: "name column" }, name), name);
const columnNames = (names, between = ", ") => names.flatMap((name, k) => (k ? [between, columnName(name)] : [columnName(name)]));
const pairNames = (pair) => columnNames([pair.source, pair.target], " · ");

function partnersOf(name) {
  const own = pairs.filter((pair) => pair.source === name || pair.target === name);
  const other = (pair) => columnName(pair.source === name ? pair.target : pair.source);
  const line = (title, tone, found, figure) =>
    html(
      "p",
      {},
      html("b", { class: tone }, title),
      found.length ? found.map((pair) => html("span", { class: "partner" }, other(pair), " ", figure(pair))) : html("span", { class: "partner" }, "none found"),
    );
  const column = report.column_table.find((row) => row.column === name);
  const facts = [
    column?.importance == null ? null : `importance ${number(column.importance)}`,
    column?.predictability == null ? null : `${percent(column.predictability)} predictable from the others`,
  ].filter(Boolean);
  const acting = own.filter((pair) => pair.interacting || pair.backed).sort((a, b) => b.interaction - a.interaction);
  const related = own.filter((pair) => pair.dependent).sort((a, b) => b.dependence - a.dependence);
  return [
    html("button", { class: "close", "aria-label": "Clear the selection", click: () => select(null) }, "×"),
    html("p", {}, html("strong", { class: "name" }, name), html("span", { class: "partner" }, facts.join(" · "))),
    report.unit && line("Acts with", "interaction", acting, (pair) => [percent(pair.interaction), pair.backed ? " ✓ " : " ", plotLink(pair)]),
    line("Related to", "dependence", related, (pair) => (pair.association === null ? "" : fixed(pair.association, 2))),
  ].filter(Boolean);
}
