// The selected run: how it stands, its controls, its results and its log.
import { runControls } from "./controls.js";
import { actions, button, gitHubLink, h, notice, region, saveAs, section } from "./dom.js";
import { Feed } from "./feed.js";
import { runLog } from "./log.js";
import { reasonView } from "./reason.js";
import { download, get, runPath } from "./server.js";
import { badge, factsOf, titleOf } from "./words.js";

const pullLink = (pull) => gitHubLink(pull?.url, `Pull request #${pull?.number}`);

// `listFeed` lends a run's row until its own answer comes. `onLeave` goes back to the list.
export function runDetail(listFeed, onLeave) {
  const [status, summary, results, downloading, logPlace] = [1, 2, 3, 4, 5].map(() => h("div"));
  const [drawStatus, drawSummary, drawResults, drawDownload] = [status, summary, results, downloading].map(region);
  summary.setAttribute("aria-live", "polite");
  let runId = null;
  let log = null;
  // The artifact that is on its way, or the error with which it failed.
  let saving = null;

  const feed = new Feed((signal) => get(runPath(runId), signal), draw);
  const controls = runControls(feed, (controlled, state) => {
    if (controlled === runId && state && feed.data) {
      feed.data = { ...feed.data, state, outcome: state, reason: null };
      draw();
    }
    if (runId) feed.restart();
    listFeed.restart();
  });

  async function save({ label, href, filename }) {
    saving = { label };
    draw();
    try {
      saveAs(filename, await download(href));
      saving = null;
    } catch (error) {
      saving = { error };
    }
    draw();
  }

  function draw() {
    const run = feed.data;
    drawStatus([runId, feed.trouble, Boolean(run)], () => [
      runId ? feed.notice("Loading the run…", "The run cannot be read") : notice("Pick a run to see its state and log."),
    ]);
    const told = run && [run.run_id, titleOf(run), run.outcome, run.reason, run.whole_reason, run.later_run_id];
    drawSummary([told, feed.isStale], () =>
      run
        ? [
            h("h3", {}, titleOf(run), " ", badge(run, feed.isStale)),
            h("p", { class: "talon-status" }, factsOf(run), h("br"), h("code", {}, run.run_id)),
            ...reasonView(run),
          ]
        : [],
    );
    controls.show(run);
    const failure = saving?.error && `The download failed${feed.cause(saving.error)}`;
    drawDownload([saving?.label, failure], () => [
      failure ? notice(failure, "alert") : saving && notice(`Downloading ${saving.label}…`),
    ]);
    const artifacts = run?.artifacts ?? [];
    drawResults([run?.pull_request, artifacts], () => [
      actions(pullLink(run?.pull_request), ...artifacts.map((each) => button(each.label, () => save(each)))),
    ]);
  }

  const refresh = () => runId && Promise.all([feed.refresh(), log.feed.refresh()]);

  function show(chosen) {
    if (chosen === runId) return;
    feed.stop();
    log?.feed.stop();
    runId = chosen;
    log = runId ? runLog(runId) : null;
    feed.data = listFeed.data?.runs.find((run) => run.run_id === runId) ?? null;
    feed.loadedAt = listFeed.loadedAt;
    feed.trouble = feed.data ? listFeed.trouble : null;
    logPlace.replaceChildren(log?.element ?? "");
    saving = null;
    element.classList.toggle("talon-empty", !runId);
    draw();
    refresh();
  }

  const element = section(
    "Selected run",
    { class: "talon-detail", onkeydown: (event) => event.key === "Escape" && onLeave() },
    h("header", {}, h("h2", {}, "Run"), button("Back to the list", onLeave)),
    ...[status, summary, controls.element, results, downloading, logPlace],
  );
  return { element, refresh, show };
}
