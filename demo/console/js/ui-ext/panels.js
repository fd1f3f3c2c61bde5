export function registerPanel({ gate, render }) {
  if (gate()) render(document.querySelector("main"));
}
