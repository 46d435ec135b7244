# Node.js is recognised by itself, with no change to its command line.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
      annotations:
        podprof.dev/enabled: "true"
    spec:
      containers:
        - name: storefront
          image: registry.example.com/shop/storefront:1.4.2
