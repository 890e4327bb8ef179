# Retries without a budget keep a dependency down after the fault has gone.
duration: 14s
load:
  - {path: /legacy, rate: 100/s}
dependencies:
  legacy: {latency: 40ms, capacity: 6, queue: 200}
faults:
  - {at: 5s, for: 2s, dependency: legacy, latency: 200ms}
