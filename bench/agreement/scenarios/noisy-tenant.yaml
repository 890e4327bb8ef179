# A limit for each tenant, and priorities in a full bulkhead.
duration: 14s
load:
  - {path: /reports, headers: {Tenant: quiet}, rate: 30/s, arrivals: poisson}
  - {path: /reports, headers: {Tenant: noisy}, rate: 250/s, from: 3s, until: 11s}
  - {path: /reports/urgent, rate: 30/s, arrivals: poisson}
dependencies:
  reports: {latency: 60ms, spread: uniform}
