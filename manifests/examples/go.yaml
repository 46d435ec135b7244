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
        # Optional: if the program serves net/http/pprof, this adds its heap and goroutine profiles.
        # podprof.dev/pprof-port: "6060"
    spec:
      containers:
        - name: gateway
          image: registry.example.com/shop/gateway:1.4.2
