{{- if include "podprof.hasCollector" $ }}
{{- $uploader := list $ "symbol-uploader" -}}
# Bind this in a namespace, to let a CI step upload debug files for it. Outside the cluster it needs podprof-connect too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "podprof.clusterMetadata" $uploader | nindent 2 }}
rules:
  - {apiGroups: [podprof.dev], resources: [symbols], verbs: [create]}
---
# For an administrator who logs in by certificate, and so has no token to show the collector.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podprof.metadata" $uploader | nindent 2 }}
automountServiceAccountToken: false
---
{{ include "podprof.binding" (list $ "symbol-uploader" "ClusterRole") }}
{{- end }}
