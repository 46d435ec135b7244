# kubectl apply -k manifests
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, podprof.yaml]
configurations: [sidecar-image.yaml]
# To use your registry, here or in an overlay:
# images:
#   - {name: podprof, newName: registry.example.com/podprof}
