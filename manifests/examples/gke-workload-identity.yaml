# With the chart's backend=google, the sidecar uploads as the Google service account that the pod's own is linked to.
# docs/gke.md has the commands that make that account and allow the link.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: checkout
  annotations:
    iam.gke.io/gcp-service-account: podprof@my-project.iam.gserviceaccount.com
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
      annotations:
        podprof.dev/enabled: "true"
    spec:
      serviceAccountName: checkout
      containers:
        - name: checkout
          image: registry.example.com/shop/checkout:1.4.2
