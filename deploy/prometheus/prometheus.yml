global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The alerts and the dashboard expect this job name. List each replica, and not their load balancer.
  - job_name: runctl
    static_configs:
      - targets: ["runctl:8420"]
