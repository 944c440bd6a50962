{{- $monitor := .Values.monitoring.podMonitor -}}
{{- if $monitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "tidings.metadata" (dict "root" . "labels" $monitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "tidings.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
      path: /metrics
      interval: {{ $monitor.interval | quote }}
      relabelings:
        {{- /* The alerts and the dashboard rely on this name. */}}
        - {action: replace, targetLabel: job, replacement: tidings}
        - {action: replace, targetLabel: release, replacement: {{ printf "%s/%s" .Release.Namespace .Release.Name | quote }}}
        {{- /* A pod's address changes when it is replaced, and its name does not. */}}
        - action: replace
          targetLabel: instance
          sourceLabels: [__meta_kubernetes_namespace, __meta_kubernetes_pod_name]
          separator: /
{{- end }}
