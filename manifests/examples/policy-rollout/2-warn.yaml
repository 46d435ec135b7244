# Step 2. Authors see a warning from kubectl, and staging already refuses.
policy:
  mode: warn
  rules:
    - {namespaces: ["staging-*"], mode: deny}
