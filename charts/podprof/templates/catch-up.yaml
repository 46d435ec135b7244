{{- if include "podprof.catchesUp" $ }}
{{- $metadata := include "podprof.clusterMetadata" (list $ "webhook" "podprof-catch-up") }}
# The webhook fills this in, for the namespaces that have a workload which was annotated when it could not answer.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "podprof.configurationMetadata" (list $ "webhook" "podprof-catch-up") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [podprof], verbs: [get]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [podprof-catch-up], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-catch-up}
subjects:
  - {kind: ServiceAccount, name: podprof-webhook, namespace: {{ quote .Release.Namespace }}}
{{- end }}
