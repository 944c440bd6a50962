{{- $service := .Values.service -}}
apiVersion: v1
kind: Service
metadata: {{- include "tidings.metadata" (dict "root" . "annotations" $service.annotations) | nindent 2 }}
spec:
  type: {{ $service.type | quote }}
  {{- if ne $service.type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy | quote }}
  {{- end }}
  {{- if eq $service.type "LoadBalancer" }}
  {{- with $service.loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- if .Values.ipv6 }}
  ipFamilyPolicy: PreferDualStack
  {{- end }}
  selector: {{- include "tidings.selector" . | nindent 4 }}
  ports:
    - name: clients
      port: {{ int $service.port }}
      targetPort: clients
      {{- if .Values.httpRoute.enabled }}
      {{- /* Some gateways pass WebSockets on only to such a port. */}}
      appProtocol: kubernetes.io/{{ or .Values.secrets.tls_cert .Values.settings.tls_cert | empty | ternary "ws" "wss" }}
      {{- end }}
