// Pause, Resume and Cancel. Each keeps its place, so a second click never lands on its opposite.
import { actions, button, h, keyed, notice, region } from "./dom.js";
import { newKey, post, runPath, wasRefused } from "./server.js";
import { isActive, titleOf } from "./words.js";

const CONTROLS = {
  pause: { label: "Pause", pending: "Pausing…", from: ["running"], to: "paused" },
  resume: { label: "Resume", pending: "Resuming…", from: ["paused"], to: "running" },
  cancel: { label: "Cancel", pending: "Cancelling…", from: ["queued", "running", "paused"], to: "cancelled" },
};

// `feed` is that of the selected run. `onAnswer` gets the run's id, and its new state if the server gave one.
export function runControls(feed, onAnswer) {
  const element = h("div");
  const draw = region(element);
  // By run id, since the operator may look at another run meanwhile.
  const pending = new Map();
  const failures = new Map();
  let run = null;
  let isAsking = false;

  async function send(action) {
    const runId = run.run_id;
    isAsking = false;
    pending.set(runId, action);
    failures.delete(runId);
    show(run);
    let state = null;
    try {
      ({ state } = await post(`${runPath(runId)}/controls/${action}`, {}, newKey()));
    } catch (error) {
      failures.set(runId, { action, error });
    }
    pending.delete(runId);
    onAnswer(runId, state);
    show(run);
  }

  function ask(isOpen) {
    isAsking = isOpen;
    show(run);
    keyed(element, isOpen ? "No, keep it" : "Cancel").focus();
  }

  function control(action) {
    const { label, from } = CONTROLS[action];
    const applies = from.includes(run.state) && !pending.has(run.run_id);
    const act = () => (action === "cancel" ? ask(true) : send(action));
    // Not `disabled`, which would drop the keyboard's focus.
    return button(label, () => applies && act(), { "aria-disabled": !applies && "true" });
  }

  function question() {
    const text = `Cancel ${titleOf(run)}? It cannot be resumed afterwards.`;
    const onkeydown = (event) => event.key === "Escape" && (event.stopPropagation(), ask(false));
    return h(
      "div",
      { role: "alertdialog", "aria-label": text, class: "talon-warning", onkeydown },
      h("p", {}, text),
      actions(
        button("No, keep it", () => ask(false)),
        button("Yes, cancel it", () => send("cancel"), { class: "talon-danger" }),
      ),
    );
  }

  function failureText({ action, error }) {
    const verdict = feed.hasOutlived(error) ? "has not taken effect" : "is unconfirmed";
    return `${CONTROLS[action].label} ${wasRefused(error) ? "was refused" : verdict}${feed.cause(error)}`;
  }

  // The run's state can settle a lost answer, or a conflict with someone who asked for the same.
  // It cannot settle a 503, which may mean that the state was stored and the job not signalled.
  const isSettled = ({ action, error }) =>
    error.status !== 503 && (run.state === CONTROLS[action].to || (!isActive(run) && !wasRefused(error)));

  function show(shown) {
    if (shown?.run_id !== run?.run_id || !(shown && isActive(shown))) isAsking = false;
    run = shown;
    if (!run) return draw(null, () => []);
    const runId = run.run_id;
    if (failures.has(runId) && isSettled(failures.get(runId))) failures.delete(runId);
    const offered = isActive(run) ? (run.permitted_controls ?? []) : [];
    const [action, failure] = [pending.get(runId), failures.has(runId) && failureText(failures.get(runId))];
    draw([runId, run.state, offered, action, failure, isAsking], () => [
      offered.length > 0 && actions(...offered.map(control)),
      isAsking && question(),
      action && notice(CONTROLS[action].pending),
      failure && notice(failure, "alert"),
    ]);
  }

  return { element, show };
}
