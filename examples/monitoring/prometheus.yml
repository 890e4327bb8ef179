# prometheus --config.file=prometheus.yml
rule_files: [alert-rules.yml]

scrape_configs:
  - job_name: seawall
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9901"]
    # Off loopback, the admin port wants its token:
    # authorization: {credentials_file: admin-token}
