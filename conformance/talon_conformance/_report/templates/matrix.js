addEventListener("click", ({ target }) => {
  const id = target.closest("[data-opens]")?.dataset.opens;
  if (id) {
    setAddress(id);
    showAddressed();
  }
  target.closest(".close")?.closest("dialog").close();
});
addEventListener("close", ({ target }) => target === addressed() && !target.open && setAddress(""), true);
