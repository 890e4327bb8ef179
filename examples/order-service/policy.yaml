# Both sides of the order service. Nothing here says how much load it can bear.
limits:
  per-customer: {rate: 10/1m, key: 'header:X-Customer', when: {header: X-Plan, equals: trial}}

dependencies:
  stock:
    endpoints: [http://127.0.0.1:19739]
    timeout: {total: 2s}
  fraud:
    endpoints: [http://127.0.0.1:19739]
    timeout: {total: 2s}
