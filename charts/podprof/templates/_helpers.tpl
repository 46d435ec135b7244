{{/* Objects have fixed names: a cluster has one podprof, and the podprof command finds it by them. */}}

{{- define "podprof.image" -}}
{{- with .Values.image -}}
{{- if regexMatch ":[^/]*$" .repository -}}
  {{- fail "image.repository must not hold a tag: give that in image.tag" -}}
{{- end -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end -}}
{{- end -}}

{{/* Not empty if the bundled collector is the back end. */}}
{{- define "podprof.hasCollector" -}}
{{ if eq .Values.backend "collector" }}true{{ end }}
{{- end -}}

{{/* The most that the collector can put in its folder: the kubelet evicts a pod whose emptyDir passes its limit.
Profiles take their cap and a tenth for SQLite's log. Debug files take theirs, as much for uploads under way, and as much
for a download. 512 MiB are the free space that debug files leave, and the log of a small store. */}}
{{- define "podprof.storeMebibytes" -}}
{{- with .Values.collector -}}
{{- $symbols := mul (int64 (.maxSymbolsMb | default 2048)) (ternary 3 2 (not (empty .debuginfod))) -}}
{{ add (div (mul (int64 .maxSizeMb) 11) 10) $symbols 512 }}
{{- end -}}
{{- end -}}

{{/* The components that serve TLS, with a space between them. */}}
{{- define "podprof.servers" -}}
webhook{{ if include "podprof.hasCollector" . }} collector{{ end }}
{{- end -}}

{{/* The names of a component's ports, likewise. Takes the component. */}}
{{- define "podprof.ports" -}}
{{ get (dict "webhook" "https standby" "collector" "https" "certs" "http") . }}
{{- end -}}

{{/* What google.federation stands for. */}}
{{- define "podprof.federation" -}}
tokenAudience: {{ printf "https://iam.googleapis.com/%s" .provider | quote }}
credentials:
  type: external_account
  audience: {{ printf "//iam.googleapis.com/%s" .provider | quote }}
  subject_token_type: urn:ietf:params:oauth:token-type:jwt
  token_url: https://sts.googleapis.com/v1/token
  credential_source: {file: /var/run/podprof/token}
  {{- with .serviceAccount }}
  service_account_impersonation_url: {{ printf "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/%s:generateAccessToken" . | quote }}
  {{- end }}
{{- end -}}

{{/* Each of the rest takes (list $ COMPONENT). */}}

{{- define "podprof.selector" -}}
app.kubernetes.io/name: podprof
app.kubernetes.io/component: {{ index . 1 }}
{{- end -}}

{{- define "podprof.labels" -}}
{{ include "podprof.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end -}}

{{/* The name is podprof-COMPONENT, or a third item of the list. */}}
{{- define "podprof.clusterMetadata" -}}
name: {{ if eq (len .) 3 }}{{ last . }}{{ else }}podprof-{{ last . }}{{ end }}
labels: {{- include "podprof.labels" . | nindent 2 }}
{{- end -}}

{{- define "podprof.metadata" -}}
{{ include "podprof.clusterMetadata" . }}
namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}

{{- define "podprof.tlsSecret" -}}
{{- $certificates := (first .).Values.certificates -}}
{{- if eq $certificates.source "secret" -}}
{{- $key := printf "%sSecret" (last .) -}}
{{ required (printf "certificates.source=secret needs certificates.%s" $key) (get $certificates $key) }}
{{- else -}}
podprof-{{ last . }}-tls
{{- end -}}
{{- end -}}

{{- define "podprof.tlsVolume" -}}
name: tls
secret:
  secretName: {{ include "podprof.tlsSecret" . | quote }}
  # Naming the keys holds the pod back until they are there.
  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
{{- end -}}

{{- define "podprof.podMetadata" -}}
{{- $pods := (first .).Values.pods -}}
labels: {{- merge (include "podprof.labels" . | fromYaml) $pods.labels | toYaml | nindent 2 }}
{{- with $pods.annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "podprof.podSpec" -}}
{{- $values := (first .).Values -}}
serviceAccountName: podprof-{{ last . }}
enableServiceLinks: false
nodeSelector: {{- merge (dict "kubernetes.io/os" "linux") $values.pods.nodeSelector | toYaml | nindent 2 }}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/arch, operator: In, values: {{ toJson $values.image.architectures }}}
{{- with $values.pods.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.pods.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* No uid is fixed: the image has a numeric one, and the programs work as any. */}}
{{- define "podprof.container" -}}
name: {{ last . }}
image: {{ include "podprof.image" (first .) | quote }}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{/* Takes (list PORT SCHEME). */}}
{{- define "podprof.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: {{ first . }}, scheme: {{ last . }}}
  periodSeconds: 2
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: {{ first . }}, scheme: {{ last . }}}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end -}}

{{/* Binds a component's ServiceAccount to its Role or ClusterRole. Takes (list $ COMPONENT KIND). */}}
{{- define "podprof.binding" -}}
{{- $component := slice . 0 2 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ last . }}Binding
metadata: {{- include (eq (last .) "Role" | ternary "podprof.metadata" "podprof.clusterMetadata") $component | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ last . }}, name: podprof-{{ last $component }}}
subjects:
  - {kind: ServiceAccount, name: podprof-{{ last $component }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end -}}
