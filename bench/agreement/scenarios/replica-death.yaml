# Balancing and ejection, while two replicas are asked for more than they can do.
duration: 14s
load:
  - {path: /stock, rate: 200/s, arrivals: poisson}
dependencies:
  stock: {latency: 50ms, spread: uniform, capacity: 4, queue: 8}
faults:
  - {at: 3s, for: 8s, dependency: stock, endpoint: 2, behaviour: refuses}
