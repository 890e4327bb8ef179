# A breaker, a stale fallback, and a POST that may be repeated only if it was not sent.
duration: 14s
load:
  - {path: /balance, rate: 100/s}
  - {path: /pay, method: POST, rate: 50/s}
dependencies:
  bank: {latency: 20ms, spread: lognormal, error_rate: 5%}
faults:
  - {at: 3s, for: 3s, dependency: bank, behaviour: silent}
  - {at: 6s, for: 2s, dependency: bank, behaviour: refuses}
