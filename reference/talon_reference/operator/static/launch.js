import { h, newKey, notice } from "./dom.js";

const field = (label, control) => h("label", {}, h("span", {}, label), control);
const options = (rows) => rows.map((row, index) => h("option", { value: index }, row.display_name));

export function launchForm(catalog, server, onLaunched) {
  if (!catalog.workflows_available) return notice("Workflows is not running on this host.", "alert");
  if (!catalog.launch_available) return notice("You may watch runs here, but not launch them.");
  const presets = catalog.presets.filter((it) => it.permitted_launch_modes.includes("claim"));
  if (!catalog.repositories.length || !presets.length) {
    return notice("The catalog offers you no repository, or no preset.");
  }

  const repository = h("select", {}, ...options(catalog.repositories));
  const preset = h("select", {}, ...options(presets));
  const target = h("select", { required: "" });
  const issue = h("input", { type: "number", min: 1, step: 1, required: "" });
  const outcome = h("div");
  const chosen = () => catalog.repositories[repository.value];
  const targets = () => catalog.targets.filter((it) => it.boundary_id === chosen().boundary_id);
  repository.onchange = () => target.replaceChildren(...options(targets()));
  repository.onchange();

  // A launch keeps its key until it is accepted, so a double click or a second try starts one run.
  const keys = new Map();
  async function launch(body) {
    const name = JSON.stringify(body);
    if (!keys.has(name)) keys.set(name, newKey());
    outcome.replaceChildren(notice("Launching…"));
    try {
      const accepted = await server.post("/runs", body, keys.get(name));
      keys.delete(name);
      issue.value = "";
      outcome.replaceChildren();
      onLaunched(accepted.run_id);
    } catch (error) {
      outcome.replaceChildren(notice(`Not launched: ${error.message}`, "alert"));
    }
  }

  function claim(event) {
    event.preventDefault();
    launch({
      mode: "claim",
      repository_id: chosen().repository_id,
      boundary_id: chosen().boundary_id,
      target_id: targets()[target.value].target_id,
      preset_id: presets[preset.value].preset_id,
      issue: issue.valueAsNumber,
    });
  }

  const batches = catalog.batches.map(({ display_name, ...ids }) =>
    h("button", { type: "button", onclick: () => launch({ mode: "batch", ...ids }) }, `Run batch ${display_name}`),
  );
  return h(
    "form",
    { onsubmit: claim },
    field("Repository", repository),
    field("Target", target),
    field("Preset", preset),
    field("Issue", issue),
    h("button", { class: "talon-primary" }, "Launch"),
    ...batches,
    outcome,
  );
}
