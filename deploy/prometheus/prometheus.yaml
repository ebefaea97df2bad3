# A whole configuration for one host whose tachod has metrics = "127.0.0.1:7442".
global:
  scrape_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: tacho
    static_configs:
      - targets: ["127.0.0.1:7442"]
