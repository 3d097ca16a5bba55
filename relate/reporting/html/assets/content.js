// The page's content, as the chosen class has it, and the choices that outlast a visit to another page.

const wholeReport = JSON.parse(document.getElementById("content").textContent);
const pairKey = (pair) => JSON.stringify([pair.source, pair.target].sort());
const sectionOf = (id) => report.sections.find((section) => section.id === id);
let report, pairs, pairsByKey;

// A class's `view` has the parts of its content that differ from the whole report's.
function useView(view) {
  const own = (section) => ({ ...section, ...view?.sections[section.id] });
  report = { ...wholeReport, ...view, sections: wholeReport.sections.map(own) };
  pairs = report.pairs.data.map((row) => Object.fromEntries(report.pairs.columns.map((key, k) => [key, row[k]])));
  pairsByKey = new Map(pairs.map((pair) => [pairKey(pair), pair]));
}
useView(null);

// After Back, a browser would refill the menus without telling their figures. So every control has
// autocomplete="off", and a choice that should last is kept in the history, which each link adds to.
const choices = { ...history.state };
const saveChoices = () => history.replaceState(choices, "");
addEventListener("hashchange", saveChoices);
addEventListener("popstate", saveChoices);

function remember(menu) {
  choices[menu.id] = menu.selectedIndex;
  saveChoices();
}
function recall(menu, otherwise = 0) {
  menu.selectedIndex = choices[menu.id] < menu.length ? choices[menu.id] : otherwise;
}
