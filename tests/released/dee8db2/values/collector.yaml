image: {repository: registry.example/podprof, tag: "0.1.0", pullPolicy: Always, pullSecrets: [pull], architectures: [amd64, arm64]}
injection: {enabled: true, excludedNamespaces: [kube-system, vault], timeoutSeconds: 3}
validation: {failurePolicy: Fail}
policy: {mode: deny, service: "{namespace}-{image}", rules: [{namespaces: ["dev-*"], mode: audit}]}
schedule: {kind: local, intervalSeconds: 120, windowSeconds: 5}
sidecar:
  resources: {requests: {cpu: 20m, memory: 48Mi}, limits: {memory: 96Mi}}
  guaranteedResources: {requests: {cpu: 200m, memory: 96Mi}, limits: {cpu: 200m, memory: 96Mi}}
  env: [{name: HTTPS_PROXY, value: "http://proxy.example:3128"}]
  metricsPort: 9402
  retrySeconds: 30
certificates: {source: generated, days: 30, authorityDays: 365, checkSeconds: 5}
webhook: {replicas: 3}
collector:
  retentionDays: 7
  maxSizeMb: 1024
  deploymentsPerDay: 50
  persistence: {enabled: true, size: 2Gi, storageClassName: fast, fsGroup: 0}
pods:
  labels: {team: platform}
  annotations: {example.com/owner: platform}
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  priorityClassName: high
networkPolicy: {enabled: true, apiServerPorts: [443]}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
