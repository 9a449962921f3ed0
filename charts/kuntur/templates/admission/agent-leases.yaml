{{- if .Values.admissionPolicies.enabled -}}
# A desktop's owner can read its agent's token, and must not speak for another desktop or take the lead.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "kuntur.clusterMetadata" (list . "agent-leases") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
    - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leases], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: an-agent
    expression: request.userInfo.username == '{{ include "kuntur.username" (list . "agent") }}'
  variables:
  - name: nodes
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
  validations:
  - expression: variables.nodes.exists(node, object.metadata.name == 'agent-' + node)
    reason: Forbidden
    messageExpression: >-
      size(variables.nodes) == 0
      ? 'this token names no node; make one with `kubectl create token --bound-object-kind Node --bound-object-name NODE`'
      : 'the agent of ' + variables.nodes[0] + ' writes only the Lease agent-' + variables.nodes[0] + '; check its --node'
---
{{ include "kuntur.enforce" (list . "agent-leases") }}
{{- end }}
