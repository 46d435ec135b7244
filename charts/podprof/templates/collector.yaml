{{- if include "podprof.hasCollector" $ }}
{{- $collector := list $ "collector" }}
{{- $signIn := include "podprof.signIn" $ | fromYaml }}
{{- $persistence := .Values.collector.persistence }}
{{- $verdicts := .Values.collector.verdicts | default dict }}
{{- $postsEvents := dig "events" true $verdicts }}
{{- if and $persistence.existingClaim (not $persistence.enabled) }}
  {{- fail "collector.persistence.existingClaim needs collector.persistence.enabled=true" }}
{{- end }}
{{- if gt (float64 .Values.schedule.windowSeconds) 3600.0 }}
  {{- fail "backend=collector needs schedule.windowSeconds of at most 3600" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "podprof.metadata" $collector | nindent 2 }}
spec:
  # The store has one writer. Sidecars queue their profiles while it is away.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "podprof.selector" $collector | nindent 6 }}
  template:
    metadata: {{- include "podprof.podMetadata" $collector | nindent 6 }}
    spec: {{- include "podprof.podSpec" $collector | nindent 6 }}
      {{- if and $persistence.enabled $persistence.fsGroup }}
      securityContext: {fsGroup: {{ int64 $persistence.fsGroup }}, fsGroupChangePolicy: OnRootMismatch}
      {{- end }}
      containers:
        - {{- include "podprof.container" $collector | nindent 10 }}
          command: [podprof-collector]
          args:
            - --listen=:8443
            - --data=/data
            - --auth=kubernetes
            {{- with $signIn }}
            {{- include "podprof.signInFlags" . | nindent 12 }}
            {{- end }}
            - --tls-cert=/etc/podprof/tls/tls.crt
            - --tls-key=/etc/podprof/tls/tls.key
            - --interval={{ .Values.schedule.intervalSeconds }}
            - --window={{ .Values.schedule.windowSeconds }}
            - --retention-days={{ .Values.collector.retentionDays }}
            - --max-size-mb={{ int64 .Values.collector.maxSizeMb }}
            {{- /* `helm upgrade --reuse-values` leaves out the values that the old chart lacked. */}}
            {{- with .Values.collector.maxSymbolsMb }}
            - --max-symbols-mb={{ int64 . }}
            {{- end }}
            {{- with .Values.collector.debuginfod }}
            - {{ printf "--debuginfod=%s" . | quote }}
            {{- end }}
            - --deployments-per-day={{ int64 .Values.collector.deploymentsPerDay }}
            {{- if $postsEvents }}
            - --events
            {{- end }}
            {{- if or $verdicts.namesInMetrics (.Values.prometheusRule | default dict).enabled }}
            - --name-releases
            {{- end }}
            {{- if not $persistence.enabled }}
            - --ephemeral
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
          {{- include "podprof.probes" (list "https" "HTTPS") | nindent 10 }}
          resources: {{- toYaml .Values.collector.resources | nindent 12 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/podprof/tls, readOnly: true}
            - {name: data, mountPath: /data}
            {{- if $signIn }}
            - {name: sign-in, mountPath: /etc/podprof/sign-in, readOnly: true}
            {{- end }}
      volumes:
        {{- with $signIn }}
        - {{- include "podprof.signInVolume" . | nindent 10 }}
        {{- end }}
        - {{- include "podprof.tlsVolume" $collector | nindent 10 }}
        - name: data
          {{- if $persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ $persistence.existingClaim | default "podprof-collector" | quote }}}
          {{- else }}
          emptyDir: {sizeLimit: {{ include "podprof.storeMebibytes" $ }}Mi}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "podprof.metadata" $collector | nindent 2 }}
spec:
  selector: {{- include "podprof.selector" $collector | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
{{- if and $persistence.enabled (not $persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "podprof.metadata" $collector | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ quote $persistence.size }}}
  {{- with $persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podprof.metadata" $collector | nindent 2 }}
---
# It asks the API server who a caller is, and what they may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "podprof.clusterMetadata" $collector | nindent 2 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- if $postsEvents }}
  # To find the workload of a release that has regressed, and to tell its owners.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}
---
{{ include "podprof.binding" (list $ "collector" "ClusterRole") }}
{{- end }}
