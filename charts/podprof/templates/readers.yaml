{{- if include "podprof.hasCollector" $ }}
{{- $viewer := list $ "viewer" -}}
# Bind this in a namespace, or cluster-wide, to let someone read its profiles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "podprof.clusterMetadata" $viewer | nindent 2 }}
rules:
  - {apiGroups: [podprof.dev], resources: [profiles], verbs: [list]}
---
# Bind this too, so that `podprof ui`, `diff`, `export` and `symbols` can reach the collector.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "podprof.metadata" (list $ "viewer" "podprof-connect") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services, pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podprof-ca], verbs: [get]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
---
# For an administrator who logs in by certificate, and so has no token to show the collector.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podprof.metadata" $viewer | nindent 2 }}
automountServiceAccountToken: false
---
{{ include "podprof.binding" (list $ "viewer" "ClusterRole") }}
{{- end }}
