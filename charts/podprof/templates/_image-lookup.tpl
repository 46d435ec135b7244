{{/* The imageLookup values as YAML, or nothing if they are off. `helm upgrade --reuse-values` leaves out the defaults
     of values that the old chart lacked, so they are here too. */}}
{{- define "podprof.imageLookup" -}}
{{- $lookup := mergeOverwrite (dict "enabled" true "timeoutSeconds" 2) (.Values.imageLookup | default dict) -}}
{{- /* The default gives way to a short injection.timeoutSeconds: the webhook answers before the API server gives up. */ -}}
{{- $seconds := float64 $lookup.timeoutSeconds -}}
{{- if and $lookup.enabled (gt $seconds 2.0) (ge $seconds (float64 .Values.injection.timeoutSeconds)) -}}
  {{- fail "imageLookup.timeoutSeconds must be less than injection.timeoutSeconds" -}}
{{- end -}}
{{- if $lookup.enabled }}{{ toYaml $lookup }}{{ end -}}
{{- end -}}

{{/* Takes those values. */}}
{{- define "podprof.imageLookupFlags" -}}
- --image-lookup
- --lookup-timeout={{ .timeoutSeconds }}
{{- if .ca }}
- --registry-ca=/etc/podprof/registry-ca/ca.crt
{{- end }}
{{- range .plainHttp }}
- {{ printf "--plain-http=%s" . | quote }}
{{- end }}
{{- range $host, $mirror := .mirrors }}
- {{ printf "--mirror=%s=%s" $host $mirror | quote }}
{{- end }}
{{- range .credentialSecrets }}
- {{ printf "--registry-secret=%s" . | quote }}
{{- end }}
{{- if .usePodPullSecrets }}
- --use-pod-pull-secrets
{{- end }}
{{- end -}}

{{/* The rules of a NetworkPolicy that let lookups out. Takes the root. */}}
{{- define "podprof.imageLookupEgress" -}}
{{- $lookup := include "podprof.imageLookup" . | fromYaml -}}
{{- $ports := list -}}
{{- range hasKey .Values.networkPolicy "registryPorts" | ternary .Values.networkPolicy.registryPorts (list 443) -}}
  {{- $ports = append $ports (int .) -}}
{{- end -}}
{{- range $lookup.plainHttp -}}
  {{- $ports = append $ports (regexFind ":[0-9]+$" . | trimPrefix ":" | default "80" | int) -}}
{{- end -}}
{{- range $lookup.mirrors -}}
  {{- $ports = append $ports (splitList "/" . | first | regexFind ":[0-9]+$" | trimPrefix ":" | default "443" | int) -}}
{{- end -}}
- ports:
    - {protocol: UDP, port: 53}
    - {protocol: TCP, port: 53}
    {{- range uniq $ports }}
    - {protocol: TCP, port: {{ . }}}
    {{- end }}
# GKE's metadata server, for Workload Identity: with Dataplane V2, and without.
- to: [{ipBlock: {cidr: 169.254.169.254/32}}]
  ports: [{protocol: TCP, port: 80}]
- to: [{ipBlock: {cidr: 169.254.169.252/32}}]
  ports: [{protocol: TCP, port: 988}]
{{- end -}}
