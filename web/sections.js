// Routes, limits and the timeline.
/** @import {Bulkhead, Entry, Health, Limit, Recent, Route} from "./api.js" */
import { chart } from "./charts.js";
import { bulkheadFact } from "./dependencies.js";
import { h } from "./dom.js";
import { availability, count, moment, period } from "./format.js";
import { isWanted, listSection } from "./lists.js";
import { fact, meter, perSecond, percentiles, row, section, split } from "./parts.js";
import { partOf, state } from "./state.js";

/** @param {string} part */
export const trafficCharts = (part) => h("div.charts", {}, chart("requests", part), chart("latency", part));

/** @param {Recent} recent */
function unroutedRow(recent) {
  const title = h("span.name", {}, h("i.sign.unknown"), h("span", {}, h("b", {}, "No route"), h("small", {}, "unmatched or malformed")));
  return h("article.row", { "data-key": "unrouted", "aria-label": "No route" }, h("div.summary.plain", {}, title, split(recent)));
}

/** @param {Record<string, Route>} routes @param {Recent} unrouted */
export function routeSection(routes, unrouted) {
  const rowFor = (/** @type {string} */ name, /** @type {Route} */ route) => {
    const part = partOf("route", name);
    const record = h(
      "span.record",
      {},
      fact("Available", availability(route.availability)),
      fact("MTTF", period(route.mttf_ms)),
      fact("MTTR", period(route.mttr_ms)),
    );
    const about = { part, name, note: route.to ? `to ${route.to}` : "a fixed answer", health: route.health, opens: false };
    return row(about, [split(route.recent, route.unanswered), percentiles(route.recent), record], () => [
      trafficCharts(part),
      h("p.quiet", {}, `Outages since Seawall started: ${route.outages}. MTTF is the mean time to failure, and MTTR to recover.`),
    ]);
  };
  return listSection("Routes", "route", routes, rowFor, unrouted.refused > 0 && !state.filter && unroutedRow(unrouted));
}

/** @param {Limit["most_limited"]} keys @param {boolean} observe */
function mostLimited(keys, observe) {
  const items = keys.map(({ key, refused }) =>
    h("li", {}, key ? h("code", {}, key) : h("span", {}, "without a key"), meter(refused, keys[0].refused * 1.001), count(refused)),
  );
  const hint = keys.some(({ hidden }) => hidden) && h("small", {}, "Fingerprints, since a key may be a credential. See show_keys.");
  return h("div.keys", {}, h("small", {}, `${observe ? "Would be most" : "Most"} limited in the last two minutes`), items.length > 0 ? h("ol", {}, items) : "nobody", hint);
}

/** @param {Record<string, Limit>} limits */
export function limitSection(limits) {
  const ranked = Object.entries(limits).sort(([, left], [, right]) => Math.sign(right.recent.limited) - Math.sign(left.recent.limited));
  const rows = ranked.filter(([name]) => isWanted(name, {})).map(([name, { recent, keys, most_limited, observe, would_refuse }]) =>
    h(
      "article.row.limit",
      { "data-key": partOf("limit", name), "aria-label": name, tabindex: "-1" },
      h("span.name", {}, h("b", {}, name)),
      h(
        "span.record",
        {},
        fact("Admitted", perSecond(recent.served, recent)),
        observe ? fact("Observing: would have refused", count(would_refuse)) : fact("Limited", perSecond(recent.limited, recent)),
        fact("Keys", count(keys)),
      ),
      mostLimited(most_limited, observe),
    ),
  );
  return section("Rate limits", rows);
}

/** @param {Record<string, Bulkhead>} bulkheads */
export function bulkheadSection(bulkheads) {
  const facts = Object.entries(bulkheads).map(([name, bulkhead]) => bulkheadFact(name, bulkhead));
  return section("Shared bulkheads", facts.length > 0 ? [h("div.guards.padded", {}, facts)] : []);
}

/** @param {Entry & {earlier: number}} entry */
function timelineItem({ sequence, time, severity, text, routine, earlier }) {
  /** @type {Record<Entry["severity"], Health | "unknown">} */
  const shapes = { info: "unknown", warning: "degraded", critical: "failing" };
  return h(
    routine ? "li.quiet" : "li",
    { "data-key": `${sequence}` },
    h(`i.sign.${shapes[severity]}`, { role: "img", "aria-label": severity }),
    h("span", {}, h("time", { datetime: time }, moment(time)), text, earlier > 0 && h("small.id", {}, `and ${earlier} before it`)),
  );
}

/** Newest first. A run of quarantined messages is one line, so that it does not bury its cause. */
function shownEvents() {
  /** @type {(Entry & {earlier: number})[]} */
  const shown = [];
  for (const entry of state.events.filter(({ routine }) => state.showsRoutine || !routine).reverse()) {
    const last = shown.at(-1);
    const repeats = entry.kind === "message_quarantined" && last?.kind === entry.kind && last.subject === entry.subject;
    if (repeats) last.earlier += entry.count;
    else shown.push({ ...entry, earlier: 0 });
  }
  return shown;
}

export function timeline() {
  const items = shownEvents().map(timelineItem);
  return h(
    "aside",
    { "aria-label": "Timeline" },
    h("h2", {}, "Timeline", h("button.slight", { "data-routine": true, "aria-pressed": `${state.showsRoutine}` }, "Retries and refusals")),
    h("div.card.timeline", { tabindex: "0" }, items.length > 0 ? h("ol", {}, items) : h("p.quiet", {}, state.forbidden || "Nothing has changed yet.")),
  );
}
