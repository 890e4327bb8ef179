# A shop's three dependencies behind one sidecar. `seawall drill shop.yaml` proves it without touching any of them.
listen: 127.0.0.1:8080
alerts: {webhook: http://127.0.0.1:9000/alerts}

limits:
  per-customer: {rate: 600/1m, key: "header:Customer-Id"}

dependencies:
  bank:
    endpoints: [http://127.0.0.1:9001, http://127.0.0.1:9002]
    timeout: {attempt: 2s, total: 10s}
    breaker: {failures: 5, open_for: 60s}
    bulkhead: {concurrent: 20, queue: 100}
  catalogue:
    endpoints: [http://127.0.0.1:9003]
    timeout: {attempt: 500ms, total: 2s}
    breaker: {open_for: 2s}
    bulkhead: {concurrent: adaptive, queue: 50, wait: 200ms}
  mail:
    endpoints: [http://127.0.0.1:9004]

queues:
  outbox:
    to: mail
    concurrency: 4
    waive: {unsafe-queue: A receipt that arrives twice is better than one that is lost}

routes:
  - prefix: /payments
    methods: [POST]
    to: bank
    priority: critical
    limits: [per-customer]
    fallback: false   # a payment that cannot be made must say so
  - prefix: /statements
    to: bank
    priority: sheddable
    fallback: false
    waive: &internal {no-limit: Only the shop's own jobs and pages call it}
  - prefix: /products
    methods: [GET]
    to: catalogue
    fallback:
      - stale: 1h
      - respond: {status: 503, body: The catalogue is unavailable}
    waive: *internal
  - prefix: /mail
    to: mail
    fallback:
      - queue: outbox
    waive: *internal
