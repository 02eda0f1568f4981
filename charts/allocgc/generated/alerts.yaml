# Written by `npm run generate`. Edit its source instead.
# Name the agents' scrape job "allocgc". A node is an `instance`.
# The external label `allocgc_docs` is the URL of your copy of the manual.
# Each summary ends with the first command to run.
#
# An agent has no gauges between its start and its first pass. `last_over_time(…[5m:])` carries them over that gap, so a
# restart neither resolves an alert nor starts its wait again. It wraps the aggregation, because a new pod is a new series.
#
# The `overdue` gauges leave out what an operator keeps with a hold or a pause. An agent of an earlier release lacks
# them, and is judged by what follows `or`.
#
# The fleet brake has one alert for the whole fleet. The alerts that it would raise on every node wait until it is released.
groups:
  - name: allocgc-leaks
    rules:
      - alert: AllocgcLeakCountHigh
        expr: |
          last_over_time((
            max by (job, instance) (allocgc_overdue_leaks)
              or sum by (job, instance) (allocgc_leaks{phase!="Suspected"})
          )[5m:]) >= 5
          unless on (job, instance) last_over_time(max by (job, instance) (allocgc_fleet_brake_engaged)[5m:]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node has many leaks. First run `allocgc get` on the node.
          description: '{{ $labels.instance }} has {{ $value }} leaks that are past their grace.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcleakcounthigh'

      # The baseline counts Suspected leaks too: what a new agent finds on its first pass is not growth.
      # Nor is a count that has fallen from its highest, nor a rise in the leaks that an operator keeps.
      - alert: AllocgcLeaksGrowing
        expr: |
          last_over_time(sum by (job, instance) (allocgc_leaks{phase!="Suspected"})[5m:])
            - min_over_time(sum by (job, instance) (allocgc_leaks)[1h:])
            >= 3
          unless last_over_time(sum by (job, instance) (allocgc_leaks{phase!="Suspected"})[5m:])
            < max_over_time(sum by (job, instance) (allocgc_leaks{phase!="Suspected"})[1h:])
          unless last_over_time(max by (job, instance) (allocgc_overdue_leaks)[5m:])
            - min_over_time(max by (job, instance) (allocgc_overdue_leaks)[1h:])
            < 3
          unless on (job, instance) last_over_time(max by (job, instance) (allocgc_fleet_brake_engaged)[5m:]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Leaks appear faster than they are removed. First run `allocgc get` on the node.
          description: '{{ $labels.instance }} has gained {{ $value }} leaks within an hour.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcleaksgrowing'

      # The gauges after `or` include Suspected leaks, so both alerts also ask for a leak past its grace.
      - alert: AllocgcLeakTooOld
        expr: |
          last_over_time((
            max by (job, instance) (allocgc_oldest_overdue_leak_age_seconds)
              or max by (job, instance) (allocgc_oldest_leak_age_seconds)
          )[5m:]) > 6 * 3600
            and last_over_time(sum by (job, instance) (allocgc_leaks{phase!="Suspected"})[5m:]) > 0
          unless on (job, instance) last_over_time(max by (job, instance) (allocgc_fleet_brake_engaged)[5m:]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A leak has not been removed for hours. First run `allocgc get` on the node.
          description: 'The oldest leak on {{ $labels.instance }} was first seen {{ $value | humanizeDuration }} ago.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcleaktooold'

      - alert: AllocgcPortShadowed
        expr: |
          last_over_time((
            max by (job, instance) (allocgc_overdue_shadowed_ports)
              or max by (job, instance) (allocgc_shadowed_ports)
          )[5m:]) > 0
            and last_over_time(sum by (job, instance) (allocgc_leaks{phase!="Suspected"})[5m:]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A leak blocks the port of a current workload. First run `allocgc scan` on the node.
          description: 'Leaks hold {{ $value }} of the host ports that the scheduler gave to current workloads on {{ $labels.instance }}.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcportshadowed'

      # The maximum, because a leak is Collecting for a moment between one failing step and the next.
      - alert: AllocgcCollectionFailing
        expr: max_over_time(sum by (job, instance) (allocgc_leaks{phase="Failed"})[5m:]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The removal of a leak keeps failing. First run `allocgc get --phase Failed` on the node.
          description: 'Retries have not removed {{ $value }} of the leaks on {{ $labels.instance }}.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgccollectionfailing'

      - alert: AllocgcBrakeEngaged
        expr: |
          last_over_time(max by (job, instance) (allocgc_brake_engaged)[5m:]) > 0
          unless on (job, instance) last_over_time(max by (job, instance) (allocgc_fleet_brake_engaged)[5m:]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The scheduler no longer knows most workloads on a node. First run `allocgc get --phase Held` on the node.
          description: 'allocgc will not stop these workloads without an approval on {{ $labels.instance }}. The servers may have lost data, so check them before you approve.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcbrakeengaged'

  - name: allocgc-agents
    rules:
      # Without `reason`, so that a changing cause does not start the wait again.
      # The second half is an agent that serves metrics and ends no pass. It counts passes, as a node's clock may be wrong.
      # A controller that stands by makes none.
      - alert: AllocgcAgentBlind
        expr: |
          last_over_time(max by (job, instance, source) (allocgc_blind)[5m:]) > 0
            or max by (job, instance) (
              allocgc_reconcile_duration_seconds_count == allocgc_reconcile_duration_seconds_count offset 15m
                unless min_over_time(allocgc_controller_leader[15m]) == 0
            )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot check its node for leaks. First run `allocgc doctor` on the node.
          description: >-
            The agent on {{ $labels.instance }}
            {{ with $labels.source }}cannot read its host or get answers from {{ . }}{{ else }}has stopped checking for leaks{{ end }}.
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcagentblind'

      - alert: AllocgcPauseForgotten
        expr: last_over_time(max by (job, instance) (allocgc_paused)[5m:]) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A node has been paused for an hour. First run `allocgc get` on the node.
          description: '{{ $labels.instance }} is paused, so its leaks are not removed and do not alert.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcpauseforgotten'

      - alert: AllocgcAgentAbsent
        expr: max by (job, instance) (up{job="allocgc"}) == 0 or absent(up{job="allocgc"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot scrape an agent. First run `allocgc doctor` on the node.
          description: >-
            {{ with $labels.instance }}The agent on {{ . }} does not answer{{ else }}The job allocgc has no targets{{ end }}.
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcagentabsent'

  # These have no labels of a node, so each fires once. A process that cannot read the store keeps the last pause and
  # brake that it saw, so it is believed only while no other process can read the store either.
  - name: allocgc-fleet
    rules:
      - alert: AllocgcFleetBrakeEngaged
        expr: |
          last_over_time(max(
            allocgc_fleet_brake_engaged unless on (job, instance)
              (allocgc_fleet_commands_readable == 0 and on () allocgc_fleet_commands_readable == 1)
          )[5m:]) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The scheduler no longer knows running workloads on many nodes. First run `allocgc get --fleet --phase Held`.
          description: allocgc stops no running leak on any node without an approval. The servers may have lost data, so check them before you release the fleet brake.
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcfleetbrakeengaged'

      - alert: AllocgcFleetPauseForgotten
        expr: |
          last_over_time(max(
            allocgc_fleet_paused unless on (job, instance)
              (allocgc_fleet_commands_readable == 0 and on () allocgc_fleet_commands_readable == 1)
          )[5m:]) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The whole fleet has been paused for an hour. First run `allocgc nodes`.
          description: Leaks are not removed on any node, and do not alert.
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcfleetpauseforgotten'

      # The wait is for each process, so that short failures on different nodes do not add up.
      - alert: AllocgcFleetCommandsUnreadable
        expr: |
          count(
            max_over_time(max by (job, instance) (allocgc_fleet_commands_readable)[10m:]) == 0
              and last_over_time(max by (job, instance) (allocgc_fleet_commands_readable)[5m:]) == 0
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A pause of the fleet would not reach every agent. First run `allocgc nodes`.
          description: "{{ $value }} of the agents and controllers cannot read the fleet's commands from the store."
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcfleetcommandsunreadable'

  - name: allocgc-controller
    rules:
      # Without `instance`, so that a change of leader does not start the wait again.
      - alert: AllocgcSilentNodeHasLeaks
        expr: last_over_time(max by (node) (allocgc_stale_node_leaks)[5m:]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node with leaks has stopped reporting. First run `allocgc get --fleet --node {{ $labels.node }}`.
          description: 'The agent on {{ $labels.node }} has stopped reporting. It last reported {{ $value }} leaks.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcsilentnodehasleaks'

      # Replicas that have stopped have no series. They are missed for a day.
      - alert: AllocgcControllerLeaderless
        expr: max by (job) (last_over_time(allocgc_controller_leader[1d])) unless on (job) allocgc_controller_leader == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The controller has no leader. First run `allocgc nodes`.
          description: 'Every replica of {{ $labels.job }} is a standby or is down, so the fleet brake cannot trip.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgccontrollerleaderless'
