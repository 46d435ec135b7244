{{- $metadata := include "podprof.configurationMetadata" (list $ "webhook" "podprof") }}
{{- $mutate := dict "root" $ "path" "/mutate" "failurePolicy" "Ignore" "pods" .Values.injection.enabled }}
{{- $validate := dict "root" $ "path" "/validate" "pods" true "workloads" true }}
{{- $unanswered := "!has(object.metadata.annotations) || !('podprof.dev/status' in object.metadata.annotations)" }}
{{- /* An operator's ReplicaSets, such as Argo Rollouts', must scale while the webhook is down. */}}
{{- $operatorsReplicaSet := "request.resource.resource == 'replicasets' && has(object.metadata.ownerReferences) && request.userInfo.username.startsWith('system:serviceaccount:')" }}
{{- $controller := printf "%s || %s" (include "podprof.askedByControlPlane" $) $operatorsReplicaSet -}}
# podprof-certs fills in each caBundle, so that every render is the same.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- $metadata | nindent 2 }}
webhooks:
  {{- include "podprof.webhooks" (merge (dict "name" "inject" "workloads" true) $mutate) | indent 2 }}
  {{- if .Values.injection.enabled }}
  # The API server never repeats a call, and a Service takes seconds to drop a replica that has crashed. So a pod that
  # got no answer above goes to the standby, which cannot be that replica.
  {{- include "podprof.webhooks" (merge (dict "name" "inject-retry" "condition" $unanswered "port" 8443) $mutate) | indent 2 }}
  {{- end }}
  # Applying a pod's manifest again takes the launcher out of its command, for which Kubernetes would refuse the update.
  - name: reapply.podprof.dev
    {{- include "podprof.call" (dict "root" $ "path" "/mutate" "failurePolicy" "Ignore") | nindent 4 }}
    objectSelector:
      matchExpressions: [{key: podprof.dev/injected, operator: Exists}]
    rules:
      - {scope: Namespaced, operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    matchConditions:
      - name: command-changed
        expression: |-
          ['containers', 'initContainers'].exists(field, field in object.spec && field in oldObject.spec &&
            object.spec[field].exists(c, has(c.command) &&
              oldObject.spec[field].exists(old, old.name == c.name && has(old.command) && old.command != c.command)))
  # A pod's command cannot change with its image, so the launcher is told of the new image's in an annotation.
  - name: image-change.podprof.dev
    reinvocationPolicy: IfNeeded
    {{- include "podprof.call" (dict "root" $ "path" "/mutate" "failurePolicy" "Ignore") | nindent 4 }}
    {{- include "podprof.imageChanges" (list "UPDATE") | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- $metadata | nindent 2 }}
webhooks:
  {{- if eq .Values.validation.failurePolicy "Fail" }}
  {{- include "podprof.webhooks" (merge (dict "name" "policy" "failurePolicy" "Fail" "condition" (printf "!(%s)" $controller)) $validate) | indent 2 }}
  {{- include "podprof.webhooks" (merge (dict "name" "policy-controllers" "failurePolicy" "Ignore" "condition" $controller) $validate) | indent 2 }}
  {{- else }}
  {{- include "podprof.webhooks" (merge (dict "name" "policy" "failurePolicy" "Ignore") $validate) | indent 2 }}
  {{- end }}
  # The version budget counts what the webhook wrote on pods, so nobody else may change that.
  - name: status.podprof.dev
    {{- include "podprof.call" (dict "root" $ "path" "/validate" "failurePolicy" "Ignore") | nindent 4 }}
    objectSelector:
      matchExpressions: [{key: podprof.dev/injected, operator: Exists}]
    rules:
      - {scope: Namespaced, operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    matchConditions:
      - name: marks-changed
        expression: |-
          object.metadata.?annotations[?'podprof.dev/status'] != oldObject.metadata.?annotations[?'podprof.dev/status'] ||
          object.metadata.?labels[?'podprof.dev/injected'] != oldObject.metadata.?labels[?'podprof.dev/injected']
  # With no answer, the pod would run one image's entrypoint in another. Only such a change waits for the webhook.
  - name: image-change.podprof.dev
    {{- include "podprof.call" (dict "root" $ "path" "/validate" "failurePolicy" "Fail") | nindent 4 }}
    {{- include "podprof.imageChanges" (list "CREATE" "UPDATE") | nindent 4 }}
