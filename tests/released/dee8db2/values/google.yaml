backend: google
backendCa: "-----BEGIN CERTIFICATE-----\n"
google:
  project: shop-prod
  zone: europe-west1-b
  endpoint: https://profiler.example
  federation:
    provider: projects/1/locations/global/workloadIdentityPools/pool/providers/cluster
    serviceAccount: profiler@shop-prod.example
  credentials: {token_url: "https://sts.example/v1/token"}
  tokenAudience: fleet
image: {digest: "sha256:abababababababababababababababababababababababababababababababab"}
certificates: {source: cert-manager, issuerRef: {name: company, kind: ClusterIssuer}}
