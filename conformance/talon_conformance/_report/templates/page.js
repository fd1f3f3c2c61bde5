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
  return words;
}

const isShown = (part) => !part.closest("[hidden]");

function countOf(noun, within, isFiltered) {
  const parts = all(`[data-noun="${noun}"]`, within);
  const nouns = parts.length === 1 ? noun : `${noun.replace(/ry$/, "rie")}s`;
  return `${isFiltered ? `${parts.filter(isShown).length} of ` : ""}${parts.length} ${nouns}`;
}

// What was matched may lie in a closed part, so each word is quoted with the text around it.
function excerptsOf(item, wanted) {
  const words = wordsOf(item);
  return wanted.flatMap((word) => {
    const start = words.toLowerCase().indexOf(word);
    const end = start + word.length;
    const mark = Object.assign(document.createElement("mark"), { textContent: words.slice(start, end) });
    return [`…${words.slice(Math.max(0, start - 40), start)}`, mark, `${words.slice(end, end + 40)}… `];
  });
}

function applyFilter() {
  const form = document.querySelector(".filter");
  if (!form) return;
  const wanted = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const kind = form.kind.value;
  const isFiltered = Boolean(wanted.length || kind);
  for (const item of all("[data-item]")) {
    const words = wordsOf(item).toLowerCase();
    const isOfKind = !kind || item.dataset.item.split(" ").includes(kind);
    item.hidden = !(isOfKind && wanted.every((word) => words.includes(word)));
  }
  for (const group of all("[data-group]")) {
    group.hidden = !group.querySelector("[data-item]:not([hidden])");
  }
  for (const count of all("[data-counts]")) {
    count.textContent = countOf(count.dataset.counts, count.closest("[data-group]"), isFiltered);
  }
  for (const place of all(".matches")) {
    const owner = place.closest("[data-item], [data-group]");
    const item = owner.querySelector("[data-item]:not([hidden])") ?? owner;
    place.replaceChildren(...(owner.hidden ? [] : excerptsOf(item, wanted)));
  }
  const nouns = new Set(all("[data-noun]").map((part) => part.dataset.noun));
  const counts = [...nouns].map((noun) => countOf(noun, document, true)).join(", ");
  form.querySelector("output").textContent = isFiltered ? `${counts} shown` : "";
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
