{{- /* A StatefulSet needs a headless Service, which gives each pod a name in DNS. */ -}}
apiVersion: v1
kind: Service
metadata: {{- include "tidings.metadata" (dict "root" . "suffix" "-nodes") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tidings.selector" . | nindent 4 }}
