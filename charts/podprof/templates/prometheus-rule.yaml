{{- $values := .Values.prometheusRule | default dict }}
{{- if $values.enabled }}
{{- $manual := $values.manualUrl | default "docs" | trimSuffix "/" }}
{{- /* A certificate is renewed with a third of its life left, so with a sixth left that has failed. */}}
{{- $notice := min 604800 (mulf .Values.certificates.days 14400 | int64) }}
{{- $alerts := .Files.Get "files/alerts.yaml" | replace "CERTIFICATE_NOTICE_SECONDS" (toString $notice) }}
{{- range $values.without }}
  {{- if not (contains (printf "alert: %s\n" .) $alerts) }}
    {{- fail (printf "prometheusRule.without: there is no alert %q" .) }}
  {{- end }}
{{- end }}
{{- $groups := list }}
{{- range (fromYaml $alerts).groups }}
  {{- if or (ne .name "podprof-collector") (include "podprof.hasCollector" $) }}
    {{- $rules := list }}
    {{- range .rules }}
      {{- $_ := set .annotations "runbook_url" (printf "%s/%s" $manual .annotations.runbook_url) }}
      {{- $_ = set . "labels" (merge (deepCopy ($values.alertLabels | default dict)) .labels) }}
      {{- if not (has .alert ($values.without | default list)) }}
        {{- $rules = append $rules . }}
      {{- end }}
    {{- end }}
    {{- $groups = append $groups (set . "rules" $rules) }}
  {{- end }}
{{- end }}
{{- $metadata := include "podprof.metadata" (list $ "alerts") | fromYaml -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- merge $metadata (dict "labels" ($values.labels | default dict)) | toYaml | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
