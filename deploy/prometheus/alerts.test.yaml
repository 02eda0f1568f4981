# promtool test rules deploy/prometheus/alerts.test.yaml
# One sample a minute. "stale _x2" is three minutes without the series, as while an agent restarts.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy node with findings, a restart and a leak that is collected has not even a pending alert
    interval: 1m
    input_series:
      - series: up{job="allocgc", instance="a"}
        values: 1x120
      - series: allocgc_findings{job="allocgc", instance="a", source="nomad", reason="IdleHelper"}
        values: 0+1x120
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Suspected"}
        values: 0x29 1 0x89
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Failed"}
        values: 0x120
      - series: allocgc_shadowed_ports{job="allocgc", instance="a"}
        values: 0x29 1 0x89
      - series: allocgc_oldest_leak_age_seconds{job="allocgc", instance="a"}
        values: 0x29 40 0x89
      - series: allocgc_brake_engaged{job="allocgc", instance="a"}
        values: 0x120
      - series: allocgc_blind{job="allocgc", instance="a", source="nomad", reason="Unreachable"}
        values: 0x120
      - series: allocgc_reconcile_duration_seconds_count{job="allocgc", instance="a"}
        values: 1+2x59 1+2x60
      - series: allocgc_fleet_paused{job="allocgc", instance="a"}
        values: 0x120
      - series: allocgc_fleet_brake_engaged{job="allocgc", instance="a"}
        values: 0x120
      - series: allocgc_fleet_commands_readable{job="allocgc", instance="a"}
        values: 1x59 0x2 1x57
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS[2h])', eval_time: 2h, exp_samples: [] }

  - name: five leaks alert after a quarter of an hour, through a restart, until they are collected
    interval: 1m
    input_series:
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Confirmed"}
        values: 3x19 stale _x2 3x6 0x5
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Held"}
        values: 2x19 stale _x2 2x6 0x5
    alert_rule_test:
      - { alertname: AllocgcLeakCountHigh, eval_time: 14m, exp_alerts: [] }
      - alertname: AllocgcLeakCountHigh
        eval_time: 15m
        exp_alerts: &five
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: A node has many leaks. First run `allocgc get` on the node.
              description: a has 5 leaks that are past their grace.
              runbook_url: docs/runbooks.md#allocgcleakcounthigh
      - { alertname: AllocgcLeakCountHigh, eval_time: 22m, exp_alerts: *five }
      - { alertname: AllocgcLeakCountHigh, eval_time: 25m, exp_alerts: *five }
      - { alertname: AllocgcLeakCountHigh, eval_time: 30m, exp_alerts: [] }

  - name: leaks do not add up over nodes, over a node's old and new pod, or with Suspected ones
    interval: 1m
    input_series:
      - series: allocgc_leaks{job="allocgc", instance="a", pod="old", phase="Confirmed"}
        values: 4x9 stale
      - series: allocgc_leaks{job="allocgc", instance="a", pod="new", phase="Confirmed"}
        values: _x11 4x20
      - series: allocgc_leaks{job="allocgc", instance="b", phase="Confirmed"}
        values: 4x30
      - series: allocgc_leaks{job="allocgc", instance="b", phase="Suspected"}
        values: 20x30
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertname=~"AllocgcLeak.*"}[30m])', eval_time: 30m, exp_samples: [] }

  - name: leaks of another job alert too, and an external label moves the runbooks
    interval: 1m
    external_labels: { allocgc_docs: 'https://docs.example/allocgc' }
    input_series:
      - series: allocgc_leaks{job="allocgc-controller", instance="c", phase="Confirmed"}
        values: 7x20
    alert_rule_test:
      - alertname: AllocgcLeakCountHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc-controller, instance: c }
            exp_annotations:
              summary: A node has many leaks. First run `allocgc get` on the node.
              description: c has 7 leaks that are past their grace.
              runbook_url: https://docs.example/allocgc/runbooks.md#allocgcleakcounthigh

  - name: three more leaks within an hour are growth, until the count has been level for an hour
    interval: 1m
    input_series:
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Confirmed"}
        values: 1x19 2x9 3x9 4x80
    alert_rule_test:
      - { alertname: AllocgcLeaksGrowing, eval_time: 54m, exp_alerts: [] }
      - alertname: AllocgcLeaksGrowing
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: Leaks appear faster than they are removed. First run `allocgc get` on the node.
              description: a has gained 3 leaks within an hour.
              runbook_url: docs/runbooks.md#allocgcleaksgrowing
      - { alertname: AllocgcLeaksGrowing, eval_time: 100m, exp_alerts: [] }

  - name: a new agent's first find, a restart and Suspected leaks are no growth
    interval: 1m
    input_series:
      - series: allocgc_leaks{job="allocgc", instance="new", phase="Suspected"}
        values: 4 0x40
      - series: allocgc_leaks{job="allocgc", instance="new", phase="Confirmed"}
        values: 0 4x40
      - series: allocgc_leaks{job="allocgc", instance="restarted", phase="Confirmed"}
        values: 4x4 stale _x9 4x30
      - series: allocgc_leaks{job="allocgc", instance="waiting", phase="Suspected"}
        values: 0+1x40
      - series: allocgc_leaks{job="allocgc", instance="waiting", phase="Confirmed"}
        values: 0x40
    alert_rule_test:
      - { alertname: AllocgcLeaksGrowing, eval_time: 40m, exp_alerts: [] }

  - name: a count that falls is not growth, nor is it once it has become level
    interval: 1m
    input_series:
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Confirmed"}
        values: 0x9 20-1x14 6x40
      - series: allocgc_overdue_leaks{job="allocgc", instance="a"}
        values: 0x9 20-1x14 6x40
    promql_expr_test:
      - expr: 'count_over_time(ALERTS{alertname="AllocgcLeaksGrowing", alertstate="firing"}[1h])'
        eval_time: 1h
        exp_samples: []

  - name: leaks that an operator holds raise no alert, however many, old or in the way they are
    interval: 1m
    input_series:
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Held"}
        values: 0x9 8x50
      - series: allocgc_shadowed_ports{job="allocgc", instance="a"}
        values: 0x9 1x50
      - series: allocgc_oldest_leak_age_seconds{job="allocgc", instance="a"}
        values: 0x9 30000+60x50
      - series: allocgc_overdue_leaks{job="allocgc", instance="a"}
        values: 0x60
      - series: allocgc_overdue_shadowed_ports{job="allocgc", instance="a"}
        values: 0x60
      - series: allocgc_oldest_overdue_leak_age_seconds{job="allocgc", instance="a"}
        values: 0x60
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertname!="AllocgcAgentAbsent"}[1h])', eval_time: 1h, exp_samples: [] }

  - name: a new leak does not make a held one alert, and the end of a hold is not growth
    interval: 1m
    input_series:
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Held"}
        values: 8x60
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Confirmed"}
        values: 0x9 1x50
      - series: allocgc_shadowed_ports{job="allocgc", instance="a"}
        values: 1x60
      - series: allocgc_oldest_leak_age_seconds{job="allocgc", instance="a"}
        values: 30000+60x60
      - series: allocgc_overdue_leaks{job="allocgc", instance="a"}
        values: 0x9 1x50
      - series: allocgc_overdue_shadowed_ports{job="allocgc", instance="a"}
        values: 0x60
      - series: allocgc_oldest_overdue_leak_age_seconds{job="allocgc", instance="a"}
        values: 0x9 60+60x50
      - series: allocgc_leaks{job="allocgc", instance="released", phase="Held"}
        values: 4x9 0x50
      - series: allocgc_leaks{job="allocgc", instance="released", phase="Confirmed"}
        values: 0x9 4x50
      - series: allocgc_overdue_leaks{job="allocgc", instance="released"}
        values: 0x9 4x50
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertname!="AllocgcAgentAbsent"}[1h])', eval_time: 1h, exp_samples: [] }

  - name: overdue leaks alert beside held ones, which are not counted
    interval: 1m
    input_series:
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Held"}
        values: 8x40
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Confirmed"}
        values: 0x9 5x30
      - series: allocgc_shadowed_ports{job="allocgc", instance="a"}
        values: 1x9 3x30
      - series: allocgc_overdue_leaks{job="allocgc", instance="a"}
        values: 0x9 5x30
      - series: allocgc_overdue_shadowed_ports{job="allocgc", instance="a"}
        values: 0x9 2x30
      - series: allocgc_oldest_overdue_leak_age_seconds{job="allocgc", instance="a"}
        values: 0x9 25200x30
    alert_rule_test:
      - alertname: AllocgcLeakCountHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: A node has many leaks. First run `allocgc get` on the node.
              description: a has 5 leaks that are past their grace.
              runbook_url: docs/runbooks.md#allocgcleakcounthigh
      - alertname: AllocgcLeaksGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: Leaks appear faster than they are removed. First run `allocgc get` on the node.
              description: a has gained 5 leaks within an hour.
              runbook_url: docs/runbooks.md#allocgcleaksgrowing
      - alertname: AllocgcLeakTooOld
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: A leak has not been removed for hours. First run `allocgc get` on the node.
              description: The oldest leak on a was first seen 7h 0m 0s ago.
              runbook_url: docs/runbooks.md#allocgcleaktooold
      - alertname: AllocgcPortShadowed
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, job: allocgc, instance: a }
            exp_annotations:
              summary: A leak blocks the port of a current workload. First run `allocgc scan` on the node.
              description: Leaks hold 2 of the host ports that the scheduler gave to current workloads on a.
              runbook_url: docs/runbooks.md#allocgcportshadowed

  - name: a pause alerts after an hour, also through a restart, until it is ended
    interval: 1m
    input_series:
      - series: allocgc_paused{job="allocgc", instance="a"}
        values: 1x29 stale _x2 1x37 0x10
      - series: allocgc_paused{job="allocgc", instance="brief"}
        values: 1x49 0x30
    alert_rule_test:
      - { alertname: AllocgcPauseForgotten, eval_time: 59m, exp_alerts: [] }
      - alertname: AllocgcPauseForgotten
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: A node has been paused for an hour. First run `allocgc get` on the node.
              description: a is paused, so its leaks are not removed and do not alert.
              runbook_url: docs/runbooks.md#allocgcpauseforgotten
      - { alertname: AllocgcPauseForgotten, eval_time: 75m, exp_alerts: [] }

  - name: a leak is too old after six hours, unless it is still within its grace
    interval: 1m
    input_series:
      - series: allocgc_oldest_leak_age_seconds{job="allocgc", instance="a"}
        values: 19800+60x60
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Held"}
        values: 1x60
      - series: allocgc_oldest_leak_age_seconds{job="allocgc", instance="waiting"}
        values: 30000+60x60
      - series: allocgc_leaks{job="allocgc", instance="waiting", phase="Suspected"}
        values: 1x60
      - series: allocgc_leaks{job="allocgc", instance="waiting", phase="Held"}
        values: 0x60
    alert_rule_test:
      - { alertname: AllocgcLeakTooOld, eval_time: 45m, exp_alerts: [] }
      - alertname: AllocgcLeakTooOld
        eval_time: 46m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: A leak has not been removed for hours. First run `allocgc get` on the node.
              description: The oldest leak on a was first seen 6h 16m 0s ago.
              runbook_url: docs/runbooks.md#allocgcleaktooold

  - name: a shadowed port pages, unless it is freed in time or its leak is within its grace
    interval: 1m
    input_series:
      - series: allocgc_shadowed_ports{job="allocgc", instance="a"}
        values: 1x10
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Confirmed"}
        values: 1x10
      - series: allocgc_shadowed_ports{job="allocgc", instance="freed"}
        values: 1x2 0x7
      - series: allocgc_leaks{job="allocgc", instance="freed", phase="Confirmed"}
        values: 2x2 1x7
      - series: allocgc_shadowed_ports{job="allocgc", instance="waiting"}
        values: 1x10
      - series: allocgc_leaks{job="allocgc", instance="waiting", phase="Suspected"}
        values: 1x10
      - series: allocgc_leaks{job="allocgc", instance="waiting", phase="Confirmed"}
        values: 0x10
    alert_rule_test:
      - { alertname: AllocgcPortShadowed, eval_time: 4m, exp_alerts: [] }
      - alertname: AllocgcPortShadowed
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: allocgc, instance: a }
            exp_annotations:
              summary: A leak blocks the port of a current workload. First run `allocgc scan` on the node.
              description: Leaks hold 1 of the host ports that the scheduler gave to current workloads on a.
              runbook_url: docs/runbooks.md#allocgcportshadowed

  - name: a teardown that fails on every retry alerts, and one that a retry mends does not
    interval: 1m
    input_series:
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Failed"}
        values: 1x3 0 1x3 0 1x3 0 1x3 0x10
      - series: allocgc_leaks{job="allocgc", instance="mended", phase="Failed"}
        values: 1x4 0x25
    alert_rule_test:
      - { alertname: AllocgcCollectionFailing, eval_time: 14m, exp_alerts: [] }
      - alertname: AllocgcCollectionFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: The removal of a leak keeps failing. First run `allocgc get --phase Failed` on the node.
              description: Retries have not removed 1 of the leaks on a.
              runbook_url: docs/runbooks.md#allocgccollectionfailing
      - { alertname: AllocgcCollectionFailing, eval_time: 25m, exp_alerts: [] }

  - name: the brake pages, also through a restart, unless it lets go at once
    interval: 1m
    input_series:
      - series: allocgc_brake_engaged{job="allocgc", instance="a"}
        values: 1x2 stale _x2 1x3 0x3
      - series: allocgc_brake_engaged{job="allocgc", instance="released"}
        values: 1x2 0x10
    alert_rule_test:
      - { alertname: AllocgcBrakeEngaged, eval_time: 4m, exp_alerts: [] }
      - alertname: AllocgcBrakeEngaged
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, job: allocgc, instance: a }
            exp_annotations:
              summary: The scheduler no longer knows most workloads on a node. First run `allocgc get --phase Held` on the node.
              description: allocgc will not stop these workloads without an approval on a. The servers may have lost data, so check them before you approve.
              runbook_url: docs/runbooks.md#allocgcbrakeengaged
      - { alertname: AllocgcBrakeEngaged, eval_time: 10m, exp_alerts: [] }

  - name: blindness alerts while its cause changes, and an election does not
    interval: 1m
    input_series:
      - series: allocgc_blind{job="allocgc", instance="a", source="nomad", reason="Unreachable"}
        values: 1x7 0x12
      - series: allocgc_blind{job="allocgc", instance="a", source="nomad", reason="NoLeader"}
        values: _x8 1x9 0x2
      - series: allocgc_blind{job="allocgc", instance="a", source="swarm", reason="NoLeader"}
        values: 0x12 1x2 0x4
    alert_rule_test:
      - { alertname: AllocgcAgentBlind, eval_time: 14m, exp_alerts: [] }
      - alertname: AllocgcAgentBlind
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a, source: nomad }
            exp_annotations:
              summary: An agent cannot check its node for leaks. First run `allocgc doctor` on the node.
              description: The agent on a cannot read its host or get answers from nomad.
              runbook_url: docs/runbooks.md#allocgcagentblind
      - { alertname: AllocgcAgentBlind, eval_time: 18m, exp_alerts: [] }

  - name: an agent that ends no pass is blind, and one whose counter was reset is not
    interval: 1m
    input_series:
      - series: allocgc_reconcile_duration_seconds_count{job="allocgc", instance="a"}
        values: 0x30
      - series: allocgc_reconcile_duration_seconds_count{job="allocgc", instance="restarted"}
        values: 900+2x14 0+2x15
    alert_rule_test:
      - { alertname: AllocgcAgentBlind, eval_time: 29m, exp_alerts: [] }
      - alertname: AllocgcAgentBlind
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: An agent cannot check its node for leaks. First run `allocgc doctor` on the node.
              description: The agent on a has stopped checking for leaks.
              runbook_url: docs/runbooks.md#allocgcagentblind

  - name: an agent that stays down is absent, unlike one that reboots, a node that is removed or another job
    interval: 1m
    input_series:
      - series: up{job="allocgc", instance="a"}
        values: 0x20
      - series: up{job="allocgc", instance="rebooted"}
        values: 0x9 1x10
      - series: up{job="allocgc", instance="removed"}
        values: 0x12 stale
      - series: up{job="other", instance="b"}
        values: 0x20
    alert_rule_test:
      - { alertname: AllocgcAgentAbsent, eval_time: 14m, exp_alerts: [] }
      - alertname: AllocgcAgentAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc, instance: a }
            exp_annotations:
              summary: Prometheus cannot scrape an agent. First run `allocgc doctor` on the node.
              description: The agent on a does not answer.
              runbook_url: docs/runbooks.md#allocgcagentabsent

  - name: no agent is scraped at all
    interval: 1m
    input_series:
      - series: up{job="other", instance="b"}
        values: 1x20
    alert_rule_test:
      - alertname: AllocgcAgentAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: allocgc }
            exp_annotations:
              summary: Prometheus cannot scrape an agent. First run `allocgc doctor` on the node.
              description: The job allocgc has no targets.
              runbook_url: docs/runbooks.md#allocgcagentabsent

  - name: a silent node alerts only if it had leaks, through a change of leader, and a standby is not blind
    interval: 1m
    input_series:
      - series: allocgc_stale_node_leaks{job="allocgc-controller", instance="a", node="leaky"}
        values: 2x7 stale
      - series: allocgc_stale_node_leaks{job="allocgc-controller", instance="b", node="leaky"}
        values: _x9 2x40
      - series: allocgc_stale_node_leaks{job="allocgc-controller", instance="b", node="retired"}
        values: _x9 0x40
      - series: allocgc_controller_leader{job="allocgc-controller", instance="a"}
        values: 1x7 0x42
      - series: allocgc_controller_leader{job="allocgc-controller", instance="b"}
        values: 0x8 1x41
      - series: allocgc_reconcile_duration_seconds_count{job="allocgc-controller", instance="a"}
        values: 1+2x7 15x42
    alert_rule_test:
      - { alertname: AllocgcSilentNodeHasLeaks, eval_time: 14m, exp_alerts: [] }
      - { alertname: AllocgcControllerLeaderless, eval_time: 45m, exp_alerts: [] }
      - { alertname: AllocgcAgentBlind, eval_time: 45m, exp_alerts: [] }
      - alertname: AllocgcSilentNodeHasLeaks
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, node: leaky }
            exp_annotations:
              summary: A node with leaks has stopped reporting. First run `allocgc get --fleet --node leaky`.
              description: The agent on leaky has stopped reporting. It last reported 2 leaks.
              runbook_url: docs/runbooks.md#allocgcsilentnodehasleaks

  - name: every replica of the controller stands by
    interval: 1m
    input_series:
      - series: allocgc_controller_leader{job="allocgc-controller", instance="a"}
        values: 0x20
    alert_rule_test:
      - alertname: AllocgcControllerLeaderless
        eval_time: 15m
        exp_alerts: &leaderless
          - exp_labels: { severity: warning, job: allocgc-controller }
            exp_annotations:
              summary: The controller has no leader. First run `allocgc nodes`.
              description: Every replica of allocgc-controller is a standby or is down, so the fleet brake cannot trip.
              runbook_url: docs/runbooks.md#allocgccontrollerleaderless

  - name: every replica of the controller has stopped, and has left service discovery
    interval: 1m
    input_series:
      - series: allocgc_controller_leader{job="allocgc-controller", instance="leader"}
        values: 1x9 stale
    alert_rule_test:
      - { alertname: AllocgcControllerLeaderless, eval_time: 24m, exp_alerts: [] }
      - { alertname: AllocgcControllerLeaderless, eval_time: 25m, exp_alerts: *leaderless }

  - name: the fleet brake is one alert, and the nodes' own alerts wait for its release, but for a blocked port
    interval: 1m
    input_series:
      - series: allocgc_fleet_brake_engaged{job="allocgc", instance="a"}
        values: 0x4 1x39 0x20
      - series: allocgc_brake_engaged{job="allocgc", instance="a"}
        values: 0x4 1x60
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Held"}
        values: 0x4 6x60
      - series: allocgc_overdue_leaks{job="allocgc", instance="a"}
        values: 0x4 6x60
      - series: allocgc_oldest_overdue_leak_age_seconds{job="allocgc", instance="a"}
        values: 0x4 30000x60
      - series: allocgc_fleet_brake_engaged{job="allocgc", instance="b"}
        values: 0x4 1x39 0x20
      - series: allocgc_brake_engaged{job="allocgc", instance="b"}
        values: 0x4 1x60
      - series: allocgc_leaks{job="allocgc", instance="b", phase="Held"}
        values: 0x4 6x60
      - series: allocgc_overdue_leaks{job="allocgc", instance="b"}
        values: 0x4 6x60
      - series: allocgc_oldest_overdue_leak_age_seconds{job="allocgc", instance="b"}
        values: 0x4 30000x60
      - series: allocgc_overdue_shadowed_ports{job="allocgc", instance="a"}
        values: 0x4 1x60
      - series: allocgc_fleet_brake_engaged{job="allocgc-controller", instance="leader"}
        values: 0x4 1x39 0x20
    alert_rule_test:
      - { alertname: AllocgcFleetBrakeEngaged, eval_time: 5m, exp_alerts: [] }
      - alertname: AllocgcFleetBrakeEngaged
        eval_time: 6m
        exp_alerts: &fleetBrake
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The scheduler no longer knows running workloads on many nodes. First run `allocgc get --fleet --phase Held`.
              description: allocgc stops no running leak on any node without an approval. The servers may have lost data, so check them before you release the fleet brake.
              runbook_url: docs/runbooks.md#allocgcfleetbrakeengaged
      - { alertname: AllocgcFleetBrakeEngaged, eval_time: 45m, exp_alerts: [] }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertname!="AllocgcAgentAbsent"})
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="AllocgcFleetBrakeEngaged"}', value: 1 }
          - { labels: '{alertname="AllocgcPortShadowed"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertname!="AllocgcAgentAbsent", alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - { labels: '{alertname="AllocgcBrakeEngaged"}', value: 2 }
          - { labels: '{alertname="AllocgcLeakCountHigh"}', value: 2 }
          - { labels: '{alertname="AllocgcLeaksGrowing"}', value: 2 }
          - { labels: '{alertname="AllocgcLeakTooOld"}', value: 2 }
          - { labels: '{alertname="AllocgcPortShadowed"}', value: 1 }

  - name: the fleet brake alerts through an outage of the store, and ends though one agent has missed its release
    interval: 1m
    input_series:
      - series: allocgc_fleet_brake_engaged{job="allocgc", instance="a"}
        values: 1x29 0x10
      - series: allocgc_fleet_commands_readable{job="allocgc", instance="a"}
        values: 1x4 0x19 1x15
      - series: allocgc_fleet_brake_engaged{job="allocgc", instance="b"}
        values: 1x40
      - series: allocgc_fleet_commands_readable{job="allocgc", instance="b"}
        values: 1x4 0x35
      - series: allocgc_fleet_brake_engaged{job="allocgc", instance="without-store"}
        values: 0x40
    alert_rule_test:
      - { alertname: AllocgcFleetBrakeEngaged, eval_time: 20m, exp_alerts: *fleetBrake }
      - { alertname: AllocgcFleetBrakeEngaged, eval_time: 30m, exp_alerts: [] }

  - name: a pause of the fleet is one alert after an hour, through restarts, and no node alerts
    interval: 1m
    input_series:
      - series: allocgc_fleet_paused{job="allocgc", instance="a"}
        values: 1x29 stale _x2 1x36 0x5
      - series: allocgc_paused{job="allocgc", instance="a"}
        values: 0x75
      - series: allocgc_leaks{job="allocgc", instance="a", phase="Held"}
        values: 0+1x75
      - series: allocgc_overdue_leaks{job="allocgc", instance="a"}
        values: 0x75
      - series: allocgc_fleet_paused{job="allocgc", instance="b"}
        values: 1x29 stale _x2 1x36 0x5
      - series: allocgc_paused{job="allocgc", instance="b"}
        values: 0x75
      - series: allocgc_leaks{job="allocgc", instance="b", phase="Held"}
        values: 0+1x75
      - series: allocgc_overdue_leaks{job="allocgc", instance="b"}
        values: 0x75
    alert_rule_test:
      - { alertname: AllocgcFleetPauseForgotten, eval_time: 59m, exp_alerts: [] }
      - alertname: AllocgcFleetPauseForgotten
        eval_time: 1h
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The whole fleet has been paused for an hour. First run `allocgc nodes`.
              description: Leaks are not removed on any node, and do not alert.
              runbook_url: docs/runbooks.md#allocgcfleetpauseforgotten
      - { alertname: AllocgcFleetPauseForgotten, eval_time: 71m, exp_alerts: [] }
    promql_expr_test:
      - {
          expr: 'count(ALERTS{alertname!="AllocgcAgentAbsent"})',
          eval_time: 65m,
          exp_samples: [{ labels: '{}', value: 1 }],
        }

  - name: agents that cannot read the store are one alert, which counts them
    interval: 1m
    input_series:
      - series: allocgc_fleet_commands_readable{job="allocgc", instance="a"}
        values: 1x4 0x29 1x5
      - series: allocgc_fleet_commands_readable{job="allocgc", instance="b"}
        values: 1x4 0x9 stale _x2 0x16 1x5
      - series: allocgc_fleet_commands_readable{job="allocgc", instance="c"}
        values: 1x40
    alert_rule_test:
      - { alertname: AllocgcFleetCommandsUnreadable, eval_time: 23m, exp_alerts: [] }
      - alertname: AllocgcFleetCommandsUnreadable
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A pause of the fleet would not reach every agent. First run `allocgc nodes`.
              description: 2 of the agents and controllers cannot read the fleet's commands from the store.
              runbook_url: docs/runbooks.md#allocgcfleetcommandsunreadable
      - { alertname: AllocgcFleetCommandsUnreadable, eval_time: 35m, exp_alerts: [] }

  - name: short failures to read the store, on one node after another, do not add up
    interval: 1m
    input_series:
      - series: allocgc_fleet_commands_readable{job="allocgc", instance="a"}
        values: 1x4 0x7 1x7 0x7 1x10
      - series: allocgc_fleet_commands_readable{job="allocgc", instance="b"}
        values: 1x12 0x7 1x7 0x7 1x2
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertname=~"AllocgcFleet.*"}[40m])', eval_time: 39m, exp_samples: [] }
