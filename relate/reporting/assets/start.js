for (const holder of document.querySelectorAll("[data-figure]")) {
  const id = holder.closest("section").id;
  figures[holder.dataset.figure](holder, report.sections.find((section) => section.id === id));
}
