# The application calls 127.0.0.1:8080/bank and /mail. The kubelet and Prometheus reach the admin port at the pod's address.
listen: 127.0.0.1:8080
admin: {listen: 0.0.0.0:9901, token: "${SEAWALL_ADMIN_TOKEN}"}
workers: 1
drain: {timeout: 15s}
state_dir: /var/lib/seawall
waive:
  no-alerts: Prometheus alerts on the metrics
  no-limit: The only caller is the application in this pod

dependencies:
  bank: {endpoints: [http://bank:8080]}
  mailer: {endpoints: [http://mailer:8080], idempotency_key: true}

queues:
  mail: {to: mailer}

routes:
  - {prefix: /bank, strip_prefix: true, to: bank, fallback: false}
  - {prefix: /mail, strip_prefix: true, queue: mail}
