{{- if .Values.networkPolicy.enabled }}
{{- range include "podprof.servers" $ | printf "%s certs" | splitList " " }}
---
# By port alone: no selector can name the API server, and sidecars call from every namespace.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "podprof.metadata" (list $ .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "podprof.selector" (list $ .) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        {{- range include "podprof.ports" . | splitList " " }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
  egress:
    - ports:
        {{- range $.Values.networkPolicy.apiServerPorts }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    {{- if and (eq . "webhook") (include "podprof.imageLookup" $) }}
    {{- include "podprof.imageLookupEgress" $ | nindent 4 }}
    {{- end }}
    {{- if and (eq . "collector") $.Values.collector.debuginfod }}
    {{- $server := urlParse $.Values.collector.debuginfod }}
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        - {protocol: TCP, port: {{ regexFind ":[0-9]+$" $server.host | trimPrefix ":" | default (eq $server.scheme "https" | ternary 443 80) }}}
    {{- end }}
{{- end }}
{{- end }}
