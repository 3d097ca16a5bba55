for (const holder of document.querySelectorAll("[data-figure]")) {
  figures[holder.dataset.figure](holder, sectionOf(holder.dataset.section ?? holder.closest("section").id));
}
