# Example alert rules for sharp_am's /metrics. They expect the scrape job to be named sharp_am.
groups:
  - name: slurm-sharp
    rules:
      - alert: SharpDaemonDown
        expr: up{job="sharp_am"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            sharp_am does not answer. Unless another is active, new jobs run without SHARP, or fail
            if they require it.
      - alert: SharpNoActiveDaemon
        # With several fabrics, give each one's targets a label of their own.
        expr: max without (instance) (sharp_am_active) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Every sharp_am that answers stands by, so nothing is granted. Run sharp_cmd status.
      - alert: SharpStandbyNotReady
        # The second part is for a standby that is not scraped.
        expr: >-
          min without (instance) (sharp_am_standby_ready) == 0
            or max without (instance) (sharp_am_unready_standbys) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A standby could not serve as the active daemon does. Run sharp_cmd status.
      - alert: SharpEtcdNotCompacted
        expr: sharp_am_etcd_uncompacted == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Nobody compacts etcd, so it will fill its quota. Run sharp_cmd status.
      - alert: SharpStateNotSaved
        expr: sharp_am_saving == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: sharp_am cannot save its state, and refuses new grants. Run sharp_cmd status.
      - alert: SharpDriverSilent
        expr: sharp_am_driver_answers == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: UFM or a sharp_an does not answer. Run sharp_cmd status.
      - alert: SharpWatcherSilent
        # The second part is for a daemon that has heard none since it started.
        expr: >-
          sharp_am_watcher_silent_seconds > 300
            or (time() - sharp_am_start_time_seconds > 300
              unless on (instance) sharp_am_watcher_silent_seconds)
        labels: {severity: warning}
        annotations:
          summary: A cluster's sharp_slurm watch is silent, so leaked grants are not taken back.
      - alert: SharpSchedulerPluginSkipped
        # No "for": the daemon has already waited out a restart of slurmctld.
        expr: sharp_am_scheduler_plugin_skipped == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            slurmctld runs without the scheduler plugin, as after an upgrade of Slurm. Run
            packaging/build-steer in slurm-sharp's source, install its package, and restart slurmctld.
      - alert: SharpNodeWithoutPlugin
        expr: sharp_am_nodes_without_plugin > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Jobs on some nodes get no SHARP, since slurmd lacks the plugin there. sharp_cmd doctor
            names them. Install or upgrade the plugin, and restart slurmd.
      - alert: SharpGrantsStuck
        expr: sharp_am_stuck_grants > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The driver cannot remove the trees of ended jobs. Run sharp_cmd jobs.
      - alert: SharpNodesSetAside
        expr: sharp_am_agg_nodes_in_invalid_state > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Aggregation nodes are kept out of trees. The status page shows which.
      - alert: SharpLeafLost
        expr: sharp_am_lost_leaves > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A leaf switch is gone, and its hosts have lost that rail. Run sharp_cmd history.
      - alert: SharpTreeLost
        # The second part is for trees that were lost before a new daemon's first scrape.
        expr: >-
          increase(sharp_am_trees_lost_total[15m]) > 0
            or (sharp_am_trees_lost_total > 0 and time() - sharp_am_start_time_seconds < 900)
        labels: {severity: warning}
        annotations:
          summary: A running job has lost a tree that could not be rebuilt. Run sharp_cmd history.
      - alert: SharpFabricStale
        expr: sharp_am_fabric_stale == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Nothing keeps sharp_am's fabric up to date. Run sharp_cmd status.
      - alert: SharpFabricUnreadable
        expr: sharp_am_fabric_readable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The fabric's file is damaged, or its discovery fails, so changes go unseen. Run
            sharp_cmd status.
      - alert: SharpEpilogsLost
        expr: increase(sharp_am_reclaimed_leaks_total[1h]) > 5
        labels: {severity: warning}
        annotations:
          summary: Ended jobs are often released by the watcher. Check that the nodes have the SPANK plugin.
      - alert: SharpKeyViolations
        expr: increase(sharp_am_key_violations_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Wrong keys were shown to aggregation nodes. sharp_cmd status --json says by whom.
      - alert: SharpRefusalsByFault
        expr: >-
          increase(sharp_am_refusals_total{mode="enforced",
            reason=~"driver_error|unknown_host|no_aggregation_node"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Jobs are refused for a fault, and not for a limit. Run sharp_cmd history --refused.
      - alert: SharpGrantsFallBack
        expr: increase(sharp_am_grant_uses_total{outcome="fell_back"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Jobs were granted trees and could not use them. Run sharp_cmd history --uses.
      - alert: SharpManagerSilent
        expr: sharp_am_reported_fault_time_seconds{place="all"}
        labels: {severity: critical}
        annotations:
          summary: >-
            A job got no answer from NVIDIA's manager. Confirm it with sharp_cmd trial, and stop
            false grants with sharp_cmd drain all --reason 'no answer from the SHARP manager'
      - alert: SharpAdapterRefused
        expr: sharp_am_reported_fault_time_seconds{place!="all"}
        labels: {severity: warning}
        annotations:
          summary: >-
            NVIDIA's manager refused {{ $labels.place }}. Confirm it with sharp_cmd trial, and stop
            false grants with sharp_cmd drain {{ $labels.place }} --reason 'refused by the SHARP manager'
      - alert: SharpTenantAtLimit
        expr: >-
          sharp_am_tenant_jobs >= sharp_am_tenant_max_jobs
            or sharp_am_tenant_trees >= sharp_am_tenant_max_trees
        for: 6h
        labels: {severity: info}
        annotations:
          summary: A tenant has been at one of its limits for hours. Run sharp_cmd tenants.
