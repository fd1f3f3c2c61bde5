import { badge, h, newKey, notice, region } from "./dom.js";

const CONTROLS = { queued: ["Cancel"], running: ["Pause", "Cancel"], paused: ["Resume", "Cancel"] };
const titleOf = (run) => (run.issue ? `Issue ${run.issue}` : { claim: "Claim", batch: "Batch" }[run.mode]);
const button = (label, onclick) => h("button", { "data-key": label, onclick }, label);

export function runList(server, onSelect) {
  const body = h("div", {}, notice("Loading runs…"));
  const draw = region(body);
  const cursors = [];
  let selected = null;

  const row = (run) =>
    h(
      "button",
      { "data-key": run.run_id, "aria-current": run.run_id === selected && "true", onclick: () => onSelect(run.run_id) },
      h("strong", {}, titleOf(run)),
      h("small", {}, new Date(run.accepted_at).toLocaleString()),
      badge(run.state),
    );

  async function refresh() {
    const cursor = cursors.at(-1);
    try {
      const page = await server.get(cursor ? `/runs?cursor=${encodeURIComponent(cursor)}` : "/runs");
      if (cursor !== cursors.at(-1)) return;
      draw([page, selected], () => [
        page.runs.length ? h("div", { class: "talon-rows" }, ...page.runs.map(row)) : notice("No runs yet."),
        cursor && button("Newer", () => (cursors.pop(), refresh())),
        page.next_cursor && button("Older", () => (cursors.push(page.next_cursor), refresh())),
      ]);
    } catch (error) {
      draw(error.message, () => [notice(`Runs cannot be listed: ${error.message}`, "alert")]);
    }
  }

  const element = h("section", { "aria-label": "Runs" }, h("h2", {}, "Runs"), body);
  return { element, refresh, select: (runId) => ((selected = runId), refresh()) };
}

export function runDetail(server) {
  const body = h("div", {}, notice("Pick a run to see its state and log."));
  const trouble = h("div");
  const log = h("pre", { tabindex: 0, role: "region", "aria-label": "Log", hidden: "" });
  const draw = region(body);
  let runId = null;

  async function attempt(what, work) {
    trouble.replaceChildren();
    await work().catch((error) => trouble.append(notice(`${what} failed: ${error.message}`, "alert")));
    await refresh();
  }

  const control = (label) =>
    button(label, () => attempt(label, () => server.post(`/runs/${runId}/controls/${label.toLowerCase()}`, {}, newKey())));

  const artifact = ({ label, href, filename }) =>
    button(label, () =>
      attempt("The download", async () => {
        const url = URL.createObjectURL(await server.download(href));
        h("a", { href: url, download: filename }).click();
        URL.revokeObjectURL(url);
      }),
    );

  function view(run) {
    const { disposition, question, failure, pull_request: pull } = run.result ?? {};
    const asks = ["blocked", "clarifying"].includes(disposition);
    return [
      h("h3", { "aria-live": "polite" }, titleOf(run), badge(run.state), run.state === "succeeded" && disposition !== "completed" && disposition && badge(disposition)),
      h("p", { class: "talon-status" }, `${run.run_id}, launched by ${run.initiated_by}`),
      asks && h("blockquote", {}, h("strong", {}, "Talon stopped to ask: "), question || "see the issue."),
      run.state === "failed" && failure && notice(failure.message, "alert"),
      h(
        "div",
        { class: "talon-actions" },
        ...(CONTROLS[run.state] ?? []).map(control),
        pull?.url.startsWith("https://github.com/") &&
          h("a", { href: pull.url, target: "_blank", rel: "noopener", "data-key": "pull" }, `Pull request #${pull.number}`),
        ...run.artifacts.map(artifact),
      ),
    ];
  }

  function showLog(text) {
    if (log.textContent === text) return;
    const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
    log.textContent = text;
    log.hidden = false;
    if (atEnd) log.scrollTop = log.scrollHeight;
  }

  async function refresh() {
    const asked = runId;
    if (!asked) return;
    const [run, logs] = await Promise.allSettled([server.get(`/runs/${asked}`), server.get(`/runs/${asked}/logs`)]);
    if (asked !== runId) return;
    if (run.reason) draw(run.reason.message, () => [notice(`The run cannot be read: ${run.reason.message}`, "alert")]);
    else draw(run.value, () => view(run.value));
    showLog(logs.reason ? `The log cannot be read: ${logs.reason.message}` : logs.value.content || "No output yet.");
  }

  function show(chosen) {
    runId = chosen;
    trouble.replaceChildren();
    showLog("");
    draw(null, () => [notice("Loading the run…")]);
    refresh();
  }

  const element = h("section", { "aria-label": "Selected run" }, h("h2", {}, "Run"), body, trouble, log);
  return { element, refresh, show };
}
