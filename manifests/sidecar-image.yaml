# Makes `images:` also rewrite the image that the webhook injects.
images:
  - {kind: Deployment, path: "spec/template/spec/containers[]/env[]/value"}
