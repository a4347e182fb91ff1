# Prometheus alert rules for the metrics of ibacmctl(8). Name this file under rule_files.
groups:
  - name: ibacm
    rules:
      # The one alert on which to drain a node. Neither the SM nor the daemon can raise it.
      - alert: IbacmNodeFault
        expr: ibacm_node_health_state == 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lacks a port, a partition or its rate; see ibacmctl health --node"

      # Programs then ask the SA themselves.
      - alert: IbacmDown
        expr: ibacm_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "ibacm is dead or silent on {{ $labels.instance }}; see systemctl status ibacm"

      - alert: IbacmMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?ibacm.prom"} > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "ibacm's metrics on {{ $labels.instance }} are old; see systemctl status ibacm-metrics"

      # One alert for the whole job, since a dead subnet manager shows on every node at once.
      - alert: IbacmSubnetManagerDown
        expr: avg by (job) (ibacm_sa_reachable) < 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Most ports of {{ $labels.job }} cannot reach the SA; see sminfo"

      - alert: IbacmSaUnreachable
        expr: ibacm_sa_reachable == 0 and on (job) avg by (job) (ibacm_sa_reachable) >= 0.5
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the SA on {{ $labels.device }} port {{ $labels.port }}"

      - alert: IbacmUnhealthy
        expr: >
          ibacm_healthy == 0 unless on (job, instance)
          (ibacm_up == 0 or ibacm_sa_reachable == 0 or ibacm_node_health_state == 2)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "ibacm does not serve {{ $labels.instance }}; ibacmctl health says why"

      # This also holds for a port that was already gone when the daemon started again.
      - alert: IbacmPortLost
        expr: >
          (max_over_time(ibacm_port_active[1d]) == 1 unless ibacm_port_active == 1)
          and on (job, instance) ibacm_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost {{ $labels.device }} port {{ $labels.port }}"

      - alert: IbacmPartitionLost
        expr: >
          (ibacm_endpoint_open == 0 and max_over_time(ibacm_endpoint_open[1d]) == 1)
          and on (job, instance, device, port) ibacm_port_served == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost P_Key {{ $labels.pkey }} on {{ $labels.device }} port {{ $labels.port }}"

      - alert: IbacmProviderCrashing
        expr: increase(ibacm_provider_failures_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Provider {{ $labels.provider }} keeps failing on {{ $labels.instance }}; see ibacmctl events"

      - alert: IbacmReloadRefused
        expr: ibacm_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs on its old configuration; see ibacm --check"

      - alert: IbacmSubnetManagerFlapping
        expr: quantile by (job) (0.5, increase(ibacm_sm_changes_total[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The subnet manager of {{ $labels.job }} keeps restarting or moving"

      - alert: IbacmSaSlow
        expr: histogram_quantile(0.9, sum by (job, le) (rate(ibacm_sa_query_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The SA of {{ $labels.job }} takes over 250 ms for a tenth of its answers"
