{{- $backend := dict "kind" .Values.backend }}
{{- $settings := pick .Values.sidecar "env" "resources" "guaranteedResources" }}
{{- if eq .Values.backend "collector" }}
  {{- $_ := set $backend "endpoint" (printf "https://podprof-collector.%s.svc" .Release.Namespace) }}
  {{- $_ = merge $settings (dict "backendCaFile" "/etc/podprof/ca/ca.crt" "tokenAudience" "podprof") }}
{{- else }}
  {{- /* The values under a back end's name, if it has any, are keys of the sidecar's `backend` settings. */}}
  {{- $own := get .Values .Values.backend | default dict }}
  {{- $given := merge (dict "ca" .Values.backendCa) (omit $own "federation" | deepCopy) }}
  {{- if and (eq .Values.backend "google") .Values.google.federation.provider }}
    {{- $_ := required "google.federation needs google.project" .Values.google.project }}
    {{- $given = merge $given (include "podprof.federation" .Values.google.federation | fromYaml) }}
  {{- end }}
  {{- range $key, $value := $given }}
    {{- if $value }}
      {{- $_ := set (eq $key "tokenAudience" | ternary $settings $backend) $key $value }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if and (eq .Values.backend "pyroscope") (not .Values.pyroscope.endpoint) }}
  {{- fail "backend=pyroscope needs pyroscope.endpoint" }}
{{- end }}
{{- if and (eq .Values.backend "pyroscope") (eq .Values.schedule.kind "server") }}
  {{- fail "Pyroscope has no scheduler: leave schedule.kind empty" }}
{{- end }}
{{- if gt (float64 .Values.schedule.windowSeconds) (float64 .Values.schedule.intervalSeconds) }}
  {{- fail "schedule.windowSeconds must not exceed schedule.intervalSeconds" }}
{{- end }}
{{- $schedule := .Values.schedule.kind | empty | ternary (omit .Values.schedule "kind") .Values.schedule }}
{{- $_ := set $settings "config" (dict "backend" $backend "schedule" $schedule "metricsPort" .Values.sidecar.metricsPort "retrySeconds" .Values.sidecar.retrySeconds) }}
{{- $_ = set $settings "enabled" .Values.injection.enabled }}
{{- $_ = set $settings "architectures" .Values.image.architectures }}
{{- $_ = set $settings "imagePullPolicy" .Values.image.pullPolicy }}
{{- $classes := .Values.injection.runtimeClasses | default dict }}
{{- if or $classes.profile $classes.skip }}
  {{- $_ = set $settings "runtimeClasses" $classes }}
{{- end }}
{{- $pullSecrets := list }}
{{- range .Values.image.pullSecrets }}
  {{- $pullSecrets = append $pullSecrets (dict "name" .) }}
{{- end }}
{{- $_ = set $settings "imagePullSecrets" $pullSecrets -}}
# The webhook reloads these, so a change rolls nothing.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "podprof.metadata" (list $ "webhook" "podprof-config") | nindent 2 }}
data:
  policy.yaml: | {{- toYaml .Values.policy | nindent 4 }}
  settings.yaml: | {{- toYaml $settings | nindent 4 }}
