// Strings among the children become text nodes, never markup.
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

export const notice = (text, role = "status") => h("p", { role, class: `talon-${role}` }, text);

export const badge = (word) => h("span", { class: "talon-badge", "data-word": word }, word);

// `crypto.randomUUID` is missing on a console that is served over plain HTTP.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// Redraws only when the data has changed, and leaves the keyboard's focus where it was.
export function region(element) {
  let drawn = null;
  return (data, build) => {
    if (drawn === JSON.stringify(data)) return;
    drawn = JSON.stringify(data);
    const hadFocus = element.contains(document.activeElement);
    const key = document.activeElement?.dataset.key;
    element.replaceChildren(...build().filter(Boolean));
    if (!hadFocus) return;
    const controls = [...element.querySelectorAll("[data-key]")];
    (controls.find((each) => each.dataset.key === key) ?? controls[0])?.focus();
  };
}
