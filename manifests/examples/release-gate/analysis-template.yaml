# Lets an Argo Rollouts canary go on only if podprof finds it unchanged or improved. Apply it, with account.yaml, in the
# Rollout's namespace, and add this step after the canary has got its share of traffic:
#
#   - analysis:
#       templates: [{templateName: podprof-verdict}]
#       args:
#         - {name: service, value: shop}
#         - name: version
#           valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/version']"}}
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: podprof-verdict
spec:
  args:
    - name: service
    - name: version
    - {name: wait, value: 45m}
  metrics:
    - name: verdict
      provider:
        job:
          spec:
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                serviceAccountName: podprof-gate
                securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
                containers:
                  - name: verdict
                    image: registry.example.com/podprof:0.1.0
                    command: [podprof, verdict, --in-cluster]
                    args:
                      - --namespace=$(NAMESPACE)
                      - --service={{args.service}}
                      - --wait={{args.wait}}
                      - --
                      - "{{args.version}}"
                    env:
                      - name: NAMESPACE
                        valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
                    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
