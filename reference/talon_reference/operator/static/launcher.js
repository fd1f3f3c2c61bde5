// Sends launches, and says what became of each.
//
// A launch's idempotency key is stored before it is sent, and kept until an answer settles it. So
// a second try starts no second run, even after a reload or from another tab.
import { go, runLink } from "./address.js";
import { actions, button, h, notice, region } from "./dom.js";
import { memory } from "./memory.js";
import { newKey, post, wasRefused } from "./server.js";

const nameOf = (body) => JSON.stringify(body);

const warning = (text, ...controls) =>
  h("div", { class: "talon-warning" }, h("p", { role: "alert" }, text), actions(...controls));

export function launcher(caller) {
  const element = h("div", { class: "talon-messages", tabindex: -1 });
  const draw = region(element);
  const unsettled = memory("localStorage", "launches", caller);
  const sending = new Set();
  let answers = [];

  function store(name, launch) {
    unsettled.write({ ...unsettled.read(), [name]: launch });
  }

  function forget(name) {
    const { [name]: _, ...others } = unsettled.read();
    unsettled.write(others);
  }

  // Resolves to whether the run now exists. Only with `anyway` may it be a second on the same work.
  async function send({ body, title, anyway = false }) {
    const name = nameOf(body);
    if (sending.has(name)) return false;
    const earlier = unsettled.read()[name];
    const launch = earlier ?? { body, title, anyway, key: newKey() };
    const placeBefore = location.hash;
    store(name, launch);
    sending.add(name);
    answers = [];
    show();
    try {
      const { run_id: runId } = await post(`/runs?unless_active=${!launch.anyway}`, body, launch.key);
      forget(name);
      answers.push({ title, runId, wasRepeat: Boolean(launch.runId) });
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

  function answerView({ body, title, runId, wasRepeat, activeId, refusal }) {
    if (wasRepeat) return notice(`${title} had been launched already, so no second run was started.`);
    if (runId) return notice(`${title} was launched.`);
    if (!activeId) return notice(`${title} was not launched: ${refusal}`, "alert");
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

  // A listed run may be that of an unconfirmed launch. Its key stays, for a retry out of habit.
  function recognise(runs) {
    for (const [name, launch] of Object.entries(unsettled.read())) {
      const run = runs.find((each) => each.idempotency_key === launch.key);
      if (run && !launch.runId) store(name, { ...launch, runId: run.run_id });
    }
    show();
  }

  show();
  return { element, send, recognise };
}
