{{- /*
A hook is no part of the release, so upgrades and uninstalls leave the Policy to its administrator. It also
comes after the CRD. Without a delete policy, Helm would first delete a Policy that is there.
*/}}
{{- if and .Values.policy .Release.IsInstall }}
{{- $served := .Capabilities.APIVersions.Has "kuntur.dev/v1alpha1/Policy" }}
{{- if not (and $served (lookup "kuntur.dev/v1alpha1" "Policy" "" "default")) }}
apiVersion: kuntur.dev/v1alpha1
kind: Policy
metadata:
  name: default
  annotations:
    helm.sh/hook: post-install
    helm.sh/hook-delete-policy: hook-failed
spec: {{- toYaml .Values.policy | nindent 2 }}
{{- end }}
{{- end }}
