mode: warn
service: "{image}"
versionFrom: [annotation, tag, label, digest]
allow: [release, commit, build, digest]
pattern: ""
maxVersionsPerDay: 25
maxClusterVersionsPerDay: 0
rules: []
