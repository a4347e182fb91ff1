# For `promtool test rules`: each alert fires for its fault, and no other does.
rule_files: [../../etc/ibacm-alerts.yml]
evaluation_interval: 1m
tests:
  - name: a dead daemon, beside one with another fault and one that is well
    interval: 1m
    input_series:
      - {series: 'ibacm_up{job="c", instance="a"}', values: 0x20}
      - {series: 'ibacm_healthy{job="c", instance="a"}', values: 0x20}
      - {series: 'ibacm_up{job="c", instance="b"}', values: 1x20}
      - {series: 'ibacm_healthy{job="c", instance="b"}', values: 0x20}
      - {series: 'ibacm_up{job="c", instance="c"}', values: 1x20}
      - {series: 'ibacm_healthy{job="c", instance="c"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: IbacmDown}
      - eval_time: 10m
        alertname: IbacmDown
        exp_alerts:
          - exp_labels: {severity: warning, job: c, instance: a}
            exp_annotations: {summary: "ibacm is dead or silent on a; see systemctl status ibacm"}
      - eval_time: 10m
        alertname: IbacmUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, job: c, instance: b}
            exp_annotations: {summary: "ibacm does not serve b; ibacmctl health says why"}

  - name: one node loses the SA, and later all do
    interval: 1m
    input_series:
      - {series: 'ibacm_sa_reachable{job="c", instance="a", device="mlx5_0", port="1"}', values: 0x40}
      - {series: 'ibacm_healthy{job="c", instance="a"}', values: 0x40}
      - {series: 'ibacm_sa_reachable{job="c", instance="b", device="mlx5_0", port="1"}', values: 1x19 0x20}
      - {series: 'ibacm_sa_reachable{job="c", instance="c", device="mlx5_0", port="1"}', values: 1x19 0x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: IbacmSubnetManagerDown}
      - {eval_time: 15m, alertname: IbacmUnhealthy}
      - eval_time: 15m
        alertname: IbacmSaUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: c, instance: a, device: mlx5_0, port: "1"}
            exp_annotations: {summary: a cannot reach the SA on mlx5_0 port 1}
      - {eval_time: 35m, alertname: IbacmSaUnreachable}
      - eval_time: 35m
        alertname: IbacmSubnetManagerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: c}
            exp_annotations: {summary: "Most ports of c cannot reach the SA; see sminfo"}

  - name: a timer that has stopped, a rail that is lost, a spare port, and one gone over a restart
    interval: 1m
    input_series:
      - {series: 'node_textfile_mtime_seconds{instance="a", file="/x/ibacm.prom"}', values: 0x20}
      - {series: 'node_textfile_mtime_seconds{instance="a", file="/x/apt.prom"}', values: 0x20}
      - {series: 'node_textfile_mtime_seconds{instance="b", file="ibacm.prom"}', values: 0+60x20}
      - {series: 'ibacm_up{instance="a"}', values: 1x20}
      - {series: 'ibacm_port_active{instance="a", device="mlx5_0", port="1"}', values: 1 0x20}
      - {series: 'ibacm_port_active{instance="a", device="mlx5_1", port="1"}', values: 0x20}
      - {series: 'ibacm_port_active{instance="a", device="mlx5_2", port="1"}', values: 1 stale}
    alert_rule_test:
      - eval_time: 10m
        alertname: IbacmMetricsStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, file: /x/ibacm.prom}
            exp_annotations: {summary: "ibacm's metrics on a are old; see systemctl status ibacm-metrics"}
      - eval_time: 10m
        alertname: IbacmPortLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, device: mlx5_0, port: "1"}
            exp_annotations: {summary: a has lost mlx5_0 port 1}
          - exp_labels: {severity: warning, instance: a, device: mlx5_2, port: "1"}
            exp_annotations: {summary: a has lost mlx5_2 port 1}

  - name: a stopped daemon on a, a stopped provider on b, a lost partition on c, and then no SM
    interval: 1m
    input_series:
      - {series: 'ibacm_up{job="j", instance="a"}', values: 1 0x30}
      - {series: 'ibacm_healthy{job="j", instance="a"}', values: 1 0x30}
      - {series: 'ibacm_node_health_state{job="j", instance="a"}', values: 0x30}
      - {series: 'ibacm_port_active{job="j", instance="a", device="d", port="1"}', values: 1 stale}
      - {series: 'ibacm_up{job="j", instance="b"}', values: 1x30}
      - {series: 'ibacm_healthy{job="j", instance="b"}', values: 1 0x30}
      - {series: 'ibacm_node_health_state{job="j", instance="b"}', values: 0x30}
      - {series: 'ibacm_port_active{job="j", instance="b", device="d", port="1"}', values: 1x30}
      - {series: 'ibacm_port_served{job="j", instance="b", device="d", port="1"}', values: 1 0x30}
      - {series: 'ibacm_endpoint_open{job="j", instance="b", device="d", port="1", pkey="0x8002"}', values: 1 0x30}
      - {series: 'ibacm_up{job="j", instance="c"}', values: 1x30}
      - {series: 'ibacm_healthy{job="j", instance="c"}', values: 1 0x30}
      - {series: 'ibacm_node_health_state{job="j", instance="c"}', values: 0 2x30}
      - {series: 'ibacm_port_served{job="j", instance="c", device="d", port="1"}', values: 1x30}
      - {series: 'ibacm_endpoint_open{job="j", instance="c", device="d", port="1", pkey="0x8002"}', values: 1 0x30}
      - {series: 'ibacm_sa_reachable{job="j", instance="c", device="d", port="1"}', values: 1x14 0x15}
      - {series: 'ibacm_up{job="j", instance="e"}', values: 1x30}
      - {series: 'ibacm_healthy{job="j", instance="e"}', values: 1x14 0x15}
      - {series: 'ibacm_node_health_state{job="j", instance="e"}', values: 0x30}
      - {series: 'ibacm_sa_reachable{job="j", instance="e", device="d", port="1"}', values: 1x14 0x15}
    alert_rule_test:
      - {eval_time: 25m, alertname: IbacmPortLost}
      - eval_time: 25m
        alertname: IbacmNodeFault
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: c}
            exp_annotations: {summary: "c lacks a port, a partition or its rate; see ibacmctl health --node"}
      - eval_time: 25m
        alertname: IbacmPartitionLost
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: c, device: d, port: "1", pkey: "0x8002"}
            exp_annotations: {summary: c has lost P_Key 0x8002 on d port 1}
      - eval_time: 25m
        alertname: IbacmUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: b}
            exp_annotations: {summary: "ibacm does not serve b; ibacmctl health says why"}
      - eval_time: 25m
        alertname: IbacmSubnetManagerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: j}
            exp_annotations: {summary: "Most ports of j cannot reach the SA; see sminfo"}

  - name: repeated crashes, a single one, and a refused reload
    interval: 1m
    input_series:
      - {series: 'ibacm_provider_failures_total{instance="a", provider="p"}', values: 0+1x20}
      - {series: 'ibacm_provider_failures_total{instance="b", provider="p"}', values: 0x10 1x10}
      - {series: 'ibacm_last_reload_successful{instance="a"}', values: 1x20}
      - {series: 'ibacm_last_reload_successful{instance="b"}', values: 0x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: IbacmProviderCrashing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, provider: p}
            exp_annotations: {summary: "Provider p keeps failing on a; see ibacmctl events"}
      - eval_time: 15m
        alertname: IbacmReloadRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: "b runs on its old configuration; see ibacm --check"}

  - name: a troubled subnet manager on one cluster of two
    interval: 1m
    input_series:
      - {series: 'ibacm_sm_changes_total{job="c", instance="a"}', values: 0+1x30}
      - {series: 'ibacm_sm_changes_total{job="d", instance="b"}', values: 0x10 1x20}
      - {series: 'ibacm_sa_query_duration_seconds_bucket{job="c", le="0.25"}', values: 0+10x30}
      - {series: 'ibacm_sa_query_duration_seconds_bucket{job="c", le="1"}', values: 0+100x30}
      - {series: 'ibacm_sa_query_duration_seconds_bucket{job="c", le="+Inf"}', values: 0+100x30}
      - {series: 'ibacm_sa_query_duration_seconds_bucket{job="d", le="0.25"}', values: 0+99x30}
      - {series: 'ibacm_sa_query_duration_seconds_bucket{job="d", le="1"}', values: 0+100x30}
      - {series: 'ibacm_sa_query_duration_seconds_bucket{job="d", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: IbacmSubnetManagerFlapping
        exp_alerts:
          - exp_labels: {severity: warning, job: c}
            exp_annotations: {summary: The subnet manager of c keeps restarting or moving}
      - eval_time: 25m
        alertname: IbacmSaSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: c}
            exp_annotations: {summary: The SA of c takes over 250 ms for a tenth of its answers}
