{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tidings.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: {{ int .Values.podDisruptionBudget.maxUnavailable }}
  {{- /* While NATS or the database is down no node is ready, which must not block the repair of a machine. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tidings.selector" . | nindent 6 }}
{{- end }}
