{{/* Names and labels. */}}

{{- define "tidings.name" -}}
{{- .Values.fullnameOverride | default (contains "tidings" .Release.Name | ternary .Release.Name (printf "%s-tidings" .Release.Name)) -}}
{{- end -}}

{{- define "tidings.releaseLabels" -}}
app.kubernetes.io/name: tidings
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* A selector cannot change, so Kubernetes refuses a change of mode, which would start on empty data. */}}
{{- define "tidings.selector" -}}
{{ include "tidings.releaseLabels" . }}
app.kubernetes.io/component: {{ printf "%s-node" .Values.mode | quote }}
{{- end -}}

{{/* Takes the root, and optionally a suffix for the name, labels and annotations. */}}
{{- define "tidings.metadata" -}}
{{- $root := .root -}}
{{- $labels := include "tidings.releaseLabels" $root | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $_ = set $labels "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" | trunc 63) -}}
name: {{ .name | default (print (include "tidings.name" $root) (.suffix | default "")) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- merge $labels (.labels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "tidings.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "tidings.name" .) "default") -}}
{{- end -}}

{{- define "tidings.claim" -}}
{{- .Values.single.volume.existingClaim | default (printf "%s-data" (include "tidings.name" .)) -}}
{{- end -}}

{{- define "tidings.backendPort" -}}
{{- .Values.backendService.tls | ternary "admin-tls" "admin" -}}
{{- end -}}
