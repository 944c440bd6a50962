{{- $dashboard := .Values.monitoring.dashboard -}}
{{- if $dashboard.enabled -}}
{{- $json := .Files.Get "files/dashboard.json" -}}
{{- $_ := (fromJson $json).panels | required "files/dashboard.json is not a link to deploy/monitoring/dashboard.json: use a checkout with symbolic links, or `helm package`" -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tidings.metadata" (dict "root" . "suffix" "-dashboard" "labels" $dashboard.labels "annotations" $dashboard.annotations) | nindent 2 }}
data: {{- dict "tidings.json" $json | toYaml | nindent 2 }}
{{- end }}
