// Tables and galleries that open short, downloads, and printing in full.

// Whatever is cut short on screen is drawn again, whole, for as long as the page is printed.
const paper = { printing: false, redraws: [] };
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

// As in the CSV files that relate writes, text that a spreadsheet could run gets a leading apostrophe.
function csvCell(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "string") return value ?? "";
  const safe = /^[+-]?\d+(\.\d+)?$/.test(value) ? value : value.replace(/(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠].)/gs, "$1'");
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

// `table` gives the headings and then the rows, as arrays.
function downloadButton(name, table) {
  function click() {
    const text = table().map((row) => row.map(csvCell).join(",") + "\n");
    // Without the byte order mark, Excel misreads names that are not ASCII.
    const href = URL.createObjectURL(new Blob(["\ufeff", ...text], { type: "text/csv" }));
    html("a", { href, download: `${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return html("button", { class: "download", "aria-label": `Download ${name}.csv`, click }, "Download CSV");
}
const recordsButton = (name, records) => downloadButton(name, () => [Object.keys(records[0]), ...records.map(Object.values)]);

figures.stabilityFile = (holder, section) => holder.append(recordsButton("stability", section.edges));
figures.blockFile = (holder, section) => {
  const { columns, rows } = section.blocks[holder.dataset.position];
  holder.append(downloadButton(section.id, () => [columns, ...rows]));
};

// Fills `parent` with the first few items, and gives the button that shows them all. Items that
// `wanted` picks out, such as those of the selected column, take the last places.
function shortList(parent, items, few, noun, drawItem, wanted = () => false) {
  const nodes = new Map();
  const nodeOf = (item) => nodes.get(item) ?? nodes.set(item, drawItem(item)).get(item);
  let open = items.length <= few + (parent.tagName === "TBODY" ? 2 : 0);
  const button = html("button", { click: () => ((open = !open), draw(), markSelection()) });
  button.hidden = open;
  function draw() {
    const first = new Set([...new Set([...items.filter(wanted), ...items])].slice(0, few));
    const shown = (open || paper.printing ? items : items.filter((item) => first.has(item))).map(nodeOf);
    // Nodes that stay are not moved, or the keyboard would lose its place.
    for (const node of [...parent.children]) if (!shown.includes(node)) node.remove();
    shown.forEach((node, k) => parent.children[k] === node || parent.insertBefore(node, parent.children[k] ?? null));
    button.textContent = open ? `Show only ${few}` : `Show all ${whole(items.length)} ${noun}`;
    button.setAttribute("aria-expanded", open);
  }
  paper.redraws.push(draw);
  selection.redraws.push(draw);
  draw();
  return { button, draw };
}

// A table that opens on its first rows. A field has a title, a cell, and may have a unit and a style.
function shortTable(items, fields, { few = 10, noun = "rows", columnsOf = () => [], tools = [], style = "" } = {}) {
  const heading = (field) => html("th", { class: field.style, scope: "col" }, field.title, field.unit ? html("small", {}, field.unit) : null);
  const body = html("tbody");
  const row = (item) => about(html("tr", {}, fields.map((field) => html("td", { class: field.style }, field.cell(item)))), ...columnsOf(item));
  const { button } = shortList(body, items, few, noun, row, (item) => columnsOf(item).includes(selection.name));
  const table = html("table", { class: style }, html("thead", {}, html("tr", {}, fields.map(heading))), body);
  return [html("div", { class: "scroll" }, table), html("p", { class: "controls" }, button, tools)];
}
