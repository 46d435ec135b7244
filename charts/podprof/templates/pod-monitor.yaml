{{- $values := .Values.podMonitor | default dict }}
{{- if $values.enabled }}
{{- if not .Values.sidecar.metricsPort }}
  {{- fail "podMonitor.enabled needs sidecar.metricsPort: a port that no app uses" }}
{{- end }}
{{- $metadata := include "podprof.metadata" (list $ "sidecar") | fromYaml -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- merge $metadata (dict "labels" ($values.labels | default dict)) | toYaml | nindent 2 }}
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {podprof.dev/injected: "true"}
  podMetricsEndpoints:
    - port: podprof-metrics
      interval: {{ $values.interval | default "60s" | quote }}
{{- end }}
