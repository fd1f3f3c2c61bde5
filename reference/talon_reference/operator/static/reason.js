// Why a run ended as it did, and for a question, how to go on.
import { runLink } from "./address.js";
import { gitHubLink, h, notice } from "./dom.js";

// The engine leaves a label on the issue, and takes the issue up again only once that is dealt with.
const GATES = {
  blocked: "Remove the label agent-blocked.",
  clarifying: "Add the label agent-ready, or comment “ready”.",
};

function steps({ mode, issue, pr, disposition, answer_url }) {
  const [place, again] = {
    claim: [`issue ${issue}`, `Launch issue ${issue} again, here or in chat.`],
    iterate: [`pull request ${pr}`, "Ask the agent to iterate on it again."],
    batch: ["the issue that the log names", "Run the batch again."],
  }[mode];
  const reply = `Reply on ${place}`;
  return [gitHubLink(answer_url, reply) ?? reply, mode !== "iterate" && GATES[disposition], again].filter(Boolean);
}

export function reasonView(run) {
  const text = run.whole_reason ?? run.reason;
  const said = text && h("span", { class: "talon-said" }, text);
  const rest = text?.endsWith("…") && notice("This is only the start. The issue or the log has the rest.");
  const question = (opening) => said && h("blockquote", {}, h("strong", {}, opening), said);
  if (run.outcome === "relaunched") {
    return [question("Talon had asked: "), rest, h("p", {}, runLink(run.later_run_id, {}, "Show the later run"))];
  }
  if (run.outcome === "needs_answer") {
    const list = h("ol", { "aria-label": "To go on" }, ...steps(run).map((step) => h("li", {}, step)));
    return [question("Talon stopped to ask: "), rest, list];
  }
  return [said && h("p", { class: run.outcome === "failed" ? "talon-alert" : "talon-status" }, said), rest];
}
