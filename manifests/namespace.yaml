apiVersion: v1
kind: Namespace
metadata:
  name: podprof
  labels:
    pod-security.kubernetes.io/enforce: restricted
