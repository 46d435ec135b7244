# With the chart's backend=google, the sidecar uploads as the pod's own service account. Grant it the role:
#
#   gcloud projects add-iam-policy-binding PROJECT --role=roles/cloudprofiler.agent --member=\
#   principal://iam.googleapis.com/projects/NUMBER/locations/global/workloadIdentityPools/PROJECT.svc.id.goog/subject/ns/NAMESPACE/sa/checkout
#
# docs/gke.md has the other ways.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: checkout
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
