# One image serves podprof's own pods and every injected sidecar. A pod whose node cannot pull it does not start.
image:
  repository: podprof
  # Empty is the chart's appVersion.
  tag: ""
  # "sha256:..." pins the image, whatever the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. Injected pods get them too, so each profiled namespace needs its own copy.
  pullSecrets: []
  # What the image is built for. A pod pinned to anything else is left alone.
  architectures: [amd64]

injection:
  # The switch: false stops the injection of new pods at once. For running ones, use `podprof pause`.
  # The policy stays in force.
  enabled: true
  # Never touched, besides podprof's own namespace.
  excludedNamespaces: [kube-system, kube-public, kube-node-lease, gke-managed-system]
  # How long the API server waits for the webhook. Injection always fails open.
  timeoutSeconds: 5
  # Also injects the new pods of a workload that was annotated before the install, or while the webhook was down.
  # For that the webhook reads workloads and writes a webhook configuration: see docs/security.md.
  catchUp: true
  # Globs for the names of runtime classes. Unasked, podprof keeps its agent out of gVisor, Kata and WebAssembly.
  runtimeClasses:
    # Injected all the same: see docs/annotations.md for what a sandbox needs. This list wins.
    profile: []
    # Left alone.
    skip: []

# The webhook asks an image's registry how the image starts: see docs/image-lookup.md. A change rolls the webhook.
imageLookup:
  enabled: true
  # The longest that a pod waits for the answer. Keep it below injection.timeoutSeconds.
  timeoutSeconds: 2
  # Registries, as HOST:PORT, that have no TLS.
  plainHttp: []
  # PEM certificates to trust besides the system's.
  ca: ""
  # HOST: the HOST[:PORT][/FOLDER] to ask in its place.
  mirrors: {}
  # Names of pull secrets in podprof's own namespace. They serve the pods of every namespace.
  credentialSecrets: []
  # true lets the webhook read the pull secrets that a pod names. RBAC cannot narrow that: it may then get any Secret.
  usePodPullSecrets: false

validation:
  # Fail refuses opted-in workloads and bare pods while the webhook is down, so that `deny` has no gap.
  # What Kubernetes' own controllers create is always let through.
  failurePolicy: Ignore

# The version policy: see docs/version-policy.md.
policy:
  mode: warn
  # The first that matches overrides the keys that it names. An exception has a last day, UTC:
  #   - {namespaces: [billing], mode: audit, until: 2027-03-31, reason: moving to release tags}
  rules: []

reports:
  # An Event on each workload with a finding, and PolicyReports where that resource is installed: see docs/fleet.md.
  # For that the webhook reads workloads, so null follows injection.catchUp.
  enabled: null

# Where profiles go: collector (bundled), google (Cloud Profiler) or pyroscope. See docs/backends.md.
backend: collector
# PEM certificates that sidecars trust besides the system's, for google and pyroscope.
backendCa: ""

google:
  # Empty values are discovered from the metadata server.
  project: ""
  zone: ""
  # Empty is Google's public endpoint.
  endpoint: ""
  # Workload Identity Federation, in place of the metadata server: outside GKE, or for one account across a fleet.
  federation:
    # projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER
    provider: ""
    # The email address of a Google service account to impersonate, if any.
    serviceAccount: ""
  # An `external_account` configuration, laid over what `federation` gives. Every injected pod shows it in its spec,
  # so it may hold no secret.
  credentials: {}
  # The audience of the Kubernetes token that is exchanged. Empty follows from `federation`.
  tokenAudience: ""

pyroscope:
  endpoint: ""
  tenant: ""
  # For basic authentication. Give PODPROF_BACKEND_PASSWORD in sidecar.env.
  username: ""
  # Labels to leave out. Pyroscope 1 allows 5,000 series by default: a fleet needs [pod, instance, thread_name].
  omitLabels: []

schedule:
  # server: the back end picks one replica at a time. local: every pod profiles itself. Empty suits the back end.
  kind: ""
  # For the collector and for `local`; Google sets its own.
  intervalSeconds: 60
  windowSeconds: 10

# The container that is injected.
sidecar:
  resources:
    requests: {cpu: 10m, memory: 16Mi}
    limits: {memory: 64Mi}
  # For a Guaranteed pod, which must stay so.
  guaranteedResources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {cpu: 100m, memory: 64Mi}
  # More environment variables, such as HTTPS_PROXY.
  env: []
  # Serves Prometheus metrics on this port of each injected pod; 0 is off.
  metricsPort: 0
  # The longest wait before the first retry of a failed call; later waits grow from it.
  retrySeconds: 60

