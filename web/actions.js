// The operator's actions. Each is known by its command line, and is confirmed before it is sent.
/** @import {Command} from "./api.js" */
import { byId, h } from "./dom.js";
import { markPlace } from "./focus.js";
import { Refusal, post } from "./port.js";

/** @typedef {{label: string, question: string, effect: string, path: string[], body: object}} Action */

/** @type {Record<string, (name: string, item: string) => Action>} */
const actions = {
  reload: () => ({
    label: "Reload policy",
    question: "Read the policy file again?",
    effect: "Connections and the state of the guards are kept. If the file is invalid, the old policy stays in use.",
    path: ["reload"],
    body: {},
  }),
  restart: (name) => ({
    label: "Restart replicas",
    question: `Restart the replicas of ${name}?`,
    effect: "They are replaced one at a time, each once its successor is healthy. It stops if a new one fails.",
    path: ["dependencies", name, "restart"],
    body: {},
  }),
  "breaker open": (name) => ({
    label: "Force open",
    question: `Force the breaker of ${name} open?`,
    effect: `Every call to ${name} is refused, and goes to its route's fallback, until you release the breaker.`,
    path: ["dependencies", name, "breaker"],
    body: { force: "open" },
  }),
  "breaker close": (name) => ({
    label: "Force closed",
    question: `Force the breaker of ${name} closed?`,
    effect: `Every call goes to ${name}, however many fail, until you release the breaker.`,
    path: ["dependencies", name, "breaker"],
    body: { force: "closed" },
  }),
  "breaker release": (name) => ({
    label: "Release",
    question: `Release the breaker of ${name}?`,
    effect: "It closes, so calls go through, and it opens again by itself if they fail.",
    path: ["dependencies", name, "breaker"],
    body: { force: "none" },
  }),
  "endpoint drain": (name, address) => ({
    label: "Drain",
    question: `Drain ${address}?`,
    effect: `It gets no new calls for ${name} until you restore it. Those in flight finish.`,
    path: ["dependencies", name, "endpoints", address],
    body: { drained: true },
  }),
  "endpoint restore": (name, address) => ({
    label: "Restore",
    question: `Restore ${address}?`,
    effect: `It takes its share of the calls to ${name} again.`,
    path: ["dependencies", name, "endpoints", address],
    body: { drained: false },
  }),
  "canary retry": (name) => ({
    label: "Try again",
    question: `Try the canary ${name} again?`,
    effect: "It gets its first share of callers again, and the comparison starts over.",
    path: ["dependencies", name, "canary"],
    body: { action: "retry" },
  }),
  "canary rollback": (name) => ({
    label: "Roll back",
    question: `Roll back the canary ${name}?`,
    effect: "Its callers go to the main dependency, on every route, until you try it again.",
    path: ["dependencies", name, "canary"],
    body: { action: "rollback" },
  }),
  "faults start": (name) => ({
    label: "Inject faults",
    question: `Inject faults into ${name}?`,
    effect: "Real calls are delayed or failed on purpose, as the policy's faults say, until you stop it.",
    path: ["dependencies", name, "faults"],
    body: { enabled: true },
  }),
  "faults stop": (name) => ({
    label: "Stop injecting",
    question: `Stop injecting faults into ${name}?`,
    effect: "Its calls are no longer delayed or failed on purpose.",
    path: ["dependencies", name, "faults"],
    body: { enabled: false },
  }),
  "queue drop": (name, id) => ({
    label: "Drop",
    question: `Drop ${id}?`,
    effect: "It is deleted permanently, and will never be delivered.",
    path: ["queues", name, "messages", id, "drop"],
    body: {},
  }),
  "queue move": (from, to) => ({
    label: "Move",
    question: `Move the messages of ${from} to ${to}?`,
    effect: `They keep their ids and states, and ${to} delivers those that wait.`,
    path: ["queues", from, "move"],
    body: { to },
  }),
  "queue pause": (name) => ({
    label: "Pause",
    question: `Pause the queue ${name}?`,
    effect: "It keeps accepting messages, and delivers none until you resume it, even after a restart.",
    path: ["queues", name, "pause"],
    body: {},
  }),
  "queue resume": (name) => ({
    label: "Resume",
    question: `Resume the queue ${name}?`,
    effect: "It delivers the messages that have been waiting.",
    path: ["queues", name, "resume"],
    body: {},
  }),
  "queue retry": (name, id) => ({
    label: id === "--all" ? "Retry all" : "Retry",
    question: id === "--all" ? `Retry every quarantined message of ${name}?` : `Retry ${id}?`,
    effect: "Retried messages are sent again. If an earlier attempt did take effect, it may take effect twice.",
    path: id === "--all" ? ["queues", name, "retry"] : ["queues", name, "messages", id, "retry"],
    body: {},
  }),
};

/** @param {Command} command */
function actionFor([first, second, third, fourth]) {
  return actions[first]?.(second, third) ?? actions[`${first} ${second}`](third, fourth);
}

/**
 * The key keeps a button from turning into another under the operator's finger.
 * @param {Command} command
 * @param {boolean} namesItem whether the label says which endpoint it is for
 */
export function actionButton(command, namesItem = false) {
  const { label, question } = actionFor(command);
  const words = JSON.stringify(command);
  const text = namesItem && command[0] === "endpoint" ? `${label} ${command[3]}` : label;
  return h("button", { "data-command": words, "data-key": words, title: question.slice(0, -1) }, text);
}

// Longer than any double tap. Until then the dialog takes no press, for the second tap may land on its button.
const settlingTime = 700;
let settling = 0;

/** @param {HTMLElement} button one that `actionButton` made @param {() => void} onDone */
export function confirmAction(button, onDone) {
  /** @type {Command} */
  const command = JSON.parse(button.dataset.command ?? "");
  const action = actionFor(command);
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  const proceed = /** @type {HTMLButtonElement} */ (byId("proceed"));
  const elsewhere = location.host === "127.0.0.1:9901" ? [] : ["--admin", location.host];
  byId("question").textContent = action.question;
  byId("effect").textContent = action.effect;
  byId("command").textContent = ["seawall", ...command, ...elsewhere].join(" ");
  byId("refusal").textContent = "";
  byId("cancel").onclick = () => dialog.close();
  proceed.textContent = action.label;
  // A button that is `disabled` loses the focus.
  proceed.ariaDisabled = "false";
  const refocus = markPlace(button);
  dialog.onclose = () => dialog.open || byId("page").contains(document.activeElement) || refocus();

  const send = async () => {
    if (proceed.ariaDisabled === "true") return;
    proceed.ariaDisabled = "true";
    const failure = await post(`api/${action.path.map(encodeURIComponent).join("/")}`, action.body).then(
      () => "",
      (error) =>
        error instanceof Refusal
          ? `Not done: ${error.message}.`
          : "Seawall did not answer, so this may or may not have been done.",
    );
    onDone();
    // The operator has since moved on to another action.
    if (proceed.onclick !== send) return;
    proceed.ariaDisabled = "false";
    byId("refusal").textContent = failure;
    if (!failure) dialog.close();
    else if (!dialog.open) dialog.showModal();
  };
  proceed.onclick = send;
  dialog.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => dialog.classList.remove("settling"), settlingTime);
  dialog.showModal();
}
