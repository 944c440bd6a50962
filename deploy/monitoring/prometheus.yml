# A minimal Prometheus configuration for Tidings. Add your Alertmanager under `alerting`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard rely on this name.
  - job_name: tidings
    static_configs:
      # The admin listener of every node, never a load balancer.
      - targets: ["127.0.0.1:7401"]
