{{- $certs := list $ "certs" }}
{{- $options := .Values.certificates }}
{{- $generated := eq $options.source "generated" }}
{{- $servers := include "podprof.servers" $ | splitList " " }}
{{- $secrets := $generated | ternary (list "podprof-ca") list }}
{{- range $servers }}
  {{- $secrets = append $secrets (include "podprof.tlsSecret" (list $ .)) }}
{{- end }}
{{- if lt (float64 $options.authorityDays) (mulf 4 $options.days) }}
  {{- fail "certificates.authorityDays must be at least 4 times certificates.days" }}
{{- end }}
{{- if and $generated (lt (mulf $options.days 86400) (mulf 3 $options.checkSeconds)) }}
  {{- fail "certificates.checkSeconds must be at most a third of certificates.days" }}
{{- end }}
{{- /* A new pod probes anew, so an upgrade that changes the way to the webhook waits as an install does. */}}
{{- $way := "" }}
{{- range list "admission.yaml" "webhook.yaml" }}
  {{- $way = print $way (include (print $.Template.BasePath "/" .) $) }}
{{- end }}
{{- $pod := include "podprof.podMetadata" $certs | fromYaml }}
{{- $_ := merge $pod (dict "annotations" (dict "checksum/webhook" (sha256sum $way))) -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "podprof.metadata" $certs | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "podprof.selector" $certs | nindent 6 }}
  template:
    metadata: {{- toYaml $pod | nindent 6 }}
    spec: {{- include "podprof.podSpec" $certs | nindent 6 }}
      containers:
        - {{- include "podprof.container" $certs | nindent 10 }}
          command: [podprof-certs]
          args:
            - --check-seconds={{ $options.checkSeconds }}
            {{- if .Values.webhook.replicas }}
            - --probe
            {{- end }}
            {{- if include "podprof.hasCollector" $ }}
            - --collector
            {{- end }}
            {{- if $generated }}
            - --days={{ $options.days }}
            - --authority-days={{ $options.authorityDays }}
            {{- else }}
            {{- range $servers }}
            - {{ printf "--%s-secret=%s" . (include "podprof.tlsSecret" (list $ .)) | quote }}
            {{- end }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          {{- include "podprof.probes" (list "http" "HTTP") | nindent 10 }}
          resources: {{- toYaml $options.resources | nindent 12 }}
{{- if $generated }}
{{- range $secrets }}
---
# Empty here, so that podprof-certs needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata: {{- include "podprof.metadata" (append $certs .) | nindent 2 }}
  {{- if eq . "podprof-ca" }}
  # Running sidecars trust this authority, so it outlasts an uninstall.
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
type: Opaque
{{- end }}
{{- end }}
---
# podprof-certs puts the collector's authority here, and the webhook hands it to each sidecar.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "podprof.metadata" (append $certs "podprof-ca") | nindent 2 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podprof.metadata" $certs | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "podprof.metadata" $certs | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podprof-ca], verbs: [get, patch]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ uniq $secrets | toJson }}
    verbs: [get{{ if $generated }}, patch{{ end }}]
---
{{ include "podprof.binding" (list $ "certs" "Role") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "podprof.clusterMetadata" $certs | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [podprof, podprof-probe]
    verbs: [get, patch]
---
{{ include "podprof.binding" (list $ "certs" "ClusterRole") }}
