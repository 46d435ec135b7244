apiVersion: v2
name: podprof
description: One annotation gives any Kubernetes workload continuous profiling
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0" # native sidecars
keywords: [profiling, pprof, sidecar, cloud-profiler]
