"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function whenLoaded(action) {
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", action);
  else action();
}

function setAddress(id) {
  history.replaceState(null, "", `#${encodeURIComponent(id).replaceAll("%2F", "/")}`);
}

function addressed() {
  const name = location.hash.slice(1);
  try {
    return document.getElementById(name) ?? document.getElementById(decodeURIComponent(name));
  } catch {
    return null; // a stray % in the address
  }
}

function showAddressed() {
  const target = addressed();
  all("dialog[open]").filter((it) => it !== target).forEach((it) => it.close());
  if (!target) return;
  if (target.matches("dialog")) return target.showModal();
  if (target.closest("[hidden]")) {
    document.querySelector(".filter").reset();
    applyFilter();
  }
  for (let part = target; part; part = part.parentElement) {
    if (part.matches("details")) part.open = true;
  }
  target.scrollIntoView();
}

// An item is found by its own words, and by those of the groups that hold it.
function wordsOf(item) {
  let words = "";
  for (let part = item; part; part = part.parentElement) words += ` ${part.dataset.words ?? ""}`;
  return words.toLowerCase();
}

function applyFilter() {
  const form = document.querySelector(".filter");
  if (!form) return;
  const wanted = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const kind = form.kind.value;
  const items = all("[data-item]");
  for (const item of items) {
    const words = wordsOf(item);
    const isOfKind = !kind || item.dataset.item.split(" ").includes(kind);
    item.hidden = !(isOfKind && wanted.every((word) => words.includes(word)));
  }
  for (const group of all("[data-group]")) {
    group.hidden = !group.querySelector("[data-item]:not([hidden])");
  }
  const shown = items.filter((item) => !item.hidden).length;
  const count = `${shown} of ${items.length} ${form.dataset.noun} shown`;
  form.querySelector("output").textContent = wanted.length || kind ? count : "";
}

addEventListener("input", (event) => event.target.closest(".filter") && applyFilter());
addEventListener("submit", (event) => event.preventDefault());
addEventListener("pageshow", applyFilter); // a reload may have kept what was typed
addEventListener("hashchange", showAddressed);
addEventListener("click", ({ target }) => {
  const details = target.closest("summary")?.parentElement;
  if (details?.id && !details.open) setAddress(details.id);
  // A link to the present address raises no `hashchange`.
  if (location.hash && target.closest("a")?.hash === location.hash) showAddressed();
});
whenLoaded(showAddressed);
