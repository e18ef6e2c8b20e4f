# For a Prometheus beside a manager that runs as a process. `rudderpost local status` shows the local one's address.
global:
  scrape_interval: 30s
  evaluation_interval: 30s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: rudderpost
    # Otherwise a namespace label of the target takes the place of each object's own.
    honor_labels: true
    # The local manager answers other users only with a copy of the file metrics-token from its state folder:
    # authorization: {credentials_file: /etc/prometheus/rudderpost-token}
    static_configs:
      - targets: ["127.0.0.1:8080"]
