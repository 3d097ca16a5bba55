// Tables as CSV files.

// As in the CSV files that relate writes, text that a spreadsheet could run gets a leading apostrophe.
function csvCell(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "string") return value ?? "";
  const isNumber = /^[+-]?\d+(\.\d+)?$/.test(value);
  const beforeFormula = /(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠].)/gs;
  const safe = isNumber ? value : value.replace(beforeFormula, "$1'");
  const needsQuotes = /[",\r\n]/.test(safe);
  return needsQuotes ? `"${safe.replaceAll('"', '""')}"` : safe;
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
const recordsButton = (name, records) =>
  downloadButton(name, () => [Object.keys(records[0]), ...records.map(Object.values)]);

figures.stabilityFile = (holder, section) => holder.append(recordsButton("stability", section.edges));
figures.blockFile = (holder, section) => {
  const { columns, rows } = section.blocks[holder.dataset.position];
  holder.append(downloadButton(section.id, () => [columns, ...rows]));
};
