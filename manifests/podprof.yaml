# Rendered from charts/podprof by "make manifests". Change the chart, not this file.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podprof-webhook
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: podprof
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podprof-certs
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podprof-collector
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: collector
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
---
# For an administrator who logs in by certificate, and so has no token to show the collector.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podprof-viewer
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: viewer
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
automountServiceAccountToken: false
---
# For an administrator who logs in by certificate, and so has no token to show the collector.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podprof-symbol-uploader
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: symbol-uploader
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podprof-webhook
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
---
# Empty here, so that podprof-certs needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: podprof-ca
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
  # Running sidecars trust this authority, so it outlasts an uninstall.
  annotations: {helm.sh/resource-policy: keep}
type: Opaque
---
# Empty here, so that podprof-certs needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: podprof-webhook-tls
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
type: Opaque
---
# Empty here, so that podprof-certs needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: podprof-collector-tls
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
type: Opaque
---
# podprof-certs puts the collector's authority here, and the webhook hands it to each sidecar.
apiVersion: v1
kind: ConfigMap
metadata:
  name: podprof-ca
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
---
# The webhook reloads these, so a change rolls nothing.
apiVersion: v1
kind: ConfigMap
metadata:
  name: podprof-config
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
data:
  policy.yaml: |
    mode: warn
    rules: []
  settings.yaml: |
    architectures:
    - amd64
    backendCaFile: /etc/podprof/ca/ca.crt
    config:
      backend:
        endpoint: https://podprof-collector.podprof.svc
        kind: collector
      metricsPort: 0
      retrySeconds: 60
      schedule:
        intervalSeconds: 60
        windowSeconds: 10
    enabled: true
    env: []
    guaranteedResources:
      limits:
        cpu: 100m
        memory: 64Mi
      requests:
        cpu: 100m
        memory: 64Mi
    imagePullPolicy: IfNotPresent
    imagePullSecrets: []
    resources:
      limits:
        memory: 64Mi
      requests:
        cpu: 10m
        memory: 16Mi
    tokenAudience: podprof
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podprof-catch-up
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [podprof], verbs: [get]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [podprof-catch-up], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podprof-certs
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [podprof, podprof-probe]
    verbs: [get, patch]
---
# It asks the API server who a caller is, and what they may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podprof-collector
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: collector
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # To find the workload of a release that has regressed, and to tell its owners.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# Bind this in a namespace, or cluster-wide, to let someone read its profiles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podprof-viewer
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: viewer
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [podprof.dev], resources: [profiles], verbs: [list]}
---
# The standby brings findings to their owners. This role owns the PolicyReports, so that they go with it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podprof-reports
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [wgpolicyk8s.io], resources: [policyreports], resourceNames: [podprof], verbs: [list, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [podprof-reports], verbs: [get]}
---
# Bind this in a namespace, to let a CI step upload debug files for it. Outside the cluster it needs podprof-connect too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podprof-symbol-uploader
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: symbol-uploader
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [podprof.dev], resources: [symbols], verbs: [create]}
---
# The version budget counts injected pods, and a sidecar must suit the pod's LimitRanges, quotas and runtime class.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podprof-webhook
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [pods, limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podprof-catch-up
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-catch-up}
subjects:
  - {kind: ServiceAccount, name: podprof-webhook, namespace: "podprof"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podprof-certs
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-certs}
subjects:
  - {kind: ServiceAccount, name: podprof-certs, namespace: "podprof"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podprof-collector
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: collector
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-collector}
subjects:
  - {kind: ServiceAccount, name: podprof-collector, namespace: "podprof"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podprof-viewer
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: viewer
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-viewer}
subjects:
  - {kind: ServiceAccount, name: podprof-viewer, namespace: "podprof"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podprof-reports
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-reports}
subjects:
  - {kind: ServiceAccount, name: podprof-webhook, namespace: "podprof"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podprof-symbol-uploader
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: symbol-uploader
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-symbol-uploader}
subjects:
  - {kind: ServiceAccount, name: podprof-symbol-uploader, namespace: "podprof"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podprof-webhook
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-webhook}
subjects:
  - {kind: ServiceAccount, name: podprof-webhook, namespace: "podprof"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podprof-certs
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podprof-ca], verbs: [get, patch]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["podprof-ca","podprof-webhook-tls","podprof-collector-tls"]
    verbs: [get, patch]
