// A picked row of a concept model: its input, its concepts beside their labels, and what to check first.

rowExtras.push((_, place) => {
  const row = sectionOf("concepts")?.rows[place];
  if (!row) return null;
  const labelled = row.concepts.some((concept) => concept.label !== null);
  const cell = (...children) => html("td", { class: "name" }, children);
  const now = ({ value, probability }) => cell(value, probability === null ? null : html("span", { class: "aside" }, ` ${percent(probability)}`));
  const table = (titles, lines) =>
    html("div", { class: "scroll concept-list", tabindex: 0 }, html("table", { class: "cells" }, html("thead", {}, html("tr", {}, titles.filter(Boolean).map((title) => html("th", { scope: "col" }, title)))), html("tbody", {}, lines)));

  const shown = row.inputs.map(({ image, text }) => (image ? html("img", { src: image, alt: "This row’s input" }) : html("blockquote", { class: "name" }, text)));
  const concepts = row.concepts.map((concept) =>
    html("tr", { class: concept.wrong ? "wrong" : null }, cell(concept.concept), now(concept), labelled ? cell(concept.label ?? "–", concept.wrong ? html("b", {}, " ✗ wrong") : null) : null),
  );
  const checks = row.checks.map((check) =>
    html(
      "tr",
      {},
      cell(check.concept),
      html("td", {}, check.gain < 0.0005 ? "<0.001" : fixed(check.gain, 3)),
      cell(check.alternative ?? "–"),
      cell(check.then === null ? "–" : check.changes ? html("b", {}, check.then) : `still ${check.then}`),
    ),
  );
  const wrong = row.concepts.filter((concept) => concept.wrong).length;
  return html(
    "div",
    { class: "concept-row" },
    shown.length ? html("div", { class: "concept-input" }, html("h4", {}, "The input"), shown) : null,
    html("div", {}, html("h4", {}, labelled ? `Its concepts: ${wrong || "none"} wrong` : "Its concepts"), table(["Concept", "Predicted", labelled && "Label"], concepts)),
    html(
      "div",
      {},
      html("h4", {}, "What to check first"),
      table(["Concept", "Gain, nats", "If instead", "Prediction"], checks),
      html("p", { class: "note" }, "Gain is what the answer is expected to tell about the target. The order does not look at the labels."),
    ),
  );
});
