{{- if include "podprof.reports" $ }}
{{- $metadata := include "podprof.clusterMetadata" (list $ "webhook" "podprof-reports") }}
# The standby brings findings to their owners. This role owns the PolicyReports, so that they go with it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [wgpolicyk8s.io], resources: [policyreports], resourceNames: [podprof], verbs: [list, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [podprof-reports], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-reports}
subjects:
  - {kind: ServiceAccount, name: podprof-webhook, namespace: {{ quote .Release.Namespace }}}
{{- end }}
