{{- $ingress := .Values.ingress -}}
{{- if $ingress.enabled -}}
{{- $annotations := deepCopy $ingress.annotations -}}
{{- if or .Values.secrets.tls_cert .Values.settings.tls_cert -}}
{{- $annotations = merge $annotations (dict "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS") -}}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "tidings.metadata" (dict "root" . "annotations" $annotations) | nindent 2 }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if $ingress.tls }}
  tls:
    - hosts: [{{ $ingress.host | quote }}]
      secretName: {{ $ingress.tlsSecret | default (printf "%s-tls" (include "tidings.name" .)) | quote }}
  {{- end }}
  rules:
    - host: {{ $ingress.host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "tidings.name" . | quote }}
                port: {name: clients}
{{- end }}
