{{- if .Values.serviceMonitor.enabled }}
{{- range include "podprof.servers" $ | splitList " " }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{- $metadata := include "podprof.metadata" (list $ .) | fromYaml }}
metadata: {{- merge $metadata (dict "labels" $.Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "podprof.selector" (list $ .) | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      tlsConfig:
        serverName: podprof-{{ . }}.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ include "podprof.tlsSecret" (list $ .) | quote }}, key: ca.crt}
{{- end }}
{{- end }}
