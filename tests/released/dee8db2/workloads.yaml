---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  namespace: prod-eu
  annotations:
    podprof.dev/enabled: "true"
    podprof.dev/containers: "app,worker"
    podprof.dev/types: "cpu,heap"
    podprof.dev/types.worker: "wall"
    podprof.dev/service.worker: "cart-worker"
    podprof.dev/version.worker: "2.0.0"
    podprof.dev/preload.worker: "file"
    podprof.dev/sidecar-cpu: "50m"
    podprof.dev/sidecar-memory: "128Mi"
spec:
  template:
    metadata: {labels: {app: cart}}
    spec:
      containers:
        - {name: app, image: "registry.example/cart:1.4.2", resources: {requests: {cpu: 100m}}}
        - {name: worker, image: "registry.example/worker:latest"}
        - {name: logs, image: "registry.example/logs:3"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  namespace: prod-eu
  annotations:
    podprof.dev/enabled: "true"
    podprof.dev/runtime: "go"
    podprof.dev/pprof-port: "6060"
spec:
  template:
    metadata: {labels: {app: search}}
    spec:
      containers:
        - {name: app, image: "registry.example/search:9f86d08", command: [/search], resources: {limits: {cpu: 1, memory: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
  namespace: prod-us
  annotations:
    podprof.dev/enabled: "true"
spec:
  template:
    metadata: {labels: {app: billing}}
    spec:
      containers:
        - {name: app, image: "registry.example/billing:latest@sha256:cdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcd"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: dev
  annotations:
    podprof.dev/enabled: "true"
    podprof.dev/version: "1.5.0-$(POD_NAME)"
spec:
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: app, image: "registry.example/web:main"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mail
  namespace: staging
  annotations:
    podprof.dev/enabled: "true"
spec:
  template:
    metadata: {labels: {app: mail, app.kubernetes.io/version: "3.1"}}
    spec:
      containers:
        - {name: app, image: "registry.example/mail:latest"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cron
  namespace: staging
  annotations:
    podprof.dev/enabled: "true"
spec:
  template:
    metadata: {labels: {app: cron}}
    spec:
      containers:
        - {name: app, image: "registry.example/cron:latest"}
