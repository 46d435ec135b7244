{{/* CEL: whether the object or its pod template has a key of ours, a hand-written sidecar, or our volume, as a
     copy has. A misspelt key and a label match too, so that their author gets a warning. Every step is guarded: an
     error would skip the webhook. */}}
{{- define "podprof.mentioned" -}}
(!has(object.spec) ? [object] :
 has(object.spec.template) ? [object, object.spec.template] :
 has(object.spec.jobTemplate) && has(object.spec.jobTemplate.spec) && has(object.spec.jobTemplate.spec.template) ?
   [object, object.spec.jobTemplate, object.spec.jobTemplate.spec.template] : [object]
).exists(part,
  has(part.metadata) && ['annotations', 'labels'].exists(field, field in part.metadata &&
    part.metadata[field].exists(key, key.startsWith('podprof.'))) ||
  has(part.spec) && has(part.spec.volumes) && part.spec.volumes.exists(v, has(v.name) && v.name == 'podprof-pod') ||
  has(part.spec) && ['initContainers', 'containers'].exists(field, field in part.spec &&
    part.spec[field].exists(c, has(c.name) && c.name == 'podprof' ||
      has(c.env) && c.env.exists(variable, has(variable.name) && variable.name == 'PODPROF_CONFIG'))))
{{- end -}}

{{/* The metadata of a webhook configuration, from what podprof.clusterMetadata takes. Without the annotation AKS adds
     to each namespaceSelector, which GitOps tools and server-side apply then fight over. */}}
{{- define "podprof.configurationMetadata" -}}
{{ include "podprof.clusterMetadata" . }}
annotations: {admissions.enforcer/disabled: "true"}
{{- end -}}

{{/* CEL: whether one of Kubernetes' own controllers makes the request. */}}
{{- define "podprof.askedByControlPlane" -}}
request.userInfo.username == 'system:kube-controller-manager' || request.userInfo.username.startsWith('system:serviceaccount:kube-system:') && request.userInfo.username.endsWith('-controller') || request.userInfo.username == 'system:serviceaccount:kube-system:generic-garbage-collector'
{{- end -}}

{{/* What every entry has. Takes a dict of root, path, failurePolicy and, optionally, port. */}}
{{- define "podprof.call" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: {{ .failurePolicy }}
timeoutSeconds: {{ .root.Values.injection.timeoutSeconds }}
clientConfig:
  service: {name: podprof-webhook, namespace: {{ quote .root.Release.Namespace }}, port: {{ .port | default 443 }}, path: {{ .path }}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ append .root.Values.injection.excludedNamespaces .root.Release.Namespace | uniq | toJson }}
{{- end -}}

{{/* A pair of webhook entries: one for namespaces that opt in by label, which only a selector can see, and one for
     the rest. Takes a dict of root, name, path, failurePolicy, pods, workloads and, optionally, condition and port. */}}
{{- define "podprof.webhooks" -}}
{{- $entry := . }}
{{- $mutating := eq .path "/mutate" }}
{{- range $labelled := list false true }}
- name: {{ $entry.name }}{{ if $labelled }}-namespace{{ end }}.podprof.dev
  {{- if $mutating }}
  reinvocationPolicy: IfNeeded
  {{- end }}
  {{- $path := printf "%s%s" $entry.path ($labelled | ternary "/namespace" "") }}
  {{- include "podprof.call" (dict "root" $entry.root "failurePolicy" $entry.failurePolicy "path" $path "port" $entry.port) | nindent 2 }}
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
    {{- if not $mutating }}
    - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [replicasets]}
    - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers]}
    {{- end }}
  {{- if or $entry.condition (not $labelled) (not $mutating) }}
  matchConditions:
    {{- if not $mutating }}
    - name: not-a-managed-replicaset
      expression: {{ printf "request.resource.resource != 'replicasets' || !(%s)" (include "podprof.askedByControlPlane" .) | quote }}
    {{- end }}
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

{{/* The scope of an entry for pods that have the entrypoint or LD_PRELOAD of another image than their own: a copy with
     no owner, or an update of the image or of the annotation that makes up for it. Takes a list of operations. Every
     step is guarded: an error would refuse the pod. */}}
{{- define "podprof.imageChanges" -}}
rules:
  - {scope: Namespaced, operations: {{ toJson . }}, apiGroups: [""], apiVersions: [v1], resources: [pods]}
matchConditions:
  - name: image-changed
    expression: |-
      object.spec.?volumes.orValue([]).exists(v, v.?name.orValue('') == 'podprof-pod') &&
      (request.operation == 'UPDATE' || !has(object.metadata.ownerReferences)) &&
      ['containers', 'initContainers'].exists(field, field in object.spec && object.spec[field].exists(c,
        c.name != 'podprof' &&
        (request.operation != 'UPDATE' ||
          !oldObject.spec[field].exists(old, old.name == c.name && old.?image == c.?image) ||
          object.metadata.?annotations[?'podprof.dev/new-images'] != oldObject.metadata.?annotations[?'podprof.dev/new-images']) &&
        c.?env.orValue([]).exists(v, v.?name.orValue('') == 'PODPROF_FROM_IMAGE' &&
          (request.operation == 'UPDATE' || !v.?value.orValue('').contains(' ' + c.?image.orValue('') + ' ')))))
{{- end -}}

{{/* Not empty unless it is switched off. The values of an earlier release do not have the key. */}}
{{- define "podprof.catchesUp" -}}
{{ if dig "catchUp" true .Values.injection }}true{{ end }}
{{- end -}}

{{/* Likewise. Unless told, it follows catchUp: whoever kept the webhook from reading workloads still does. */}}
{{- define "podprof.reports" -}}
{{- $enabled := get (.Values.reports | default dict) "enabled" -}}
{{ if kindIs "bool" $enabled | ternary $enabled (include "podprof.catchesUp" .) }}true{{ end }}
{{- end -}}
