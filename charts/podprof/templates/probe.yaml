{{- /* podprof-certs is not Ready until the API server has called the webhook through these, so whatever waits for the
       chart's Deployments waits for that too. The real entries cannot serve: they leave out podprof's namespace, and to
       set them off takes the right to create pods. */}}
{{- if .Values.webhook.replicas }}
{{- range $kind, $ports := dict "Mutating" (dict "mutate" 443) "Validating" (dict "validate" 443 "standby" 8443) }}
---
# Matches only the dry runs by which podprof-certs learns that the API server can call the webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata: {{- include "podprof.configurationMetadata" (list $ "certs" "podprof-probe") | nindent 2 }}
webhooks:
  {{- range $name, $port := $ports }}
  - name: {{ $name }}.probe.podprof.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    {{- /* Only with Fail does the API server tell its caller what went wrong. */}}
    failurePolicy: {{ eq $kind "Validating" | ternary "Fail" "Ignore" }}
    timeoutSeconds: {{ $.Values.injection.timeoutSeconds }}
    clientConfig:
      service: {name: podprof-webhook, namespace: {{ quote $.Release.Namespace }}, port: {{ $port }}, path: /probe/{{ $name }}}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
    objectSelector:
      matchLabels: {podprof.dev/probe: "true"}
    rules:
      - {scope: Namespaced, operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
    matchConditions:
      - {name: dry-run, expression: request.dryRun}
  {{- end }}
{{- end }}
{{- end }}
