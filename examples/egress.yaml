# Guards a program's calls to its providers, with no change to the program:
#   http_proxy=http://127.0.0.1:8080 HTTPS_PROXY=http://127.0.0.1:8080 ./program
listen: 127.0.0.1:8080
waive: {no-alerts: Prometheus alerts on seawall_destinations_failing}

dependencies:
  providers:
    destinations:
      allow: [api.payments.example, "*.storage.example"]

routes:
  - prefix: /
    to: providers
    fallback: false
