{{/* What the nodes' pods and the hook's pod share. */}}

{{/*
The settings file is an annotation that is mounted, and not a ConfigMap. So a change restarts the pods,
an old pod keeps its old settings through a failed upgrade, and the hook has the new ones before
anything else exists.
*/}}
{{- define "tidings.settingsAnnotation" -}}
tidings/settings: {{ include "tidings.toml" . | toJson }}
{{- end -}}

{{- define "tidings.pod" -}}
automountServiceAccountToken: false
{{- /* A Service named tidings would add TIDINGS_PORT and others, which look like misspelt settings. */}}
enableServiceLinks: false
{{- /* As process 1, a node that is still starting would ignore SIGTERM. */}}
shareProcessNamespace: true
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "tidings.container" -}}
{{- with .Values.image -}}
image: {{ print .repository (empty .tag | ternary "" (print ":" .tag)) (empty .digest | ternary "" (print "@" .digest)) | quote }}
imagePullPolicy: {{ .pullPolicy | quote }}
{{- end }}
env: {{- include "tidings.env" . | nindent 2 }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: data, mountPath: /var/lib/tidings}
  - {name: tmp, mountPath: /tmp}
  - {name: settings, mountPath: /etc/tidings, readOnly: true}
  {{- if include "tidings.secretSources" . }}
  {{- /* With a subPath, a changed Secret would never reach the files. */}}
  - {name: secrets, mountPath: /run/secrets/tidings, readOnly: true}
  {{- end }}
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* Every volume but `data`. */}}
{{- define "tidings.volumes" -}}
- name: tmp
  emptyDir: {}
- name: settings
  downwardAPI:
    items:
      - path: tidings.toml
        fieldRef: {fieldPath: "metadata.annotations['tidings/settings']"}
{{- with include "tidings.secretSources" . }}
- name: secrets
  projected:
    {{- /* This is 0440. The files belong to root and to fsGroup. */}}
    defaultMode: 288
    sources: {{- trim . | nindent 6 }}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end -}}
