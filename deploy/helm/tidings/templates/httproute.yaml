{{- $route := .Values.httpRoute -}}
{{- if $route.enabled -}}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{- include "tidings.metadata" (dict "root" . "annotations" $route.annotations) | nindent 2 }}
spec:
  parentRefs: {{- toYaml $route.parentRefs | nindent 4 }}
  hostnames: {{- toYaml $route.hostnames | nindent 4 }}
  rules:
    - backendRefs:
        - name: {{ include "tidings.name" . | quote }}
          port: {{ int .Values.service.port }}
      {{- /* A gateway's default timeout would cut long uploads. Tidings closes those that stall. */}}
      timeouts:
        request: 0s
{{- end }}
