// The runs, a page at a time. The server searches, so a match may be on any page.
import { go, place, runLink } from "./address.js";
import { actions, button, field, h, keyed, notice, region, section } from "./dom.js";
import { Feed } from "./feed.js";
import { get } from "./server.js";
import { OUTCOMES, badge, factsOf, titleOf } from "./words.js";

const TYPING_PAUSE_MS = 250;

function pathOf({ q, outcome, after }) {
  const pairs = Object.entries({ q, outcome, cursor: after.at(-1) }).filter(([, value]) => value);
  return `/runs?${new URLSearchParams(pairs)}`;
}

function searchForm() {
  const words = h("input", { type: "search", maxlength: 200, placeholder: "Any words of a row" });
  const choices = Object.entries({ "": "any", ...OUTCOMES }).map(([value, word]) => h("option", { value }, word));
  const outcome = h("select", {}, ...choices);
  let typing = null;

  function search(how) {
    clearTimeout(typing);
    typing = null;
    go({ q: words.value, outcome: outcome.value, after: [] }, how);
  }
  // Back undoes a whole search, and not each letter of it.
  const searchWords = () => search({ replace: Boolean(place().q) });
  words.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(searchWords, TYPING_PAUSE_MS);
  };
  outcome.onchange = () => search();
  const onsubmit = (event) => (event.preventDefault(), searchWords());

  function show(here) {
    if (typing === null) words.value = here.q;
    outcome.value = here.outcome;
  }

  return { element: h("form", { role: "search", onsubmit }, field("Search", words), field("Outcome", outcome)), show };
}

function row(run, isSelected, isStale) {
  const link = runLink(
    run.run_id,
    { "aria-current": isSelected && "true", "data-outcome": run.outcome },
    h("strong", {}, titleOf(run)),
    badge(run, isStale),
    h("small", {}, factsOf(run)),
    run.reason && h("span", { class: "talon-reason" }, run.reason),
    run.pull_request && h("span", { class: "talon-reason" }, `Opened pull request #${run.pull_request.number}`),
  );
  return h("li", {}, link);
}

function moveBetweenRows(event) {
  const item = event.target.closest("li");
  const next = { ArrowDown: item?.nextElementSibling, ArrowUp: item?.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.firstChild.focus();
}

function emptyText({ next_cursor, asked }) {
  if (next_cursor) return "None of these runs matches, but an older one may.";
  return asked.q || asked.outcome || asked.after.length ? "No run matches." : "No runs yet.";
}

export function runList() {
  const form = searchForm();
  const [status, body] = [h("div"), h("div", { onkeydown: moveBetweenRows })];
  const [drawStatus, drawBody] = [region(status), region(body)];
  const element = section("Runs", { class: "talon-list" }, h("h2", {}, "Runs"), form.element, status, body);
  let path = null;

  async function load(signal) {
    const asked = place();
    return { ...(await get(pathOf(asked), signal)), asked };
  }

  const feed = new Feed(load, draw);

  function turnTo(after) {
    go({ after });
    element.focus({ preventScroll: true });
    element.scrollIntoView();
  }

  function draw() {
    const [page, here] = [feed.data, place()];
    const isOtherPage = Boolean(page) && pathOf(page.asked) !== path;
    drawStatus([feed.trouble, Boolean(page), isOtherPage, page?.problems], () => [
      feed.notice("Loading runs…", "Runs cannot be listed"),
      isOtherPage && feed.isStale && notice("Your search or page has not loaded. These are the runs from before."),
      ...(page?.problems ?? []).map((problem) => notice(problem, "alert")),
    ]);
    drawBody([page, here, feed.isStale], () => [
      page?.runs.length === 0 && notice(emptyText(page)),
      page && h("ul", {}, ...page.runs.map((run) => row(run, run.run_id === here.run, feed.isStale))),
      actions(
        here.after.length > 0 && button("Newer", () => turnTo(here.after.slice(0, -1))),
        page?.next_cursor && button("Older", () => turnTo([...page.asked.after, page.next_cursor])),
      ),
    ]);
  }

  function show(here) {
    const hasMoved = path !== pathOf(here);
    path = pathOf(here);
    form.show(here);
    draw();
    return hasMoved ? feed.restart() : feed.refresh();
  }

  return { element, feed, show, rowOf: (runId) => keyed(body, runId) };
}
