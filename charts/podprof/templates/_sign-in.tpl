{{/* The values of signIn with their defaults, which an earlier release's values lack; empty unless it is on. */}}
{{- define "podprof.signIn" -}}
{{- $given := .Values.signIn | default dict -}}
{{- if $given.enabled -}}
{{- $signIn := dict "image" "quay.io/oauth2-proxy/oauth2-proxy:v7.15.1" "secret" "podprof-sign-in" "prefix" "oidc:" -}}
{{- $_ := set $signIn "resources" (dict "requests" (dict "cpu" "10m" "memory" "32Mi") "limits" (dict "memory" "128Mi")) -}}
{{- range $key, $value := $given }}{{ $_ := set $signIn $key $value }}{{ end -}}
{{ toYaml $signIn }}
{{- end -}}
{{- end -}}

{{/* What makes the collector trust the proxy. Each takes the result of the above. */}}
{{- define "podprof.signInFlags" -}}
- --proxy-secret-file=/etc/podprof/sign-in/proxy-secret
- {{ printf "--proxy-prefix=%s" .prefix | quote }}
{{- end -}}

{{- define "podprof.signInVolume" -}}
name: sign-in
# Optional, so that profiles are still stored while it is missing.
secret: {secretName: {{ quote .secret }}, optional: true, items: [{key: proxy-secret, path: proxy-secret}]}
{{- end -}}
