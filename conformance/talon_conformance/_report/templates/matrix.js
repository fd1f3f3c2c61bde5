addEventListener("click", ({ target }) => {
  const id = target.closest("[data-opens]")?.dataset.opens;
  if (id) {
    setAddress(id);
    showAddressed();
  }
  target.closest(".close")?.closest("dialog").close();
});
addEventListener("close", ({ target }) => target === addressed() && !target.open && setAddress(""), true);

// A phone shows no scroll bar, so nothing else says that there are more columns.
const widths = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    target.previousElementSibling.hidden = target.scrollWidth <= target.clientWidth;
  }
});
whenLoaded(() => all(".matrix").forEach((table) => widths.observe(table)));
