// Draws every figure, at the start and again for each choice of class.

const classMenu = document.getElementById("pick-class");
// Each part of the page as it stands before its figures are drawn. The whole report is view 0.
const undrawnParts = [...document.querySelectorAll("#facts, main > section")].map((part) => [
  part,
  part.cloneNode(true),
]);

function drawFigures() {
  paper.redraws = [];
  selection.redraws = [];
  for (const holder of document.querySelectorAll("[data-figure]")) {
    figures[holder.dataset.figure](holder, sectionOf(holder.dataset.section ?? holder.closest("section").id));
  }
}

function showClass() {
  const place = classMenu.selectedIndex;
  const templates = [...document.querySelectorAll(`template[data-view="${place}"]`)];
  useView(wholeReport.by_class[place - 1]);
  for (const [part, whole] of undrawnParts) {
    const own = templates.find((template) => template.dataset.part === part.id)?.content;
    part.replaceChildren(...(own ?? whole).cloneNode(true).childNodes);
  }
  drawFigures();
  select(selection.name);
}

// The section that is being read stays where it is, though those above it change their lengths.
function switchClass() {
  const middle = (part) => part.getBoundingClientRect().bottom > innerHeight / 3;
  const reading = undrawnParts.map(([part]) => part).find(middle) ?? document.body;
  const top = reading.getBoundingClientRect().top;
  remember(classMenu);
  showClass();
  scrollBy(0, reading.getBoundingClientRect().top - top);
}

if (classMenu) {
  classMenu.addEventListener("change", switchClass);
  recall(classMenu);
  showClass();
} else {
  drawFigures();
}
