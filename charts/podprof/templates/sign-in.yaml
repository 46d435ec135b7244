{{- with include "podprof.signIn" $ | fromYaml }}
{{- if not (include "podprof.hasCollector" $) }}
  {{- fail "signIn.enabled needs backend=collector: the other back ends have pages of their own" }}
{{- end }}
{{- $proxy := list $ "sign-in" }}
{{- $host := required "signIn.enabled needs ingress.host, to which the identity provider sends people back" ($.Values.ingress | default dict).host }}
{{- $issuer := required "signIn.enabled needs signIn.issuerUrl" .issuerUrl }}
{{- $pod := include "podprof.podMetadata" $proxy | fromYaml }}
{{- with .ca }}
{{- $_ := set $pod "annotations" (merge (dict "checksum/ca" (sha256sum .)) ($pod.annotations | default dict)) }}
{{- end }}
# Not in the collector's pod: a proxy that cannot reach the identity provider would make that unready, and stop uploads.
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "podprof.metadata" $proxy | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "podprof.selector" $proxy | nindent 6 }}
  template:
    metadata: {{- toYaml $pod | nindent 6 }}
    spec: {{- include "podprof.podSpec" $proxy | nindent 6 }}
      containers:
        - {{- merge (dict "image" .image) (include "podprof.container" $proxy | fromYaml) | toYaml | nindent 10 }}
          command: [/bin/oauth2-proxy]
          args:
            - --http-address=:4180
            - --provider=oidc
            - {{ printf "--oidc-issuer-url=%s" $issuer | quote }}
            - {{ required "signIn.enabled needs signIn.clientId" .clientId | printf "--client-id=%s" | quote }}
            - --redirect-url=https://{{ $host }}/oauth2/callback
            - --code-challenge-method=S256
            - --skip-provider-button=true
            # Whoever the provider knows may sign in. RBAC decides what they may read.
            - --email-domain=*
            - --upstream=https://podprof-collector.{{ $.Release.Namespace }}.svc/
            - --pass-basic-auth=true
            - --prefer-email-to-user=true
            - --api-route=^/(api|v2)/
            - --cookie-name=__Host-podprof
            - --cookie-samesite=lax
            - --cookie-expire=8h
            - --session-cookie-minimal=true
            - --silence-ping-logging=true
            {{- range .extraArgs }}
            {{- if regexMatch "^--(set-basic-auth|skip-auth-strip-headers|pass-basic-auth)" . }}
              {{- fail (printf "signIn.extraArgs may not have %s: clients could then forge an identity" .) }}
            {{- end }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: SSL_CERT_DIR, value: /etc/podprof/ca}
            {{- $secret := .secret }}
            {{- range $name, $key := dict "CLIENT_SECRET" "client-secret" "COOKIE_SECRET" "cookie-secret" "BASIC_AUTH_PASSWORD" "proxy-secret" }}
            - name: OAUTH2_PROXY_{{ $name }}
              valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: {{ $key }}}}
            {{- end }}
          ports:
            - {name: http, containerPort: 4180}
          readinessProbe:
            httpGet: {path: /ping, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml (.resources | default dict) | nindent 12 }}
          volumeMounts:
            - {name: ca, mountPath: /etc/podprof/ca, readOnly: true}
      volumes:
        - name: ca
          projected:
            sources:
              - configMap: {name: podprof-ca, items: [{key: ca.crt, path: collector.crt}]}
              {{- if .ca }}
              - configMap: {name: podprof-sign-in}
              {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "podprof.metadata" $proxy | nindent 2 }}
spec:
  selector: {{- include "podprof.selector" $proxy | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podprof.metadata" $proxy | nindent 2 }}
automountServiceAccountToken: false
{{- with .ca }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "podprof.metadata" $proxy | nindent 2 }}
data:
  provider.crt: {{ quote . }}
{{- end }}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "podprof.metadata" $proxy | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "podprof.selector" $proxy | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{protocol: TCP, port: http}]
  egress:
    - ports:
        - {protocol: UDP, port: 53}
        {{- range list "53" "443" "8443" (regexFind ":[0-9]+$" (urlParse $issuer).host | trimPrefix ":") | compact | uniq }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
{{- end }}
{{- end }}
