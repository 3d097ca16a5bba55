// Tables and galleries that open short, menus, and printing.

// Paper gets a summary, in which every list is short; or on request everything, with every list whole.
const paper = { printing: false, everything: false, redraws: [] };
// A summary has one line of each gallery.
const PLOTS_ON_PAPER = 3;
const printsEverything = () => paper.printing && paper.everything;
function setPrinting(printing) {
  if (printing === paper.printing) return;
  paper.printing = printing;
  for (const details of document.querySelectorAll("details")) {
    if (printing) details.dataset.wasOpen = details.open;
    details.open = printing || details.dataset.wasOpen === "true";
  }
  paper.redraws.forEach((draw) => draw());
  markSelection();
}
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));

figures.printChoice = (holder) => {
  function change() {
    paper.everything = box.checked;
    document.body.classList.toggle("everything", box.checked);
  }
  const box = html("input", { type: "checkbox", id: "print-everything", change });
  box.checked = paper.everything;
  holder.append(html("label", {}, box, "Print everything, not a summary"));
};

// Draws a figure now, and again whenever the selection changes or the page is printed.
function keepDrawn(draw) {
  paper.redraws.push(draw);
  selection.redraws.push(draw);
  draw();
}

// Like replaceChildren, but nodes that stay are not moved, or the keyboard would lose its place.
function updateChildren(parent, nodes) {
  for (const child of [...parent.children]) {
    if (!nodes.includes(child)) child.remove();
  }
  nodes.forEach((node, k) => {
    if (parent.children[k] !== node) parent.insertBefore(node, parent.children[k] ?? null);
  });
}

// The first `few` items, in their order. Those that are `wanted` take the last places.
function firstFew(items, few, wanted) {
  const byPriority = [...new Set([...items.filter(wanted), ...items])];
  const chosen = new Set(byPriority.slice(0, few));
  return items.filter((item) => chosen.has(item));
}

// Fills `parent` with the first few items, among them those that `wanted` picks out, such as the
// selected column's. Gives the button that shows them all, a way to draw again, and each item's node.
function shortList(parent, items, few, noun, drawItem, wanted = () => false) {
  const nodes = new Map();
  function nodeOf(item) {
    if (!nodes.has(item)) nodes.set(item, drawItem(item));
    return nodes.get(item);
  }

  const spare = parent.tagName === "TBODY" ? 2 : 0; // two more rows take no more room than the button
  let open = items.length <= few + spare;
  const button = html("button", { click: toggle });
  button.hidden = open;

  function toggle() {
    open = !open;
    draw();
    markSelection();
  }
  function draw() {
    const room = paper.printing && parent.matches(".gallery") ? PLOTS_ON_PAPER : few;
    const inFull = paper.printing ? paper.everything || items.length <= room + spare : open;
    const shown = inFull ? items : firstFew(items, room, wanted);
    updateChildren(parent, shown.map(nodeOf));
    button.textContent = open ? `Show only ${few}` : `Show all ${whole(items.length)} ${noun}`;
    button.setAttribute("aria-expanded", open);
  }
  keepDrawn(draw);
  return { button, draw, nodeOf };
}

// A menu that calls `change`, and whose choice outlasts Back and a change of class.
function choiceMenu(id, labels, change, first = 0) {
  const options = labels.map((label) => html("option", {}, label));
  const menu = html("select", { id }, options);
  recall(menu, first);
  menu.addEventListener("change", () => {
    remember(menu);
    change();
  });
  return menu;
}
function choose(menu, place) {
  menu.selectedIndex = place;
  menu.dispatchEvent(new Event("change"));
}
const labelledMenu = (label, menu, ...beside) =>
  html("p", { class: "choice" }, html("label", {}, label, menu), beside);

const unitOf = (field) => (field.unit ? html("small", {}, field.unit) : null);

// A table that opens on its first rows. A field has a title, a cell, and may have a unit and a style.
// `columnsOf` gives the columns that an item is about, so that it follows the selection.
function shortTable(
  items,
  fields,
  { few = 10, noun = "rows", columnsOf = () => [], tools = [], style = "" } = {},
) {
  function drawRow(item) {
    const cells = fields.map((field) => html("td", { class: field.style }, field.cell(item)));
    return about(html("tr", {}, cells), ...columnsOf(item));
  }
  const isSelected = (item) => columnsOf(item).includes(selection.name);
  const body = html("tbody");
  const { button } = shortList(body, items, few, noun, drawRow, isSelected);

  const headings = fields.map((field) =>
    html("th", { class: field.style, scope: "col" }, field.title, unitOf(field)),
  );
  const table = html("table", { class: style }, html("thead", {}, html("tr", {}, headings)), body);
  return [html("div", { class: "scroll" }, table), html("p", { class: "controls" }, button, tools)];
}
