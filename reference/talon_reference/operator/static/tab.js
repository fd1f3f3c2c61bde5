// Keeps the console's tab and the page's address in step. By itself the console always opens on Chat.
import bus from "/js/ui-ext/bus.js";

import { go, isPanelsAddress, place } from "./address.js";

export function followTab(ownId) {
  let placeLeft = null;

  // The console exports no way to switch tabs, so this does what a person would.
  function openIfAddressed() {
    if (isPanelsAddress()) document.querySelector(`.nav-tab[data-panel="${ownId}"]:not(.active)`)?.click();
  }

  bus.on("panel:shown", ({ panelId } = {}) => {
    if (panelId !== ownId && isPanelsAddress()) {
      // Otherwise a reload would take someone from another tab to this one.
      placeLeft = place();
      history.pushState(null, "", location.pathname + location.search);
    } else if (panelId === ownId) {
      if (placeLeft && !isPanelsAddress()) go(placeLeft, { replace: true });
      placeLeft = null;
    }
  });
  addEventListener("popstate", openIfAddressed);
  openIfAddressed();
}
