# Aims at a system that you have started: seawall drill --scenario own-system.yaml
# Have it call the fraud check at 127.0.0.1:9001 and Redis at 127.0.0.1:26379; the drill listens at both.
name: Checkout while its dependencies fail
target: http://127.0.0.1:3000
duration: 30s

load:
  - path: /checkout
    method: POST
    headers: {Content-Type: application/json}
    body: '{"amount": 40}'
    rate: 50/s
    patience: 5s

dependencies:
  fraud-check: {listen: "127.0.0.1:9001", latency: 20ms, body: '{"fraud": false}'}
  redis: {listen: "127.0.0.1:26379", upstream: "127.0.0.1:6379"}

faults:
  - {at: 5s, for: 5s, dependency: fraud-check, behaviour: silent}
  - {at: 15s, for: 5s, dependency: redis, latency: 300ms}

expect:
  availability: 99%
  time_to_recover: 5s
  p99: 1s