certificates:
  # generated (inside the cluster), secret (yours) or cert-manager.
  source: generated
  # Lifetimes, for generated and cert-manager.
  days: 90
  authorityDays: 3650
  # For `secret`: Secrets with tls.crt, tls.key and ca.crt, for podprof-webhook.NAMESPACE.svc and
  # podprof-collector.NAMESPACE.svc (and localhost, for `podprof ui`). They may be the same one.
  webhookSecret: ""
  collectorSecret: ""
  # For `cert-manager`: an issuer that fills in ca.crt. Empty makes an authority for podprof alone.
  issuerRef: {}
  # How often podprof-certs looks for something to renew or repair.
  checkSeconds: 10
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 64Mi}

webhook:
  # One more pod, the standby, injects what these miss when one of them crashes.
  replicas: 2
  # A private GKE cluster's firewall lets the control plane reach only 10250 and 443. On EKS with Fargate, the kubelet
  # has 10250 in each pod: choose another, such as 9443.
  port: 10250
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 256Mi}
  # Such as iam.gke.io/gcp-service-account, to read Artifact Registry as a Google service account.
  serviceAccountAnnotations: {}

collector:
  retentionDays: 30
  # At this size, the namespace that holds the most loses detail, oldest first: single profiles go before their sums.
  # Keep it a tenth below the volume's size.
  maxSizeMb: 4096
  # The same for debug files, from `podprof symbols upload` or debuginfod. Uploads under way may take as much again.
  # If the volume cannot hold it all, debug files give way to profiles.
  maxSymbolsMb: 2048
  # The URL of a debuginfod server, to ask for the debug files that nobody has uploaded. Every namespace shares it.
  debuginfod: ""
  # How many new combinations of service, version and zone it accepts in a day, for each namespace; 0 is no limit.
  deploymentsPerDay: 1000
  verdicts:
    # A release that has regressed gets an Event on its workload. To find that, the collector may get any pod,
    # ReplicaSet and Job by name.
    events: true
    # The metric of verdicts names each service and version, and metrics need no token. prometheusRule implies it.
    namesInMetrics: false
  persistence:
    # Without it, profiles last as long as the collector's pod, in an emptyDir whose limit follows from the caps above.
    enabled: false
    size: 8Gi
    # Empty is the cluster's default class.
    storageClassName: ""
    # A PersistentVolumeClaim of your own, in place of a new one.
    existingClaim: ""
    # Makes the volume writable. Set it to 0 where the platform assigns one, as OpenShift does.
    fsGroup: 65532
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

# An address for the collector's page: see docs/sign-in.md.
ingress:
  enabled: false
  host: ""
  # Empty is the cluster's default class.
  className: ""
  annotations: {}
  # A Secret with the host's certificate. Empty leaves TLS to the controller.
  tlsSecret: ""

# Runs oauth2-proxy before the collector, so that people sign in at an OpenID Connect provider. RBAC decides the rest.
signIn:
  enabled: false
  issuerUrl: ""
  clientId: ""
  # A Secret of yours, with the keys client-secret, cookie-secret and proxy-secret.
  secret: podprof-sign-in
  # Goes before each user's and group's name, as role bindings must spell it.
  prefix: "oidc:"
  # PEM certificates to trust for the provider, besides the image's.
  ca: ""
  # More flags for oauth2-proxy, such as "--scope=openid email groups".
  extraArgs: []
  image: quay.io/oauth2-proxy/oauth2-proxy:v7.15.1
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}

# These apply to all of podprof's own pods.
pods:
  labels: {}
  annotations: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

networkPolicy:
  # Lets podprof's pods be reached only on their serving ports, and reach only the API server's ports.
  # With collector.debuginfod, the collector may also reach DNS and that server's port.
  enabled: false
  apiServerPorts: [443, 6443, 8443]
  # For imageLookup, the webhook may also reach DNS, GKE's metadata server, these ports, and those that it names.
  registryPorts: [443]

serviceMonitor:
  # For the Prometheus operator, whose resource definitions must be installed.
  enabled: false
  labels: {}

podMonitor:
  # The same for the sidecars. It needs sidecar.metricsPort.
  enabled: false
  labels: {}
  interval: 60s

prometheusRule:
  # Alerts, for what the two monitors above scrape: see docs/fleet.md.
  enabled: false
  labels: {}
  # Added to every alert, as for routing.
  alertLabels: {}
  # Names of alerts to leave out.
  without: []
  # Where your people read the folder docs/. Each alert's runbook_url is a page under it.
  manualUrl: ""

dashboard:
  # A Grafana dashboard, in a ConfigMap.
  enabled: false
  # Empty is grafana_dashboard: "1", which Grafana's own chart looks for.
  labels: {}
  # Empty is podprof's own.
  namespace: ""
