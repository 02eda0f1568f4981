# Written by `npm run generate`. Edit its source instead.
# Name the agents' scrape job "allocgc". A node is an `instance`.
# The external label `allocgc_docs` says where your copy of the manual is.
#
# An agent has no gauges between its start and its first pass. `last_over_time(…[5m:])` carries them over that gap, so a
# restart neither resolves an alert nor starts its wait again. It wraps the aggregation, because a new pod is a new series.
#
# The `overdue` gauges leave out what an operator keeps with a hold or a pause. An agent of an earlier release lacks
# them, and is judged by what follows `or`.
groups:
  - name: allocgc-leaks
    rules:
      - alert: AllocgcLeakCountHigh
        expr: |
          last_over_time((
            max by (job, instance) (allocgc_overdue_leaks)
              or sum by (job, instance) (allocgc_leaks{phase!="Suspected"})
          )[5m:]) >= 5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Leaks are piling up.
          description: '{{ $labels.instance }} has {{ $value }} leaks that are past their grace.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcleakcounthigh'

      # The baseline counts Suspected leaks too: what a new agent finds on its first pass is no growth.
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
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Leaks appear faster than they go.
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
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A leak has stayed for hours.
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
          summary: A leak takes a port from a wanted workload.
          description: 'Leaks take {{ $value }} of the host ports that wanted workloads have on {{ $labels.instance }}.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcportshadowed'

      # The maximum, because a leak is Collecting for a moment between one failing step and the next.
      - alert: AllocgcCollectionFailing
        expr: max_over_time(sum by (job, instance) (allocgc_leaks{phase="Failed"})[5m:]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A teardown keeps failing.
          description: 'Retries have not removed {{ $value }} of the leaks on {{ $labels.instance }}.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgccollectionfailing'

      - alert: AllocgcBrakeEngaged
        expr: last_over_time(max by (job, instance) (allocgc_brake_engaged)[5m:]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The scheduler has forgotten most of what runs on a node.
          description: 'The brake holds running workloads on {{ $labels.instance }}. The servers may have lost state.'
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
          summary: An agent cannot see, so leaks go unnoticed.
          description: >-
            The agent on {{ $labels.instance }}
            {{ with $labels.source }}is blind for {{ . }}{{ else }}has stopped making passes{{ end }}.
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcagentblind'

      - alert: AllocgcPauseForgotten
        expr: last_over_time(max by (job, instance) (allocgc_paused)[5m:]) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A pause has lasted for an hour.
          description: '{{ $labels.instance }} is paused, so its leaks are not removed and do not alert.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcpauseforgotten'

      - alert: AllocgcAgentAbsent
        expr: max by (job, instance) (up{job="allocgc"}) == 0 or absent(up{job="allocgc"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An agent is not being scraped.
          description: >-
            {{ with $labels.instance }}The agent on {{ . }} does not answer{{ else }}The job allocgc has no targets{{ end }}.
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcagentabsent'

  - name: allocgc-controller
    rules:
      # Without `instance`, so that a change of leader does not start the wait again.
      - alert: AllocgcSilentNodeHasLeaks
        expr: last_over_time(max by (node) (allocgc_stale_node_leaks)[5m:]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node fell silent while it had leaks.
          description: 'The agent on {{ $labels.node }} is silent. It last reported {{ $value }} leaks.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgcsilentnodehasleaks'

      - alert: AllocgcControllerLeaderless
        expr: max by (job) (allocgc_controller_leader) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No controller leads.
          description: 'Every replica of {{ $labels.job }} is a standby.'
          runbook_url: '{{ or $externalLabels.allocgc_docs "docs" }}/runbooks.md#allocgccontrollerleaderless'
