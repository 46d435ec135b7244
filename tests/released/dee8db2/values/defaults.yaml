image:
  repository: podprof
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
  architectures: [amd64]
injection:
  enabled: true
  excludedNamespaces: [kube-system, kube-public, kube-node-lease, gke-managed-system]
  timeoutSeconds: 5
validation:
  failurePolicy: Ignore
policy:
  mode: warn
backend: collector
backendCa: ""
google:
  project: ""
  zone: ""
  endpoint: ""
  federation:
    provider: ""
    serviceAccount: ""
  credentials: {}
  tokenAudience: ""
pyroscope:
  endpoint: ""
  tenant: ""
  username: ""
schedule:
  kind: ""
  intervalSeconds: 60
  windowSeconds: 10
sidecar:
  resources:
    requests: {cpu: 10m, memory: 16Mi}
    limits: {memory: 64Mi}
  guaranteedResources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {cpu: 100m, memory: 64Mi}
  env: []
  metricsPort: 0
  retrySeconds: 60
certificates:
  source: generated
  days: 90
  authorityDays: 3650
  webhookSecret: ""
  collectorSecret: ""
  issuerRef: {}
  checkSeconds: 10
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 64Mi}
webhook:
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 256Mi}
collector:
  retentionDays: 30
  maxSizeMb: 4096
  deploymentsPerDay: 1000
  persistence:
    enabled: false
    size: 8Gi
    storageClassName: ""
    existingClaim: ""
    fsGroup: 65532
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
pods:
  labels: {}
  annotations: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
networkPolicy:
  enabled: false
  apiServerPorts: [443, 6443, 8443]
serviceMonitor:
  enabled: false
  labels: {}