---
# Bind this too, so that `podprof ui`, `diff`, `export` and `symbols` can reach the collector.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podprof-connect
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: viewer
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
rules:
  - {apiGroups: [""], resources: [services, pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podprof-ca], verbs: [get]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podprof-certs
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podprof-certs}
subjects:
  - {kind: ServiceAccount, name: podprof-certs, namespace: "podprof"}
---
apiVersion: v1
kind: Service
metadata:
  name: podprof-collector
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: collector
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
spec:
  selector:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: collector
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: v1
kind: Service
metadata:
  name: podprof-webhook
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
spec:
  selector:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: standby, port: 8443, targetPort: standby}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podprof-certs
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: podprof
      app.kubernetes.io/component: certs
  template:
    metadata:
      annotations:
        checksum/webhook: c155edc74d1d3bf75b936e94ba225a1b825f284d25fca7ee18b1d20a50dcf16f
      labels:
        app.kubernetes.io/component: certs
        app.kubernetes.io/name: podprof
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: podprof-certs
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/arch, operator: In, values: ["amd64"]}
      containers:
        -
          name: certs
          image: "podprof:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command: [podprof-certs]
          args:
            - --check-seconds=10
            - --probe
            - --collector
            - --days=90
            - --authority-days=3650
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 64Mi
            requests:
              cpu: 5m
              memory: 16Mi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podprof-collector
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: collector
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
spec:
  # The store has one writer. Sidecars queue their profiles while it is away.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: podprof
      app.kubernetes.io/component: collector
  template:
    metadata:
      labels:
        app.kubernetes.io/component: collector
        app.kubernetes.io/name: podprof
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: podprof-collector
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/arch, operator: In, values: ["amd64"]}
      containers:
        -
          name: collector
          image: "podprof:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command: [podprof-collector]
          args:
            - --listen=:8443
            - --data=/data
            - --auth=kubernetes
            - --tls-cert=/etc/podprof/tls/tls.crt
            - --tls-key=/etc/podprof/tls/tls.key
            - --interval=60
            - --window=10
            - --retention-days=30
            - --max-size-mb=4096
            - --max-symbols-mb=2048
            - --deployments-per-day=1000
            - --events
            - --ephemeral
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          volumeMounts:
            - {name: tls, mountPath: /etc/podprof/tls, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        -
          name: tls
          secret:
            secretName: "podprof-collector-tls"
            # Naming the keys holds the pod back until they are there.
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        - name: data
          emptyDir: {sizeLimit: 9113Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podprof-webhook
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: podprof
      app.kubernetes.io/component: webhook
      podprof.dev/role: main
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/name: podprof
        app.kubernetes.io/version: 0.1.0
        podprof.dev/role: main
    spec:
      serviceAccountName: podprof-webhook
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/arch, operator: In, values: ["amd64"]}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podprof
              app.kubernetes.io/component: webhook
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podprof
              app.kubernetes.io/component: webhook
      containers:
        -
          name: webhook
          image: "podprof:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command: [podprof-webhook]
          args:
            - --listen=:10250
            - --tls-cert=/etc/podprof/tls/tls.crt
            - --tls-key=/etc/podprof/tls/tls.key
            - --policy=/etc/podprof/config/policy.yaml
            - --settings=/etc/podprof/config/settings.yaml
            - --catch-up
            - --image=$(SIDECAR_IMAGE)
            - --image-lookup
            - --lookup-timeout=2
          env:
            # A variable, so that Kustomize can rewrite it with the other images.
            - {name: SIDECAR_IMAGE, value: "podprof:0.1.0"}
          ports:
            - {name: https, containerPort: 10250}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 32Mi
          volumeMounts:
            - {name: tls, mountPath: /etc/podprof/tls, readOnly: true}
            - {name: config, mountPath: /etc/podprof/config, readOnly: true}
            - {name: ca, mountPath: /etc/podprof/ca, readOnly: true}
      volumes:
        -
          name: tls
          secret:
            secretName: "podprof-webhook-tls"
            # Naming the keys holds the pod back until they are there.
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        - name: config
          configMap: {name: podprof-config}
        - name: ca
          configMap:
            name: podprof-ca
            items: [{key: ca.crt, path: ca.crt}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podprof-standby
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
  namespace: "podprof"
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: podprof
      app.kubernetes.io/component: webhook
      podprof.dev/role: standby
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/name: podprof
        app.kubernetes.io/version: 0.1.0
        podprof.dev/role: standby
    spec:
      serviceAccountName: podprof-webhook
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/arch, operator: In, values: ["amd64"]}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podprof
              app.kubernetes.io/component: webhook
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podprof
              app.kubernetes.io/component: webhook
      containers:
        -
          name: webhook
          image: "podprof:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          command: [podprof-webhook]
          args:
            - --listen=:10250
            - --tls-cert=/etc/podprof/tls/tls.crt
            - --tls-key=/etc/podprof/tls/tls.key
            - --policy=/etc/podprof/config/policy.yaml
            - --settings=/etc/podprof/config/settings.yaml
            - --catch-up
            - --report
            - "--report-except=kube-system"
            - "--report-except=kube-public"
            - "--report-except=kube-node-lease"
            - "--report-except=gke-managed-system"
            - "--report-except=podprof"
            - --image=$(SIDECAR_IMAGE)
            - --image-lookup
            - --lookup-timeout=2
          env:
            # A variable, so that Kustomize can rewrite it with the other images.
            - {name: SIDECAR_IMAGE, value: "podprof:0.1.0"}
          ports:
            - {name: standby, containerPort: 10250}
          readinessProbe:
            httpGet: {path: /readyz, port: standby, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: standby, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 32Mi
          volumeMounts:
            - {name: tls, mountPath: /etc/podprof/tls, readOnly: true}
            - {name: config, mountPath: /etc/podprof/config, readOnly: true}
            - {name: ca, mountPath: /etc/podprof/ca, readOnly: true}
      volumes:
        -
          name: tls
          secret:
            secretName: "podprof-webhook-tls"
            # Naming the keys holds the pod back until they are there.
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        - name: config
          configMap: {name: podprof-config}
        - name: ca
          configMap:
            name: podprof-ca
            items: [{key: ca.crt, path: ca.crt}]
---
# podprof-certs fills in each caBundle, so that every render is the same.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podprof
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
  annotations: {admissions.enforcer/disabled: "true"}
webhooks:  
  - name: inject.podprof.dev
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
        - key: podprof.dev/enabled
          operator: NotIn
          values: ["true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "1", enabled, Enabled, ENABLED]
    rules:
      - {scope: Namespaced, operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
      - {scope: Namespaced, operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [rollouts]}
    matchConditions:
      - name: mentions-podprof
        expression: |-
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
  - name: inject-namespace.podprof.dev
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /mutate/namespace}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
        - key: podprof.dev/enabled
          operator: In
          values: ["true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "1", enabled, Enabled, ENABLED]
    rules:
      - {scope: Namespaced, operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
      - {scope: Namespaced, operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [rollouts]}
  # The API server never repeats a call, and a Service takes seconds to drop a replica that has crashed. So a pod that
  # got no answer above goes to the standby, which cannot be that replica.  
  - name: inject-retry.podprof.dev
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
        - key: podprof.dev/enabled
          operator: NotIn
          values: ["true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "1", enabled, Enabled, ENABLED]
    rules:
      - {scope: Namespaced, operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    matchConditions:
      - name: mentions-podprof
        expression: |-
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
      - name: inject-retry
        expression: "!has(object.metadata.annotations) || !('podprof.dev/status' in object.metadata.annotations)"
  - name: inject-retry-namespace.podprof.dev
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 8443, path: /mutate/namespace}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
        - key: podprof.dev/enabled
          operator: In
          values: ["true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "1", enabled, Enabled, ENABLED]
    rules:
      - {scope: Namespaced, operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    matchConditions:
      - name: inject-retry
        expression: "!has(object.metadata.annotations) || !('podprof.dev/status' in object.metadata.annotations)"
  # Applying a pod's manifest again takes the launcher out of its command, for which Kubernetes would refuse the update.
  - name: reapply.podprof.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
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
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
    rules:
      - {scope: Namespaced, operations: ["UPDATE"], apiGroups: [""], apiVersions: [v1], resources: [pods]}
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
---
# The webhook fills this in, for the namespaces that have a workload which was annotated when it could not answer.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podprof-catch-up
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
  annotations: {admissions.enforcer/disabled: "true"}
---
# Matches only the dry runs by which podprof-certs learns that the API server can call the webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podprof-probe
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  annotations: {admissions.enforcer/disabled: "true"}
webhooks:
  - name: mutate.probe.podprof.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /probe/mutate}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "podprof"}
    objectSelector:
      matchLabels: {podprof.dev/probe: "true"}
    rules:
      - {scope: Namespaced, operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
    matchConditions:
      - {name: dry-run, expression: request.dryRun}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: podprof
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: webhook
    app.kubernetes.io/version: "0.1.0"
  annotations: {admissions.enforcer/disabled: "true"}
webhooks:  
  - name: policy.podprof.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
        - key: podprof.dev/enabled
          operator: NotIn
          values: ["true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "1", enabled, Enabled, ENABLED]
    rules:
      - {scope: Namespaced, operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
      - {scope: Namespaced, operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [rollouts]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [replicasets]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers]}
    matchConditions:
      - name: not-a-managed-replicaset
        expression: "request.resource.resource != 'replicasets' || !(request.userInfo.username == 'system:kube-controller-manager' || request.userInfo.username.startsWith('system:serviceaccount:kube-system:') && request.userInfo.username.endsWith('-controller') || request.userInfo.username == 'system:serviceaccount:kube-system:generic-garbage-collector')"
      - name: mentions-podprof
        expression: |-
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
  - name: policy-namespace.podprof.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /validate/namespace}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
        - key: podprof.dev/enabled
          operator: In
          values: ["true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "1", enabled, Enabled, ENABLED]
    rules:
      - {scope: Namespaced, operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
      - {scope: Namespaced, operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [rollouts]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [replicasets]}
      - {scope: Namespaced, operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers]}
    matchConditions:
      - name: not-a-managed-replicaset
        expression: "request.resource.resource != 'replicasets' || !(request.userInfo.username == 'system:kube-controller-manager' || request.userInfo.username.startsWith('system:serviceaccount:kube-system:') && request.userInfo.username.endsWith('-controller') || request.userInfo.username == 'system:serviceaccount:kube-system:generic-garbage-collector')"
  # The version budget counts what the webhook wrote on pods, so nobody else may change that.
  - name: status.podprof.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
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
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","gke-managed-system","podprof"]
    rules:
      - {scope: Namespaced, operations: ["CREATE","UPDATE"], apiGroups: [""], apiVersions: [v1], resources: [pods]}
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
---
# Matches only the dry runs by which podprof-certs learns that the API server can call the webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: podprof-probe
  labels:
    app.kubernetes.io/name: podprof
    app.kubernetes.io/component: certs
    app.kubernetes.io/version: "0.1.0"
  annotations: {admissions.enforcer/disabled: "true"}
webhooks:
  - name: standby.probe.podprof.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 8443, path: /probe/standby}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "podprof"}
    objectSelector:
      matchLabels: {podprof.dev/probe: "true"}
    rules:
      - {scope: Namespaced, operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
    matchConditions:
      - {name: dry-run, expression: request.dryRun}
  - name: validate.probe.podprof.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig:
      service: {name: podprof-webhook, namespace: "podprof", port: 443, path: /probe/validate}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "podprof"}
    objectSelector:
      matchLabels: {podprof.dev/probe: "true"}
    rules:
      - {scope: Namespaced, operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
    matchConditions:
      - {name: dry-run, expression: request.dryRun}
