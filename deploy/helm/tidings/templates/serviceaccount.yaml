{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tidings.metadata" (dict "root" . "name" (include "tidings.serviceAccount" .) "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
