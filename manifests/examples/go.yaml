# A Go program needs only the one annotation: the webhook learns the image's entrypoint from its registry.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
      annotations:
        podprof.dev/enabled: "true"
        # Optional: where the launcher cannot work, a program that serves net/http/pprof can be read there.
        # podprof.dev/pprof-port: "6060"
    spec:
      containers:
        - name: gateway
          image: registry.example.com/shop/gateway:1.4.2
