// Keeps a large policy short: a filter for all sections, and of each only the worst few until more are asked for.
/** @import {Health} from "./api.js" */
/** @import {Child} from "./dom.js" */
import { h } from "./dom.js";
import { count } from "./format.js";
import { section } from "./parts.js";
import { partOf, state } from "./state.js";

export const rowsShown = 8;

/** A route or a queue is also found by the dependency that it leads to. @param {string} name @param {{to?: string}} about */
export const isWanted = (name, { to = "" }) => [name, to].some((text) => text.toLowerCase().includes(state.filter.trim().toLowerCase()));

/**
 * A row that is open stays, wherever it ranks.
 * @template {{health?: Health, to?: string}} Part
 * @param {string} title
 * @param {import("./state.js").Kind} kind
 * @param {Record<string, Part>} parts
 * @param {(name: string, part: Part, rank: number) => Child} rowFor
 * @param {Child} [first] a row that comes before all others
 */
export function listSection(title, kind, parts, rowFor, first) {
  const rank = (/** @type {Part} */ { health = "healthy" }) => ["failing", "degraded", "healthy"].indexOf(health);
  const ranked = Object.entries(parts)
    .filter(([name, part]) => isWanted(name, part))
    .sort(([, left], [, right]) => rank(left) - rank(right));
  const whole = state.shownWhole.has(kind);
  const shown = ranked.filter(([name], at) => whole || at < rowsShown || state.opened.get(partOf(kind, name)));
  const unwell = ranked.filter(([, part]) => rank(part) < 2).length;
  const more = h(
    "div.more",
    { "data-key": "more" },
    h("button.slight", { "data-whole": kind, "aria-expanded": `${whole}` }, whole ? "Show fewer" : `Show all ${count(ranked.length)}`),
    h("small", {}, unwell > 0 ? `${count(unwell)} not healthy` : "all healthy"),
  );
  return section(title, [first, ...shown.map(([name, part], at) => rowFor(name, part, at)), ranked.length > rowsShown && more].filter(Boolean));
}

/** @param {boolean} findsAny */
export function filterBox(findsAny) {
  const input = h("input", { id: "filter", type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", autocomplete: "off" });
  return h("div.filter", { role: "search", "data-key": "filter" }, input, !findsAny && h("span.quiet", {}, "No name matches the filter."));
}
