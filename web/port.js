// Requests to the admin port that served the page.

// Relative, so that a proxy may serve the page under a prefix; and without any password that the address holds.
const base = location.origin + location.pathname;

/** The port answered, and said no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} options */
async function ask(path, options) {
  const response = await fetch(new URL(path, base), options);
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `the answer was ${response.status}`);
}

/** @param {string} path */
export const get = (path) => ask(path, { signal: AbortSignal.timeout(4000) });

/** @param {string} path @param {object} body */
export const post = (path, body) =>
  ask(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    // Retrying a whole quarantine takes a while.
    signal: AbortSignal.timeout(60_000),
  });
