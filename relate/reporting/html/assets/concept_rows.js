// A picked row of a concept model: its input, its concepts beside their labels, and what to check first.

const nameCell = (...children) => html("td", { class: "name" }, children);

function conceptList(titles, lines) {
  const headings = titles.map((title) => html("th", { scope: "col" }, title));
  const head = html("thead", {}, html("tr", {}, headings));
  const table = html("table", { class: "cells" }, head, html("tbody", {}, lines));
  return html("div", { class: "scroll concept-list", tabindex: 0 }, table);
}

function inputPreview(inputs) {
  if (!inputs.length) return null;
  const shown = inputs.map(({ image, text }) => {
    if (image) return html("img", { src: image, alt: "This row’s input" });
    return html("blockquote", { class: "name" }, text);
  });
  return html("div", { class: "concept-input" }, html("h4", {}, "The input"), shown);
}

function conceptLine({ concept, value, probability, label, wrong }, labelled) {
  const confidence =
    probability === null ? null : html("span", { class: "aside" }, ` ${probability > 0.99 ? "over 99%" : percent(probability)}`);
  const cells = [nameCell(concept), nameCell(value, confidence)];
  if (labelled) cells.push(nameCell(label ?? MISSING, wrong ? html("b", {}, " ✗ wrong") : null));
  return html("tr", { class: wrong ? "wrong" : null }, cells);
}

function predictedConcepts(concepts) {
  const labelled = concepts.some((concept) => concept.label !== null);
  const titles = ["Concept", "Predicted"];
  let heading = "Its concepts";
  if (labelled) {
    const wrong = concepts.filter((concept) => concept.wrong).length;
    heading += `: ${wrong || "none"} wrong`;
    titles.push("Label");
  }
  const lines = concepts.map((concept) => conceptLine(concept, labelled));
  return html("div", {}, html("h4", {}, heading), conceptList(titles, lines));
}

// What the prediction would be if the concept had its other value.
function predictionAfter(check) {
  if (check.then === null) return MISSING;
  return check.changes ? html("b", {}, check.then) : `still ${check.then}`;
}

function conceptsToCheck(checks, rule) {
  const lines = checks.map((check) => {
    const gain = html("td", {}, check.gain < 0.0005 ? "<0.001" : fixed(check.gain, 3));
    const alternative = nameCell(check.alternative ?? MISSING);
    return html("tr", {}, nameCell(check.concept), gain, alternative, nameCell(predictionAfter(check)));
  });
  const list = conceptList(["Concept", "Gain, nats", "If instead", "Prediction"], lines);
  const note =
    "Gain is what the answer is expected to tell about the target. The order does not look at the labels.";
  const notes = html("p", { class: "note" }, `${note} ${rule}`);
  return html("div", {}, html("h4", {}, "What to check first"), list, notes);
}

rowExtras.push((_, place) => {
  const section = sectionOf("concepts");
  const row = section?.rows[place];
  if (!row) return null;
  const checks = conceptsToCheck(row.checks, section.if_instead);
  const parts = [inputPreview(row.inputs), predictedConcepts(row.concepts), checks];
  return html("div", { class: "concept-row" }, parts);
});
