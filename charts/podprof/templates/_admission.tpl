{{/* CEL: whether the object or its pod template has a key of ours. A misspelt key and a label match too, so that
     their author gets a warning. Every step is guarded, since an error would skip the webhook in silence. */}}
{{- define "podprof.mentioned" -}}
[object]
  .map(o, has(o.spec) && has(o.spec.jobTemplate) && has(o.spec.jobTemplate.spec) ? [o, o.spec.jobTemplate, o.spec.jobTemplate.spec.template] :
          has(o.spec) && has(o.spec.template) ? [o, o.spec.template] : [o])[0]
  .exists(part,
    has(part.metadata) && has(part.metadata.annotations) && part.metadata.annotations.exists(key, key.startsWith('podprof.dev/')) ||
    has(part.metadata) && has(part.metadata.labels) && 'podprof.dev/enabled' in part.metadata.labels ||
    has(part.spec) && has(part.spec.initContainers) && part.spec.initContainers.exists(c, has(c.name) && c.name == 'podprof'))
{{- end -}}

{{/* A pair of webhook entries: one for namespaces that opt in by label, which only a selector can see, and one for
     the rest. Takes a dict of root, name, path, failurePolicy, pods, workloads and, optionally, condition. */}}
{{- define "podprof.webhooks" -}}
{{- $entry := . }}
{{- $root := .root }}
{{- range $labelled := list false true }}
- name: {{ $entry.name }}{{ if $labelled }}-namespace{{ end }}.podprof.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: {{ $entry.failurePolicy }}
  timeoutSeconds: {{ $root.Values.injection.timeoutSeconds }}
  {{- if eq $entry.path "/mutate" }}
  reinvocationPolicy: IfNeeded
  {{- end }}
  clientConfig:
    service:
      name: podprof-webhook
      namespace: {{ quote $root.Release.Namespace }}
      path: {{ $entry.path }}{{ if $labelled }}/namespace{{ end }}
  namespaceSelector:
    matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: {{ append $root.Values.injection.excludedNamespaces $root.Release.Namespace | uniq | toJson }}
      - key: podprof.dev/enabled
        operator: {{ $labelled | ternary "In" "NotIn" }}
        values: ["true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "1", enabled, Enabled, ENABLED]
  rules:
    {{- if $entry.pods }}
    - {scope: Namespaced, operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    {{- end }}
    {{- if $entry.workloads }}
    - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets]}
    - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
    - {scope: Namespaced, operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [rollouts]}
    {{- end }}
  {{- if or $entry.condition (not $labelled) }}
  matchConditions:
    {{- if not $labelled }}
    - name: mentions-podprof
      expression: |- {{- include "podprof.mentioned" . | nindent 8 }}
    {{- end }}
    {{- with $entry.condition }}
    - name: {{ $entry.name }}
      expression: {{ quote . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end -}}
