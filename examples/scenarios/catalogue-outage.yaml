# seawall drill shop.yaml --scenario scenarios/catalogue-outage.yaml
name: The catalogue hangs, then dies
duration: 20s

load:
  - {path: /products/42, rate: 100/s, arrivals: poisson}
  - {path: /statements/latest, rate: 20/s}

dependencies:
  catalogue: {latency: 20ms, spread: lognormal, capacity: 16}
  bank: {latency: 50ms}

faults:
  - {at: 3s, for: 6s, dependency: catalogue, behaviour: silent}
  - {at: 9s, for: 4s, dependency: catalogue, behaviour: refuses}

expect:
  availability: 99.9%
  time_to_detect: 2s
  time_to_recover: 3s
  load_multiplier: 1.2
