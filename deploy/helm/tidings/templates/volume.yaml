{{- $volume := .Values.single.volume -}}
{{- if and (eq .Values.mode "single") (not $volume.existingClaim) -}}
{{- /* The claim is not the StatefulSet's, so that an upgrade can enlarge it. */ -}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "kustomize.toolkit.fluxcd.io/prune" "disabled" -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "tidings.metadata" (dict "root" . "name" (include "tidings.claim" .) "annotations" (merge $keep $volume.annotations)) | nindent 2 }}
spec:
  accessModes: [{{ $volume.accessMode | quote }}]
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $volume.size | quote }}
{{- end }}
