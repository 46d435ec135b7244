# HotSpot is recognised by itself, with no JVM option.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
      annotations:
        podprof.dev/enabled: "true"
        # Optional: a service name other than the image's.
        podprof.dev/service: order-service
    spec:
      containers:
        - name: orders
          image: registry.example.com/shop/orders:1.4.2
