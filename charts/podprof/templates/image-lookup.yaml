{{- $lookup := include "podprof.imageLookup" $ | fromYaml }}
{{- $webhook := list $ "webhook" }}
{{- with $lookup.ca }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "podprof.metadata" (append $webhook "podprof-registry-ca") | nindent 2 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
{{- with $lookup.credentialSecrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "podprof.metadata" $webhook | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
---
{{ include "podprof.binding" (append $webhook "Role") }}
{{- end }}
