# The account that asks for verdicts, here for the namespace `shop`. It may read that namespace's profiles, and the
# collector's certificate authority.
apiVersion: v1
kind: ServiceAccount
metadata: {name: podprof-gate, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podprof-gate, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podprof-viewer}
subjects:
  - {kind: ServiceAccount, name: podprof-gate, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podprof-gate-shop, namespace: podprof}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podprof-connect}
subjects:
  - {kind: ServiceAccount, name: podprof-gate, namespace: shop}
