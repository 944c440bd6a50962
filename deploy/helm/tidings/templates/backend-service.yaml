apiVersion: v1
kind: Service
metadata: {{- include "tidings.metadata" (dict "root" . "suffix" "-backend" "annotations" .Values.backendService.annotations) | nindent 2 }}
spec:
  type: ClusterIP
  {{- if eq .Values.mode "single" }}
  {{- /* On a full disk the node is not ready, but bans and deletions still work. */}}
  publishNotReadyAddresses: true
  {{- end }}
  selector: {{- include "tidings.selector" . | nindent 4 }}
  ports:
    - name: backend
      port: {{ int .Values.backendService.port }}
      targetPort: {{ include "tidings.backendPort" . }}
