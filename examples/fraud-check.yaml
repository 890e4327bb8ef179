# A payment service calls a fraud check through Seawall. This is the policy of `seawall demo`.
# To use it, set `endpoints`, start `seawall run fraud-check.yaml`, and have your service call `listen` instead.
listen: 127.0.0.1:8080
workers: 1
service: {name: payments}
waive:
  no-alerts: The demo narrates its own outage. In production, set `alerts`.
  no-limit: The only caller is the payment service, and the bulkhead bounds what it can tie up.

dependencies:
  fraud-check:
    endpoints: [http://127.0.0.1:9001]

    # It normally answers in 20 ms. A payment waits for 600 ms at most, retries included.
    timeout: {attempt: 250ms, total: 600ms}
    retry: {attempts: 2}

    # The payment service has 16 workers. The fraud check may tie up 12 of them, never all.
    bulkhead: {concurrent: 8, queue: 4, wait: 100ms}

    # After 5 failed calls in a row, stop calling. Every 2 s, let one call find out whether it is back.
    breaker: {failures: 5, open_for: 2s}

routes:
  - prefix: /check
    to: fraud-check
    # Without a verdict, a small payment is worth the risk. A large one fails at once.
    fallback:
      - when: {query: amount, below: 100}
        respond:
          body: '{"fraud": false, "checked": false}'
          headers: {Content-Type: application/json}
