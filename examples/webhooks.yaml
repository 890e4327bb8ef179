# Sends webhooks to any number of customers. Your service posts each one to `listen`, with two headers:
#   Seawall-Destination: the customer's URL
#   Seawall-Signing-Secret: that customer's own whsec_ secret
# It gets 202 once the webhook is on disk. A customer that is down backs off alone, and gets its webhooks when it is back.
listen: 127.0.0.1:8080
service: {name: webhooks}
waive:
  no-alerts: This is an example. In production, set `alerts`.

dependencies:
  customers:
    # Any public host, over TLS. Loopback and private addresses are refused.
    destinations: {allow: ["https://*"]}

queues:
  webhooks: {to: customers, sign: true}

routes:
  - prefix: /
    queue: webhooks
    waive: {no-limit: Only our own service posts here}
