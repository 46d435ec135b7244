{{- $options := .Values.certificates }}
{{- if eq $options.source "cert-manager" }}
{{- if not $options.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "podprof.metadata" (list $ "certs" "podprof-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "podprof.metadata" (list $ "certs" "podprof-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: podprof authority
  secretName: podprof-cert-manager-ca
  duration: {{ mulf $options.authorityDays 24 | int64 }}h0m0s
  # With the same key, what running sidecars trust still verifies after a renewal.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: podprof-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "podprof.metadata" (list $ "certs" "podprof-ca") | nindent 2 }}
spec:
  ca: {secretName: podprof-cert-manager-ca}
{{- end }}
{{- range include "podprof.servers" $ | splitList " " }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "podprof.metadata" (list $ .) | nindent 2 }}
spec:
  secretName: {{ include "podprof.tlsSecret" (list $ .) }}
  dnsNames: [podprof-{{ . }}.{{ $.Release.Namespace }}.svc{{ if eq . "collector" }}, localhost{{ end }}]
  duration: {{ mulf $options.days 24 | int64 }}h0m0s
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  usages: [digital signature, server auth]
  issuerRef: {{ $options.issuerRef | default (dict "kind" "Issuer" "name" "podprof-ca") | toJson }}
{{- end }}
{{- end }}
