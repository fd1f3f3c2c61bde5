// Strings among the children become text nodes, never markup.
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    // Not as a property, whose handler would swallow the key or click whenever it returns false.
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

export const notice = (text, role = "status") => h("p", { role, class: `talon-${role}` }, text);

export const field = (label, control) => h("label", {}, h("span", {}, label), control);

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", "data-key": label, onclick, ...attributes }, label);

export const gitHubLink = (href, label) =>
  href?.startsWith("https://github.com/")
    ? h("a", { href, target: "_blank", rel: "noopener", "data-key": href }, label)
    : null;

export const actions = (...children) => h("div", { class: "talon-actions" }, ...children);

export const keyed = (element, key) => element.querySelector(`[data-key="${CSS.escape(key)}"]`);

// Redraws only when the data has changed. The keyboard's focus stays on the control with the same
// `data-key`. If that is gone it moves to the enclosing part, and not to some other button.
export function region(element) {
  let drawn = null;
  return (data, build) => {
    if (drawn === JSON.stringify(data)) return;
    drawn = JSON.stringify(data);
    const focused = element.contains(document.activeElement) && document.activeElement;
    element.replaceChildren(...build().filter(Boolean));
    if (!focused) return;
    const next = keyed(element, focused.dataset.key) ?? element.closest("[tabindex]");
    next.focus({ preventScroll: true });
  };
}

export const section = (label, attributes, ...children) =>
  h("section", { "aria-label": label, tabindex: -1, ...attributes }, ...children);

export function saveAs(filename, blob) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: filename }).click();
  URL.revokeObjectURL(url);
}
