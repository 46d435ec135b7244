{{- $webhook := list $ "webhook" }}
{{- $number := .Values.webhook.port | default 10250 | int }}
{{- $lookup := include "podprof.imageLookup" $ | fromYaml }}
{{- /* The standby is the same program. Its port's name differs, which gives it a port of the Service to itself.
       Being one, and mostly idle, it also reports findings. */}}
{{- range $standby := list false true }}
{{- $port := $standby | ternary "standby" "https" }}
{{- $role := $standby | ternary "standby" "main" }}
{{- $pod := include "podprof.podMetadata" $webhook | fromYaml }}
{{- $_ := set $pod.labels "podprof.dev/role" $role }}
{{- with $lookup.ca }}
{{- $_ := set $pod "annotations" (merge (dict "checksum/registry-ca" (sha256sum .)) ($pod.annotations | default dict)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "podprof.metadata" (append $webhook ($standby | ternary "podprof-standby" "podprof-webhook")) | nindent 2 }}
spec:
  replicas: {{ $standby | ternary (min 1 $.Values.webhook.replicas) $.Values.webhook.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "podprof.selector" $webhook | nindent 6 }}
      podprof.dev/role: {{ $role }}
  template:
    metadata: {{- toYaml $pod | nindent 6 }}
    spec: {{- include "podprof.podSpec" $webhook | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "podprof.selector" $webhook | nindent 14 }}
        {{- end }}
      containers:
        - {{- include "podprof.container" $webhook | nindent 10 }}
          command: [podprof-webhook]
          args:
            - --listen=:{{ $number }}
            - --tls-cert=/etc/podprof/tls/tls.crt
            - --tls-key=/etc/podprof/tls/tls.key
            - --policy=/etc/podprof/config/policy.yaml
            - --settings=/etc/podprof/config/settings.yaml
            {{- if include "podprof.catchesUp" $ }}
            - --catch-up
            {{- end }}
            {{- if and $standby (include "podprof.reports" $) }}
            - --report
            {{- range append $.Values.injection.excludedNamespaces $.Release.Namespace | uniq }}
            - {{ printf "--report-except=%s" . | quote }}
            {{- end }}
            {{- end }}
            - --image=$(SIDECAR_IMAGE)
            {{- with $lookup }}
            {{- include "podprof.imageLookupFlags" . | nindent 12 }}
            {{- end }}
          env:
            # A variable, so that Kustomize can rewrite it with the other images.
            - {name: SIDECAR_IMAGE, value: {{ include "podprof.image" $ | quote }}}
          ports:
            - {name: {{ $port }}, containerPort: {{ $number }}}
          {{- include "podprof.probes" (list $port "HTTPS") | nindent 10 }}
          resources: {{- toYaml $.Values.webhook.resources | nindent 12 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/podprof/tls, readOnly: true}
            - {name: config, mountPath: /etc/podprof/config, readOnly: true}
            {{- if include "podprof.hasCollector" $ }}
            - {name: ca, mountPath: /etc/podprof/ca, readOnly: true}
            {{- end }}
            {{- if $lookup.ca }}
            - {name: registry-ca, mountPath: /etc/podprof/registry-ca, readOnly: true}
            {{- end }}
      volumes:
        - {{- include "podprof.tlsVolume" $webhook | nindent 10 }}
        - name: config
          configMap: {name: podprof-config}
        {{- if include "podprof.hasCollector" $ }}
        - name: ca
          configMap:
            name: podprof-ca
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- if $lookup.ca }}
        - name: registry-ca
          configMap: {name: podprof-registry-ca}
        {{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "podprof.metadata" $webhook | nindent 2 }}
spec:
  selector: {{- include "podprof.selector" $webhook | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: standby, port: 8443, targetPort: standby}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "podprof.metadata" $webhook | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "podprof.selector" $webhook | nindent 6 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podprof.metadata" $webhook | nindent 2 }}
  {{- with .Values.webhook.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
# The version budget counts injected pods, and a sidecar must suit the pod's LimitRanges, quotas and runtime class.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "podprof.clusterMetadata" $webhook | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods, limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  {{- if $lookup.usePodPullSecrets }}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  {{- end }}
---
{{ include "podprof.binding" (list $ "webhook" "ClusterRole") }}
