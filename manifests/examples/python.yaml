# CPython is recognised by itself. All of the container's worker processes go into one profile.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recommendations
spec:
  selector:
    matchLabels: {app: recommendations}
  template:
    metadata:
      labels: {app: recommendations}
      annotations:
        podprof.dev/enabled: "true"
    spec:
      containers:
        - name: recommendations
          image: registry.example.com/shop/recommendations:1.4.2
