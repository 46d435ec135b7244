mode: deny
service: "{namespace}-{workload}-{container}"
versionFrom: [label, annotation, tag]
allow: [release, commit]
pattern: '^(?:v?\d+\.\d+|[0-9a-f]{7})'
maxVersionsPerDay: 5
maxClusterVersionsPerDay: 500
rules:
  - {namespaces: ["prod-*"], services: ["*billing*"], mode: audit, versionFrom: [digest, tag], allow: [digest], pattern: ""}
  - {namespaces: ["prod-*"], allow: [release], service: "{label:app}", maxVersionsPerDay: 0}
  - {namespaces: [dev], mode: warn}
