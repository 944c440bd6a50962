{{- $policy := .Values.networkPolicy -}}
{{- if $policy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tidings.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tidings.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 7400
      {{- with $policy.clientsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- /* A rule with no peers would admit everybody, so it is left out. */}}
    {{- with $policy.backendFrom }}
    - ports:
        - port: {{ $.Values.backendService.tls | ternary 7402 7401 }}
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with $policy.monitoringFrom }}
    - ports:
        - port: 7401
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
