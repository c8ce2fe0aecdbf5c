apiVersion: 1
providers:
  - name: remit
    options: {path: /etc/grafana/dashboards}
