// A dependency: its traffic, its guards and its endpoints.
/** @import {Breaker, Bulkhead, Dependency, Endpoint} from "./api.js" */
/** @import {Child} from "./dom.js" */
import { actionButton } from "./actions.js";
import { chart } from "./charts.js";
import { h } from "./dom.js";
import { count, latency, period } from "./format.js";
import { badge, fact, meter, percentiles, row, section, split, table, tableRow, worstFirst } from "./parts.js";
import { partOf } from "./state.js";

/** @param {Breaker} breaker */
function breakerBadge({ state, enabled, forced, next_probe_in_ms }) {
  if (forced) return badge(state === "open" ? "failing" : "degraded", `Forced ${state}`);
  if (state === "half_open") return badge("degraded", "Half open, probing");
  if (state === "open") return badge("failing", next_probe_in_ms ? `Open, probe in ${period(next_probe_in_ms)}` : "Open, probe due");
  return enabled ? badge("healthy", "Closed") : badge("unknown", "Off");
}

/** @param {Endpoint} endpoint */
function endpointBadge({ drained, in_flight, ejected_for_ms }) {
  if (drained) return badge("degraded", in_flight > 0 ? "Draining" : "Drained");
  if (ejected_for_ms !== null) return badge("failing", `Ejected for ${period(ejected_for_ms)}`);
  return badge("healthy", "In use");
}

/** @type {Record<string, (endpoint: Endpoint) => Child>} */
const endpointColumns = {
  Endpoint: ({ address }) => h("code", {}, address),
  State: endpointBadge,
  "In flight": ({ in_flight }) => count(in_flight),
  Attempts: ({ attempts }) => count(attempts),
  Failed: ({ failures }) => count(failures),
};

/** @param {string} name @param {Endpoint[]} endpoints */
function endpointTable(name, endpoints) {
  const rows = endpoints.map((endpoint) => {
    const { address, drained } = endpoint;
    const action = (drained || endpoints.length > 1) && actionButton(["endpoint", drained ? "restore" : "drain", name, address]);
    return tableRow(address, [...Object.values(endpointColumns).map((cell) => cell(endpoint)), action]);
  });
  return table([...Object.keys(endpointColumns), ""], rows);
}

/** @param {string} label @param {Bulkhead} bulkhead */
export function bulkheadFact(label, { enabled, adaptive, in_flight, limit, waiting }) {
  if (!enabled) return fact(label, "off");
  const words = `${count(in_flight)} of ${count(limit)} in flight${waiting ? `, ${count(waiting)} waiting` : ""}`;
  return fact(adaptive ? `${label}, adaptive` : label, words, meter(in_flight, limit));
}

/** @param {string} name @param {Dependency} dependency */
function guards(name, { breaker, bulkhead, retry_budget, attempt_timeout_ms, has_faults, injecting_faults }) {
  const { enabled, spent, allowed } = retry_budget;
  const verbs = breaker.forced ? ["release", breaker.state === "open" ? "close" : "open"] : ["open", "close"];
  return h(
    "div.guards",
    {},
    bulkheadFact("Bulkhead", bulkhead),
    enabled ? fact("Retry budget", `${count(spent)} of ${count(allowed)} spent`, meter(spent, allowed)) : fact("Retry budget", "off"),
    fact("Attempt timeout", latency(attempt_timeout_ms * 1000)),
    h(
      "div.buttons",
      {},
      verbs.map((verb) => actionButton(["breaker", verb, name])),
      has_faults && actionButton(["faults", injecting_faults ? "stop" : "start", name]),
    ),
  );
}

/** @param {Record<string, Dependency>} dependencies */
export function dependencySection(dependencies) {
  const ranked = worstFirst(dependencies);
  const rows = ranked.map(([name, dependency], rank) => {
    const { health, recent, breaker, bulkhead, endpoints } = dependency;
    const part = partOf("dependency", name);
    const opens = ranked.length === 1 || (health !== "healthy" && rank < 3);
    return row({ part, name, health, opens }, [split(recent), percentiles(recent), fact("Breaker", breakerBadge(breaker))], () => [
      h("div.charts", {}, chart("calls", part), chart("latency", part), bulkhead.adaptive && chart("bulkhead", part)),
      guards(name, dependency),
      endpoints.length > 0 && endpointTable(name, endpoints),
    ]);
  });
  return section("Dependencies", rows);
}
