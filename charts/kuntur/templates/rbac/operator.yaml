apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kuntur.metadata" (list . "operator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "kuntur.clusterMetadata" (list . "operator") | nindent 2 }}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]  # patch is for the taints of dedicated hosts and lent desktops
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [resourcequotas, persistentvolumeclaims, persistentvolumes]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]  # to know which are managed, and which names in the Policy do not exist
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]  # to know the default class, which another controller's pod may have
# These state the sizes of other controllers' gangs.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get, list, watch, patch]  # patch is for suspending one that is evicted
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csidrivers]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create]  # for itemsFrom; create is for the items that a step of a Workflow writes, and a large gang's hosts
- apiGroups: [""]
  resources: [services]
  verbs: [get, create, delete]  # for the DNS names of a gang's members
- apiGroups: [""]
  resources: [events]
  verbs: [list, create, update]  # only an Event says that a volume is missing
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kuntur-leader]
  verbs: [get, list]  # to find an operator that runs in another namespace
- apiGroups: [kuntur.dev]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]  # patch is for our finalizers
- apiGroups: [kuntur.dev]
  resources: [workflows]
  verbs: [get, list, watch, create, delete]  # create is for nested Workflows
- apiGroups: [kuntur.dev]
  resources: [externaljobs]
  verbs: [list, create, patch, delete]
- apiGroups: [kuntur.dev]
  resources: [machines]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [kuntur.dev]
  resources: [policies]
  verbs: [get, list, watch]
- apiGroups: [kuntur.dev]
  resources: [jobs/status, workflows/status, machines/status, policies/status]
  verbs: [patch]
# Clusters with OwnerReferencesPermissionEnforcement ask for this of whoever sets blockOwnerDeletion.
- apiGroups: [kuntur.dev]
  resources: [jobs/finalizers, workflows/finalizers]
  verbs: [update]
{{- if include "kuntur.hasGateway" . }}
# To read the files that a Workflow's steps write, even if gateway.callers leaves the operator out.
- apiGroups: [kuntur.dev]
  resources: [tickets]
  verbs: [create]
{{- end }}
{{- if .Values.metrics.secure }}
# To ask whether the bearer of a token may read /metrics.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "kuntur.clusterMetadata" (list . "operator") | nindent 2 }}
{{ include "kuntur.grant" (list . "ClusterRole" "operator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "kuntur.metadata" (list . "operator") | nindent 2 }}
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [kuntur-accounts, kuntur-policy, kuntur-reservations, kuntur-sources, kuntur-totals]
  verbs: [update]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames:
  {{- include "kuntur.accountPages" . | indent 2 }}
  verbs: [update, delete]
# The history's backlog.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames:
  {{- range until 64 }}
  - kuntur-history-{{ . }}
  {{- end }}
  verbs: [update, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch, create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kuntur-leader]
  verbs: [get, update]
{{- with .Values.workSourceSecrets }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ toJson . }}
  verbs: [get]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "kuntur.metadata" (list . "operator") | nindent 2 }}
{{ include "kuntur.grant" (list . "Role" "operator") }}
