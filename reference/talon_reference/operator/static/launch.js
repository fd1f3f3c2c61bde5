// The top of the panel: whatever the catalog lets this login launch.
import { button, h, notice, section } from "./dom.js";
import { batchSection, claimForm } from "./forms.js";
import { launcher } from "./launcher.js";
import { get } from "./server.js";

export function launchArea() {
  const element = h("div", { class: "talon-launch" });
  const launchSection = (...children) => section("Launch", {}, h("h2", {}, "Launch"), ...children);
  let launches = null;

  function view(catalog) {
    if (!catalog.workflows_available) {
      return [launchSection(notice("Workflows is not running on this host.", "alert"), button("Try again", load))];
    }
    if (!catalog.launch_available) return [launchSection(notice("You may watch runs here, but not launch them."))];
    launches = launcher(catalog.caller);
    return [launchSection(claimForm(catalog, launches)), batchSection(catalog, launches), launches.element];
  }

  async function load() {
    element.replaceChildren(launchSection(notice("Loading the catalog…")));
    const parts = await get("/catalog").then(view, (error) => [
      launchSection(notice(`The catalog cannot be read: ${error.message}`, "alert"), button("Try again", load)),
    ]);
    element.replaceChildren(...parts.filter(Boolean));
  }

  return { element, load, recognise: (runs) => launches?.recognise(runs) };
}
