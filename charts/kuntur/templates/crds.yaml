{{- /* Helm never upgrades what is in crds/. They are kept at uninstall, or every Job would go with them. */}}
{{- range $file, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $definition := $.Files.Get $file | fromYaml }}
{{- $_ := set $definition.metadata "labels" (include "kuntur.labels" $ | fromYaml) }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $definition }}
{{- end }}
