// The two ways to launch: an issue with choices, and a batch as it was approved.
import { button, field, h, notice, section } from "./dom.js";
import { memory } from "./memory.js";
import { titleOf } from "./words.js";

const nameIn = (rows, key, id) => rows.find((row) => row[key] === id)?.display_name ?? id;
const within = (rows, { boundary_id }) => rows.filter((row) => row.boundary_id === boundary_id);
// Two boundaries may use one id.
const repositoryKey = (row) => `${row.boundary_id}/${row.repository_id}`;

function numberIn(text) {
  const number = Number(text.match(/^\s*#?(\d+)\s*$/)?.[1]);
  return number >= 1 && number < 2 ** 31 ? number : null;
}

function offer(select, rows, keyOf, chosen) {
  const option = (row) => h("option", { value: keyOf(row), selected: keyOf(row) === chosen && "" }, row.display_name);
  select.replaceChildren(...rows.map(option));
}

export function claimForm(catalog, launcher) {
  const presets = catalog.presets.filter((it) => it.permitted_launch_modes.includes("claim"));
  if (!catalog.launch_modes.includes("claim")) return notice("You may not launch single issues.");
  if (catalog.is_built_in && !catalog.repositories.length) {
    return notice("No repository has a workspace yet. Have the agent call talon_setup_workspace.");
  }
  if (!catalog.repositories.length || !presets.length) {
    return notice("The catalog offers you no repository, or no preset.");
  }

  const draft = memory("sessionStorage", "form", catalog.caller);
  const saved = draft.read();
  const [repository, target, preset] = [1, 2, 3].map(() => h("select", { required: "" }));
  // Not of type number, which drops the other keys in silence, and so makes 1213 of "12, 13".
  const issue = h("input", { inputmode: "numeric", autocomplete: "off", required: "" });
  const complaint = h("div", { class: "talon-complaint" });
  const chosen = () => catalog.repositories[repository.selectedIndex];
  const offerTargets = (id) => offer(target, within(catalog.targets, chosen()), (it) => it.target_id, id);
  offer(repository, catalog.repositories, repositoryKey, saved.repository);
  offer(preset, presets, (it) => it.preset_id, saved.preset);
  offerTargets(saved.target);
  // The number would mean another issue in another repository.
  if (repository.value === saved.repository) issue.value = saved.issue;
  repository.onchange = () => offerTargets(target.value);

  function save() {
    draft.write({ repository: repository.value, target: target.value, preset: preset.value, issue: issue.value });
  }

  async function onsubmit(event) {
    event.preventDefault();
    const number = numberIn(issue.value);
    complaint.replaceChildren(...(number ? [] : [notice("Give the number of one issue, such as 12.", "alert")]));
    if (!number) return;
    const { repository_id, boundary_id, display_name } = chosen();
    const ids = { repository_id, boundary_id, target_id: target.value, preset_id: preset.value };
    const body = { mode: "claim", ...ids, issue: number };
    const exists = await launcher.send({ body, title: titleOf({ ...body, repository_name: display_name }) });
    if (exists && numberIn(issue.value) === number) issue.value = "";
    save();
  }

  return h(
    "form",
    { onsubmit, oninput: save, onchange: save },
    field("Repository", repository),
    field("Target", target),
    field("Preset", preset),
    field("Issue", issue),
    h("button", { class: "talon-primary" }, "Launch"),
    complaint,
  );
}

export function batchSection(catalog, launcher) {
  if (!catalog.launch_modes.includes("batch") || !catalog.batches.length) return null;

  function item({ display_name, ...ids }) {
    const repository = nameIn(within(catalog.repositories, ids), "repository_id", ids.repository_id);
    const target = nameIn(within(catalog.targets, ids), "target_id", ids.target_id);
    const preset = nameIn(catalog.presets, "preset_id", ids.preset_id);
    const title = titleOf({ mode: "batch", batch_name: display_name, repository_name: repository });
    return h(
      "li",
      { class: "talon-actions" },
      button(`Run batch ${display_name}`, () => launcher.send({ body: { mode: "batch", ...ids }, title })),
      h("small", {}, `Always in ${repository}, on ${target}, with ${preset}`),
    );
  }

  return section("Approved batches", {}, h("h2", {}, "Approved batches"), h("ul", {}, ...catalog.batches.map(item)));
}
