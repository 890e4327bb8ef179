// The whole page, in the order in which it is needed: what is wrong, and then the evidence.
/** @import {Concern, Status} from "./api.js" */
import { actionButton } from "./actions.js";
import { canarySection } from "./canaries.js";
import { dependencySection } from "./dependencies.js";
import { h } from "./dom.js";
import { clock, count, period } from "./format.js";
import { filterBox, rowsShown } from "./lists.js";
import { badge, fact, percentiles, section, sign, split, vitalFacts } from "./parts.js";
import { queueSection } from "./queues.js";
import { bulkheadSection, limitSection, routeSection, timeline, trafficCharts } from "./sections.js";
import { partOf, spans, state } from "./state.js";

export function headline() {
  if (state.trouble) return "Cannot reach Seawall";
  if (!state.status) return "Connecting";
  return state.status.concerns[0]?.what ?? "All is well";
}

function header() {
  const { status, trouble } = state;
  const words = { healthy: "Healthy", degraded: "Degraded", failing: "Failing" };
  const spanButtons = Object.entries(spans).map(([span, { label }]) =>
    h("button", { "data-span": span, "aria-pressed": `${span === state.span}` }, label),
  );
  return h(
    "header",
    {},
    h("h1", {}, h("img", { src: "icon.svg", alt: "", width: "26", height: "26" }), "Seawall"),
    status && !trouble ? badge(status.health, words[status.health]) : badge("unknown", trouble ? "Unreachable" : "Connecting"),
    h("span.where.quiet", {}, location.host, status && !trouble && ` · up ${period(status.uptime_ms)}`),
    h("div.choice", { role: "group", "aria-label": "Time shown in charts" }, spanButtons),
    h("button.theme", { "data-theme": true, "aria-label": "Switch between light and dark" }, h("i")),
  );
}

function unreachable() {
  const since = state.status && ` What is below is from ${clock(state.heardAt)}, ${period(Date.now() - state.heardAt)} ago.`;
  return h(
    "div.concern.lost",
    { "data-key": "lost" },
    h("h2", {}, sign("unknown"), headline()),
    h("p", {}, state.trouble, since, " This page keeps trying."),
  );
}

/** To the rows that a concern is about. @param {Concern} concern */
function links({ kind, names, routes }) {
  const linksTo = (/** @type {string} */ of, /** @type {string[]} */ all, /** @type {number} */ most) => [
    ...all.slice(0, most).map((name) => h("button.link", { "data-goto": partOf(of, name), title: `Go to the ${of} ${name}` }, name)),
    all.length > most && h("button.link", { "data-goto-all": of }, `${count(all.length - most)} more`),
  ];
  const affected = kind === "route" || names.length > 1 ? [] : linksTo("route", routes, 3);
  const all = [...linksTo(kind, names, rowsShown), ...affected].filter(Boolean);
  return all.length > 0 && h("span.links", {}, all);
}

/** @param {Concern} concern */
function concernCard(concern) {
  const { health, kind, name, what, doing, callers, advice, commands } = concern;
  const lines = Object.entries({ Seawall: doing, Callers: callers, You: advice, "Go to": links(concern) }).filter(([, text]) => text);
  return h(
    `article.concern.${health}`,
    { "data-key": `${kind} ${name}` },
    h("h2", {}, sign(health), what),
    h("dl", {}, lines.flatMap(([who, text]) => [h("dt", {}, who), h("dd", {}, text)])),
    commands.length > 0 && h("div.buttons", {}, commands.map((command) => actionButton(command, true))),
  );
}

/** @param {Status} status */
function concerns(status) {
  const calm = h(
    "article.concern.healthy",
    {},
    h("h2", {}, sign("healthy"), "All is well"),
    h("p.quiet", {}, "No breaker is open, no route is failing, and no manual override is active."),
  );
  return h("section.concerns", { "aria-label": "What needs attention", tabindex: "-1" }, status.concerns.length > 0 ? status.concerns.map(concernCard) : calm);
}

/** @param {Status} status */
function evidence(status) {
  const { dependencies, routes, queues, limits } = status;
  const unanswered = Object.values(routes).reduce((sum, route) => sum + route.unanswered, 0);
  const totals = h("div.totals", {}, split(status.recent, unanswered), percentiles(status.recent), fact("Connections", count(status.connections)));
  const lists = [dependencySection(dependencies), routeSection(routes, status.unrouted.recent), canarySection(status.canaries), queueSection(queues), limitSection(limits)];
  const isLarge = [dependencies, routes, queues, limits].some((parts) => Object.keys(parts).length > rowsShown);
  const reload = status.can_reload && h("div.buttons", {}, actionButton(["reload"]));
  const sections = [
    section("All traffic", [h("div.padded", {}, totals, trafficCharts(""))]),
    (isLarge || state.filter !== "") && filterBox(lists.some(Boolean)),
    ...lists,
    bulkheadSection(status.bulkheads),
    section("Seawall itself", [h("div.guards.padded", {}, vitalFacts(status.vitals), reload)]),
  ];
  return h("div.columns", {}, h("div.sections", {}, sections), timeline());
}

export function page() {
  const { status, trouble } = state;
  return [header(), trouble && unreachable(), status && h(trouble ? "main.stale" : "main", {}, concerns(status), evidence(status))];
}
