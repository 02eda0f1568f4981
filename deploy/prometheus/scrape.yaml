# Scrapes the chart's pods without the Prometheus Operator. Add this job to your scrape_configs.
# Prometheus' account needs get, list and watch on the pods of the chart's namespace.
scrape_configs:
  - job_name: allocgc
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [allocgc]
    relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: allocgc;metrics
      # The alerts know the agents by the job allocgc, and a node by its instance.
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
      - source_labels: [__meta_kubernetes_pod_container_name]
        regex: controller
        target_label: job
        replacement: allocgc-controller
      - source_labels: [__meta_kubernetes_pod_container_name]
        regex: controller
        target_label: instance
        replacement: allocgc-controller
