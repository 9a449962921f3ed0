{{/* Gives the role `kuntur-<part>` to the service account of that name. Takes (list $ "Role" "part"). */}}
{{- define "kuntur.grant" -}}
{{- $ := first . }}
{{- $name := printf "%s-%s" (include "kuntur.name" $) (last .) -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 1 }}, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
