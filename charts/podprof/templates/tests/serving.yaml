apiVersion: v1
kind: Pod
metadata: {{- include "podprof.metadata" (list $ "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec: {{- include "podprof.podSpec" (list $ "certs") | nindent 2 }}
  restartPolicy: Never
  # A pod that cannot pull the image would otherwise wait for ever.
  activeDeadlineSeconds: 180
  containers:
    - {{- include "podprof.container" (list $ "test") | nindent 6 }}
      command: [podprof-certs, --verify{{ if include "podprof.hasCollector" $ }}, --collector{{ end }}]
      resources: {{- toYaml .Values.certificates.resources | nindent 8 }}
