// Sends launches, and says what became of each.
//
// A launch's idempotency key is stored before it is sent, and kept until an answer settles it. So
// a second try starts no second run, even after a reload or from another tab.
import { go, runLink } from "./address.js";
import { actions, button, h, notice, region } from "./dom.js";
import { memory } from "./memory.js";
import { get, newKey, post, runPath, wasRefused } from "./server.js";
import { isActive } from "./words.js";

const nameOf = (body) => JSON.stringify(body);

// Starts nothing. A 404 means that the launch has not arrived.
const runOf = ({ key, body }) => get(`/launches/${key}?${new URLSearchParams({ body: JSON.stringify(body) })}`);

// Whoever launches the same work after such a run means a new one.
const leftWorkUndone = (run) => !isActive(run) && run.outcome !== "completed";

const warning = (text, ...controls) =>
  h("div", { class: "talon-warning" }, h("p", { role: "alert" }, text), actions(...controls));

export function launcher(caller) {
  const element = h("div", { class: "talon-messages", tabindex: -1 });
  const draw = region(element);
  const unsettled = memory("localStorage", "launches", caller);
  const sending = new Set();
  let answers = [];
  let isRefreshing = false;

  function store(name, launch) {
    unsettled.write({ ...unsettled.read(), [name]: launch });
  }

  function forget(name) {
    const { [name]: _, ...others } = unsettled.read();
    unsettled.write(others);
  }

  // Resolves to whether the run now exists. Only with `anyway` may it be a second on the same work.
  // With a `key` it is a second try of that very launch.
  async function send({ body, title, anyway = false, key = null }) {
    const name = nameOf(body);
    if (sending.has(name)) return false;
    const placeBefore = location.hash;
    sending.add(name);
    answers = [];
    show();
    let earlier = key ? { body, title, anyway, key } : unsettled.read()[name];
    const itsRun = earlier && !key && (await runOf(earlier).catch(() => null));
    if (itsRun && leftWorkUndone(itsRun)) earlier = null;
    const launch = earlier ?? { body, title, anyway, key: newKey() };
    store(name, launch);
    show();
    try {
      const { run_id: runId } = await post(`/runs?unless_active=${!launch.anyway}`, body, launch.key);
      forget(name);
      answers.push({ title, runId, wasRepeat: Boolean(earlier && (itsRun || launch.runId)) });
      // Someone who has moved on meanwhile stays where they are.
      go(location.hash === placeBefore ? { run: runId, q: "", outcome: "", after: [] } : {});
      return true;
    } catch (error) {
      const activeId = error.body?.active_run_id;
      // That a second try is refused says nothing about the first.
      if (activeId || (wasRefused(error) && !earlier)) {
        forget(name);
        answers.push({ body, title, activeId, refusal: error.message });
      } else {
        store(name, { ...launch, ...unsettled.read()[name], trouble: error.message });
      }
      return false;
    } finally {
      sending.delete(name);
      show();
    }
  }

  function answerView({ body, title, runId, wasRepeat, activeId, hasEnded, refusal }) {
    if (wasRepeat) return notice(`${title} had been launched already, so no second run was started.`);
    if (runId) return notice(`${title} was launched.`);
    if (!activeId) return notice(`${title} was not launched: ${refusal}`, "alert");
    if (hasEnded) {
      const link = runLink(activeId, {}, "Show that run");
      return h("div", {}, notice(`${title} was not launched. Its earlier run has since ended.`), link);
    }
    return warning(
      `${title} already has a run under way. A second one could open a second pull request.`,
      runLink(activeId, {}, "Show that run"),
      button("Launch a second run", () => send({ body, title, anyway: true })),
      button("Dismiss", () => ((answers = []), show())),
    );
  }

  function unsettledView([name, launch]) {
    const { title, runId, trouble } = launch;
    if (sending.has(name)) return notice(`Launching ${title}…`);
    const dismiss = button("Dismiss", () => (forget(name), show()), { "data-key": `dismiss ${name}` });
    if (runId) {
      return warning(`${title} was launched, although its answer was lost.`, runLink(runId, {}, "Show that run"), dismiss);
    }
    return warning(
      `The launch of ${title} is unconfirmed: ${trouble ?? "no answer came"}. Trying again cannot start it twice.`,
      button("Try again", () => send(launch), { "data-key": `again ${name}` }),
      dismiss,
    );
  }

  function show() {
    const open = Object.entries(unsettled.read());
    draw([open, [...sending], answers], () => [...open.map(unsettledView), ...answers.map(answerView)]);
  }

  // The key of a launch that did arrive stays, for a retry out of habit.
  async function settle([name, launch]) {
    const found = await runOf(launch).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (sending.has(name) || unsettled.read()[name]?.key !== launch.key) return;
    if (!found) store(name, { ...launch, trouble: "the server answers again, and has no such run" });
    else if (leftWorkUndone(found)) forget(name);
    else store(name, { ...launch, runId: found.run_id });
  }

  // Asks about the cause of each warning. Its run may be on no page of the list.
  async function refresh() {
    if (isRefreshing) return;
    isRefreshing = true;
    const open = Object.entries(unsettled.read()).filter(([name]) => !sending.has(name));
    const blocked = answers.filter((answer) => answer.activeId && !answer.hasEnded);
    await Promise.allSettled([
      ...open.map(settle),
      ...blocked.map(async (answer) => (answer.hasEnded = !isActive(await get(runPath(answer.activeId))))),
    ]);
    isRefreshing = false;
    show();
  }

  show();
  return { element, send, refresh };
}
