# A Go program loads no library, so podprof starts it through a launcher.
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
        podprof.dev/runtime: go
        # Optional: if the program serves net/http/pprof, this adds its heap and goroutine profiles.
        podprof.dev/pprof-port: "6060"
    spec:
      containers:
        - name: gateway
          image: registry.example.com/shop/gateway:1.4.2
          # The launcher must be told what to start: admission cannot see an image's entry point.
          command: [/gateway]
