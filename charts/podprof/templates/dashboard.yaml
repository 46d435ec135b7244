{{- $values := .Values.dashboard | default dict }}
{{- if $values.enabled }}
{{- $metadata := include "podprof.metadata" (list $ "dashboard") | fromYaml }}
{{- $_ := set $metadata "namespace" ($values.namespace | default .Release.Namespace) -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- merge $metadata (dict "labels" ($values.labels | default (dict "grafana_dashboard" "1"))) | toYaml | nindent 2 }}
data:
  podprof.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
