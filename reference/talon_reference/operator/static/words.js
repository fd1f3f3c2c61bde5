// How a run is named, wherever it appears. search.py looks for the same words.
import { h } from "./dom.js";

export const OUTCOMES = {
  needs_answer: "needs an answer",
  relaunched: "launched again",
  failed: "failed",
  unknown: "result unknown",
  completed: "completed",
  running: "running",
  queued: "queued",
  paused: "paused",
  cancelled: "cancelled",
};

export const isActive = (run) => ["queued", "running", "paused"].includes(run.state);

export function titleOf(run) {
  const numbered = run.pr ? `Pull request ${run.pr}` : `Issue ${run.issue ?? "unknown"}`;
  const task = run.mode === "batch" ? `Batch ${run.batch_name ?? ""}` : numbered;
  return run.repository_name ? `${task} in ${run.repository_name}` : task.trim();
}

export const factsOf = (run) =>
  [run.preset_name, new Date(run.accepted_at).toLocaleString(), run.initiated_by].filter(Boolean).join(" · ");

// A run that was active when it was last read may have ended since.
export function badge(run, isStale) {
  const word = OUTCOMES[run.outcome];
  if (isStale && isActive(run)) return h("span", { class: "talon-badge" }, `last seen ${word}`);
  return h("span", { class: "talon-badge", "data-outcome": run.outcome }, word);
}
