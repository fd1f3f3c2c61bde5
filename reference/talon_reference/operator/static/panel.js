// Talon's panel in the Sovereign console. Whatever the server says enters the page as text.
import API from "/js/api.js";
import bus from "/js/ui-ext/bus.js";
import { registerPanel } from "/js/ui-ext/panels.js";

import { h, notice } from "./dom.js";
import { launchForm } from "./launch.js";
import { runDetail, runList } from "./runs.js";

const PANEL_ID = "talon";
const REFRESH_MS = 2000;

const server = {
  get: (path) => API.requestHost(`/api/talon${path}`),
  post: (path, body, key) =>
    API.requestHost(`/api/talon${path}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "Idempotency-Key": key },
      body: JSON.stringify(body),
    }),
  // A plain link would go without the console's API key.
  async download(href) {
    const response = await fetch(href, { headers: await API.applyAuth({}) });
    if (!response.ok) throw new Error((await response.json()).detail);
    return response.blob();
  },
};

let refresh = async () => {};
let timer = null;

function mount(container) {
  const detail = runDetail(server);
  const select = (runId) => {
    list.select(runId);
    detail.show(runId);
  };
  const list = runList(server, select);
  const launch = h("section", { "aria-label": "Launch" });

  async function loadCatalog() {
    launch.replaceChildren(h("h2", {}, "Launch"), notice("Loading the catalog…"));
    try {
      launch.lastChild.replaceWith(launchForm(await server.get("/catalog"), server, select));
    } catch (error) {
      const retry = h("button", { onclick: loadCatalog }, "Try again");
      launch.lastChild.replaceWith(notice(`The catalog cannot be read: ${error.message}`, "alert"), retry);
    }
  }

  container.replaceChildren(h("div", { class: "talon" }, launch, list.element, detail.element));
  refresh = () => Promise.all([list.refresh(), detail.refresh()]);
  loadCatalog();
  watch(true);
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
