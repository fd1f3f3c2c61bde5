// Talon's panel in the Sovereign console. Whatever the server says enters the page as text.
import API from "/js/api.js";
import bus from "/js/ui-ext/bus.js";
import { registerPanel } from "/js/ui-ext/panels.js";

import { follow, place } from "./address.js";
import { runDetail } from "./detail.js";
import { h } from "./dom.js";
import { launchArea } from "./launch.js";
import { runList } from "./list.js";
import { followTab } from "./tab.js";

const PANEL_ID = "talon";
const REFRESH_MS = 2000;

let refresh = () => {};
let timer = null;

// The first click may have changed what lies under the pointer, or moved the focus on purpose.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("a, button")) return;
  event.preventDefault();
  event.stopPropagation();
}

async function mount(container) {
  const launch = launchArea();
  const list = runList();
  const detail = runDetail(list.feed, () => (list.rowOf(place().run) ?? list.element).focus());

  // On a wide screen both fit. On a narrow one the run wins.
  function revealRun() {
    if (!place().run) return;
    list.rowOf(place().run)?.scrollIntoView({ block: "nearest" });
    detail.element.focus({ preventScroll: true });
    const { top } = detail.element.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) detail.element.scrollIntoView();
  }

  function move({ reveal }) {
    const here = place();
    detail.show(here.run);
    const listed = list.show(here);
    if (reveal) revealRun();
    return listed;
  }

  const panel = h("div", { class: "talon" }, h("div", {}, launch.element, detail.element, list.element));
  for (const type of ["mousedown", "click"]) panel.addEventListener(type, ignoreSecondClick, { capture: true });
  container.replaceChildren(panel);
  follow(move);
  refresh = () => (launch.refresh(), list.feed.refresh(), detail.refresh());
  const loaded = Promise.all([launch.refresh(), move({ reveal: false })]);
  watch(true);
  // Only now does everything have its place. Someone who has begun to work is left alone.
  await loaded;
  if (!panel.contains(document.activeElement)) revealRun();
}

function watch(shown) {
  clearInterval(timer);
  if (!shown) return;
  refresh();
  timer = setInterval(refresh, REFRESH_MS);
}

registerPanel({
  panelId: PANEL_ID,
  label: "Talon",
  gate: () => API.hasCapability("talon-operator"),
  render: mount,
});
bus.on("panel:shown", ({ panelId } = {}) => watch(panelId === PANEL_ID));
bus.on("panel:hidden", ({ panelId } = {}) => panelId === PANEL_ID && watch(false));
followTab(PANEL_ID);
