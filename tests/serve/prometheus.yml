scrape_configs:
  - job_name: fiberscope
    static_configs:
      - targets: ["127.0.0.1:6060"]
