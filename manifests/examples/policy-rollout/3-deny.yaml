# Step 3. Refuse everywhere, also while the webhook is down. What runs already can still scale and restart.
policy:
  mode: deny
  rules:
    - {namespaces: ["dev-*"], mode: warn}
    - {namespaces: ["prod-*"], services: [legacy-billing], mode: audit}
    - {namespaces: ["prod-*"], allow: [release]}
validation:
  failurePolicy: Fail
