# A dependency for each scenario, so that between them they exercise most guards.
workers: 1

limits:
  each-tenant: {rate: 60/s, key: "header:Tenant"}

dependencies:
  bank:
    endpoints: [http://127.0.0.1:9001]
    timeout: {attempt: 300ms, total: 700ms}
    breaker: {failures: 5, open_for: 1500ms}
  search:
    endpoints: [http://127.0.0.1:9002]
    timeout: {attempt: 400ms, total: 1s}
    breaker: false
    bulkhead: {concurrent: 12, queue: 20, wait: 200ms}
  legacy:
    endpoints: [http://127.0.0.1:9003]
    timeout: {attempt: 300ms, total: 1500ms}
    retry: {attempts: 4, budget: false}
    breaker: false
  stock:
    endpoints: [http://127.0.0.1:9004, http://127.0.0.1:9005, http://127.0.0.1:9006]
    timeout: {attempt: 500ms, total: 1s}
    eject: {for: 2s}
    breaker: false
  reports:
    endpoints: [http://127.0.0.1:9007]
    bulkhead: {concurrent: 6, queue: 10, wait: 200ms}

routes:
  - {prefix: /balance, to: bank, fallback: [{stale: 1s}]}
  - {prefix: /pay, to: bank}
  - {prefix: /search, to: search}
  - {prefix: /legacy, to: legacy}
  - {prefix: /stock, to: stock}
  - {prefix: /reports, to: reports, limits: [each-tenant], priority: sheddable}
  - {prefix: /reports/urgent, to: reports, priority: critical}
