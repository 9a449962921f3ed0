{{/* Puts the policy `kuntur-<part>` in force. Takes (list $ "part"). */}}
{{- define "kuntur.enforce" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "kuntur.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "kuntur.name" (first .) }}-{{ last . }}
  validationActions: [Deny]
{{- end }}
