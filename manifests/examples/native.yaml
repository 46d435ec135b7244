# C, C++ or Rust, dynamically linked. Profiles arrive as service "search", version "1.4.2".
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
      annotations:
        podprof.dev/enabled: "true"
        # Optional: fewer types than the runtime has.
        podprof.dev/types: cpu,heap
    spec:
      containers:
        - name: search
          image: registry.example.com/shop/search:1.4.2
