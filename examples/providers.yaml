# Streamed completions from one provider, and from a second when the first is down, over its quota or hung.
# Set the `endpoints` and both keys, and give your client the base URL http://127.0.0.1:8080/v1.
listen: 127.0.0.1:8080
service: {name: assistant}
alerts: {webhook: http://127.0.0.1:9000/alerts}
# store: redis://127.0.0.1:6379   # with several sidecars, `rate` and `cool_down` then hold for all of them together

dependencies:
  first:
    endpoints: [http://127.0.0.1:9001]
    headers: {set: {Authorization: "Bearer ${FIRST_KEY}"}}
    forwarded: false
    timeout: {first_event: 10s}
    rate: 3000/1m
    cool_down: true
    streams: 500
  second:
    endpoints: [http://127.0.0.1:9002]
    headers: {set: {Authorization: "Bearer ${SECOND_KEY}"}}
    forwarded: false
    cool_down: true

routes:
  - prefix: /v1/chat/completions
    to: first
    idempotent: true
    waive: {unsafe-retry: A completion that is asked for twice may be billed twice but does no other harm}
    fallback: [{to: second}]
