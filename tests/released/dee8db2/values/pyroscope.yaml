backend: pyroscope
pyroscope: {endpoint: "https://pyroscope.example", tenant: shop, username: podprof}
sidecar:
  env: [{name: PODPROF_BACKEND_PASSWORD, valueFrom: {secretKeyRef: {name: pyroscope, key: password}}}]
certificates: {source: secret, webhookSecret: tls, collectorSecret: tls}
