// The top of the panel: whatever the catalog lets this login launch.
import { h, notice, region, section } from "./dom.js";
import { Feed } from "./feed.js";
import { batchSection, claimForm } from "./forms.js";
import { launcher } from "./launcher.js";
import { get } from "./server.js";

export function launchArea() {
  const element = h("div", { class: "talon-launch", tabindex: -1 });
  const draw = region(element);
  const launchSection = (...children) => section("Launch", {}, h("h2", {}, "Launch"), ...children);
  let launches = null;

  function view(catalog) {
    if (!catalog) return [launchSection(feed.notice("Loading the catalog…", "The catalog cannot be read"))];
    if (!catalog.workflows_available) return [launchSection(notice("Workflows is not running on this host.", "alert"))];
    if (!catalog.launch_available) return [launchSection(notice("You may watch runs here, but not launch them."))];
    launches ??= launcher(catalog.caller);
    return [launchSection(claimForm(catalog, launches)), batchSection(catalog, launches), launches.element];
  }

  const show = () => draw(feed.data ?? [feed.trouble], () => view(feed.data));
  const feed = new Feed((signal) => get("/catalog", signal), show);

  // The catalog is asked until it offers something. After that a new form would lose the focus.
  function refresh() {
    launches?.refresh();
    return feed.data?.workflows_available && feed.data.repositories.length ? null : feed.refresh();
  }

  show();
  return { element, refresh };
}
