// The place in the panel, kept in the page's address: `#talon?run=ID&q=WORDS&outcome=WORD&after=CURSOR`.
// There is one `after` for each page that has been turned.
import { h } from "./dom.js";
import { OUTCOMES } from "./words.js";

const PREFIX = "#talon?";
let onMove = () => {};

export const isPanelsAddress = () => location.hash.startsWith(PREFIX);

export function place() {
  const query = new URLSearchParams(isPanelsAddress() ? location.hash.slice(PREFIX.length) : "");
  return {
    run: query.get("run") ?? "",
    q: query.get("q") ?? "",
    outcome: Object.hasOwn(OUTCOMES, query.get("outcome")) ? query.get("outcome") : "",
    after: query.getAll("after"),
  };
}

function addressWith(changes) {
  const { after, ...rest } = { ...place(), ...changes };
  const pairs = [...Object.entries(rest), ...after.map((cursor) => ["after", cursor])];
  return PREFIX + new URLSearchParams(pairs.filter(([, value]) => value));
}

// With `replace`, Back skips the place that is left. With `reveal`, the run gets the focus.
export function go(changes, { replace = false, reveal = false } = {}) {
  const address = addressWith(changes);
  if (replace || address === location.hash) history.replaceState(history.state, "", address);
  else history.pushState(null, "", address);
  onMove({ reveal });
}

export function runLink(runId, attributes, ...children) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // for a new tab or window
    event.preventDefault();
    go({ run: runId }, { reveal: true });
  }
  return h("a", { href: addressWith({ run: runId }), "data-key": runId, onclick, ...attributes }, ...children);
}

export function follow(listener) {
  onMove = listener;
}

// Later, because the browser restores its old scroll position after this event.
addEventListener("popstate", () => setTimeout(() => onMove({ reveal: true })));
