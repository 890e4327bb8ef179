# A shop's website in a flash crowd. No guard is tuned: visitors who are being served keep being served, and the rest
# get a page that tries again by itself.
listen: 127.0.0.1:8080
alerts: {webhook: http://127.0.0.1:9000/alerts}
# error_page: busy.html   # the shop's own page, in place of the built-in one

limits:
  per-address: {rate: 600/1m, key: ip}

dependencies:
  site:
    endpoints: [http://127.0.0.1:9001]
  api:
    endpoints: [http://127.0.0.1:9002]

routes:
  - prefix: /
    to: site
    cache: true
    collapse: true
    response_headers:
      set: {X-Content-Type-Options: nosniff}
      remove: [Server, X-Powered-By]
    fallback:
      - stale: 1h
  - prefix: /checkout
    to: site
    priority: critical
    fallback: false   # an order that cannot be placed must say so

  # Pages on the shop's other hosts call the API, and can read its 429 and 503.
  - prefix: /api
    to: api
    cors: {origins: ["https://example.com", "https://*.example.com"], credentials: true}
    limits: [per-address]
    show_quota: true
    fallback: false

  # The forum is closed for now, except to those who are testing it.
  - prefix: /forum
    host: "*.example.com"
    respond:
      status: 503
      body: The forum is closed for maintenance until noon.
      headers: {Retry-After: "600", Cache-Control: no-store}
  - prefix: /forum
    host: "*.example.com"
    match_headers: {X-Preview: "yes"}
    to: site
    fallback: false
