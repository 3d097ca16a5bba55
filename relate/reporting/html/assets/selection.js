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

// Selects a column, or with null none. The keyboard goes back to `opener` when the panel is closed.
function select(name, opener = null) {
  const panel = document.getElementById("selection");
  const fromPanel = panel.contains(document.activeElement);
  if (opener && !panel.contains(opener)) selection.opener = opener;
  selection.name = name;
  selection.redraws.forEach((draw) => draw());
  panel.replaceChildren(...(name === null ? [] : partnersOf(name)));
  panel.hidden = name === null;
  markSelection();
  if (fromPanel) {
    const next = name === null ? selection.opener : panel.querySelector(".close");
    next?.focus({ preventScroll: true });
  }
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

// Runs `draw`, which replaces the contents of some `parts`. If the keyboard was on a column's name in one
// of them, it goes to that name's new node.
function keepingFocus(parts, draw) {
  const part = parts.find((one) => one.contains(document.activeElement));
  const name = subjects.get(document.activeElement)?.[0];
  draw();
  if (!part || name === undefined) return;
  const same = [...part.querySelectorAll("[role=button]")].find((node) => subjects.get(node)?.[0] === name);
  same?.focus({ preventScroll: true });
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

// One line of the panel: the other end of each pair that was `found`, with its figure.
function partnerLine(name, title, tone, found, figureOf) {
  const partners = found.map((pair) => {
    const other = pair.source === name ? pair.target : pair.source;
    return html("span", { class: "partner" }, columnName(other), " ", figureOf(pair));
  });
  if (!partners.length) partners.push(html("span", { class: "partner" }, "none found"));
  return html("p", {}, html("b", { class: tone }, title), partners);
}

// What the panel shows of the selected column.
function partnersOf(name) {
  const own = pairs.filter((pair) => pairEnds(pair).includes(name));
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
    const acting = own
      .filter((pair) => pair.interacting || pair.backed)
      .sort((a, b) => b.interaction - a.interaction);
    const interaction = (pair) => [percent(pair.interaction), pair.backed ? " ✓ " : " ", plotLink(pair)];
    parts.push(partnerLine(name, "Acts with", "interaction", acting, interaction));
  }
  const related = own.filter((pair) => pair.dependent).sort((a, b) => b.dependence - a.dependence);
  const association = (pair) => (pair.association === null ? "" : fixed(pair.association, 2));
  parts.push(partnerLine(name, "Related to", "dependence", related, association));
  return parts;
}
