{{- if .Values.serviceMonitor.enabled }}
{{- range $server := include "podprof.servers" $ | splitList " " }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{- $metadata := include "podprof.metadata" (list $ .) | fromYaml }}
metadata: {{- merge $metadata (dict "labels" $.Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "podprof.selector" (list $ .) | nindent 6 }}
  endpoints:
    {{- range include "podprof.ports" $server | splitList " " }}
    - port: {{ . }}
      scheme: https
      tlsConfig:
        serverName: podprof-{{ $server }}.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ include "podprof.tlsSecret" (list $ $server) | quote }}, key: ca.crt}
    {{- end }}
{{- end }}
{{- end }}
