# The rules of templates/prometheus-rule.yaml, which puts the manual's address before each runbook_url.
#
# The Prometheus operator gives each target the labels `namespace` and `service`, and renames a metric's own to
# `exported_namespace` and `exported_service`. label_replace takes them back, and does nothing under other scrapers.
groups:
  - name: podprof-webhook
    rules:
      - alert: PodprofWebhookDown
        expr: absent(podprof_injection_enabled{endpoint!="standby"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of podprof's webhook answers, so the version policy is not enforced.
          runbook_url: troubleshooting.md#podprofwebhookdown
      - alert: PodprofPodsMissInjection
        expr: sum by (outcome) (increase(podprof_reviews_total{outcome=~"failed|missed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Opted-in pods were admitted with no sidecar ({{ $labels.outcome }}).
          runbook_url: troubleshooting.md#podprofpodsmissinjection
      - alert: PodprofConfigurationStale
        expr: max by (file) (podprof_configuration_stale) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The webhook refuses its {{ $labels.file }} file, and goes by an older one.
          runbook_url: troubleshooting.md#podprofconfigurationstale
      - alert: PodprofCannotFollowCluster
        expr: min by (resource) (podprof_watch_current) == 0 or min(podprof_catch_up_current) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook cannot follow the cluster's {{ or $labels.resource "workloads" }}.
          runbook_url: troubleshooting.md#podprofcannotfollowcluster
      - alert: PodprofFindingsNotReported
        expr: >-
          max(podprof_reports_current) == 0
          or sum(increase(podprof_report_writes_total{kind="Event",outcome="failed"}[10m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Some findings do not reach their owners as Events or PolicyReports.
          runbook_url: troubleshooting.md#podproffindingsnotreported
      - alert: PodprofVersionBudgetSpent
        # A namespace's series begins with its first finding, which increase() does not see.
        expr: >-
          sum by (namespace) (label_replace(
            increase(podprof_findings_total{finding="over-budget"}[30m]) > 0
            or (podprof_findings_total{finding="over-budget"} > 0
              unless podprof_findings_total{finding="over-budget"} offset 30m),
            "namespace", "$1", "exported_namespace", "(.+)"))
        labels: {severity: warning}
        annotations:
          summary: Pods in {{ $labels.namespace }} are past the budget of versions or services.
          runbook_url: troubleshooting.md#podprofversionbudgetspent
      - alert: PodprofCertificateExpiring
        expr: >-
          min by (job) (podprof_certificate_expiry_timestamp_seconds
            or podprof_collector_certificate_expiry_timestamp_seconds) - time() < CERTIFICATE_NOTICE_SECONDS
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.job }} expires in {{ $value | humanizeDuration }}.
          runbook_url: troubleshooting.md#podprofcertificateexpiring

  - name: podprof-collector
    rules:
      - alert: PodprofCollectorDown
        expr: absent(podprof_collector_store_bytes)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: podprof's collector does not answer, so no profile is stored.
          runbook_url: troubleshooting.md#podprofcollectordown
      - alert: PodprofStoreFailing
        expr: max by (cause) (podprof_collector_store_failing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The collector cannot store profiles ({{ $labels.cause }}).
          runbook_url: troubleshooting.md#podprofstorefailing
      - alert: PodprofRetentionCutShort
        expr: sum(increase(podprof_collector_evicted_sums_total{span="day"}[1d])) > 0
        labels: {severity: info}
        annotations:
          summary: The collector's size cap removes days before their retention is up.
          runbook_url: troubleshooting.md#podprofretentioncutshort
      - alert: PodprofReleaseRegressed
        expr: >-
          max by (namespace, service, type, version) (label_replace(label_replace(
            podprof_collector_release_verdict{verdict="regressed"},
            "namespace", "$1", "exported_namespace", "(.+)"), "service", "$1", "exported_service", "(.+)")) == 1
        labels: {severity: info}
        annotations:
          summary: >-
            Version {{ $labels.version }} of {{ $labels.namespace }}/{{ $labels.service }} has regressed in its
            {{ $labels.type }} profile.
          runbook_url: verdicts.md

  - name: podprof-sidecars
    rules:
      - alert: PodprofSidecarsCannotDeliver
        expr: count by (namespace, cause) (podprof_sidecar_problem == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Sidecars in {{ $labels.namespace }} cannot deliver: {{ $labels.cause }}."
          runbook_url: troubleshooting.md#podprofsidecarscannotdeliver
      - alert: PodprofFuseBlown
        expr: count by (namespace, app_container) (podprof_sidecar_fuse_blown == 1)
        labels: {severity: warning}
        annotations:
          summary: podprof has killed container {{ $labels.app_container }} in {{ $labels.namespace }}, and has left it.
          runbook_url: troubleshooting.md#the-fuse-has-blown
      - alert: PodprofLeftPaused
        expr: count by (namespace) (podprof_sidecar_paused == 1)
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Sampling in {{ $labels.namespace }} has been paused for a day.
          runbook_url: troubleshooting.md#podprofleftpaused
