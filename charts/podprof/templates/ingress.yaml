{{- $ingress := .Values.ingress | default dict }}
{{- if $ingress.enabled }}
{{- if not (include "podprof.hasCollector" $) }}
  {{- fail "ingress.enabled needs backend=collector: the other back ends have pages of their own" }}
{{- end }}
{{- $host := required "ingress.enabled needs ingress.host" $ingress.host }}
{{- $signsIn := include "podprof.signIn" $ }}
{{- $annotations := deepCopy ($ingress.annotations | default dict) }}
{{- if not $signsIn }}
  {{- /* The collector speaks only TLS, and a piece of a debug file is larger than nginx's usual limit. */}}
  {{- $annotations = merge $annotations (dict "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS" "nginx.ingress.kubernetes.io/proxy-body-size" "6m") }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "podprof.metadata" (list $ "collector" "podprof") | nindent 2 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $signsIn | empty | ternary "podprof-collector" "podprof-sign-in" }}
                port: {name: {{ $signsIn | empty | ternary "https" "http" }}}
{{- end }}
