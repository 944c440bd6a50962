{{/* How the server gets its settings. */}}

{{- define "tidings.settingKinds" -}}
# Each comes from a file, through the setting NAME_file, so that it can change without a restart.
keys: [api_key, jwt_secret, webhook_secret]
# These have no such setting, and are passed as variables.
passwords: [nats_password, nats_token, postgres_password, scylla_password, s3_secret_access_key]
# Their values are paths.
files: [tls_cert, tls_key, jwt_public_key, backend_ca, push_ca, fcm_credentials, nats_creds, nats_ca, nats_cert,
  nats_key, postgres_ca, postgres_cert, postgres_key, scylla_ca, scylla_cert, scylla_key]
# YAML reads their unquoted `on` and `off` as booleans.
switches: [search, push_preview]
reserved:
  listen: use service.port, or ipv6
  admin_listen: use backendService.port
  admin_tls_listen: use backendService.tls
  data: use single.volume
  search_cache: use cluster.searchVolume
  config: use settings
  node_name: each node has its pod's name
  roles: every node has all roles
  drain_time: use cluster.drain.seconds
  demo: it would give anybody a token
  api_key_file: use secrets.api_key
  jwt_secret_file: use secrets.jwt_secret
  webhook_secret_file: use secrets.webhook_secret
{{- end -}}

{{/* The settings file. JSON's strings, integers and lists are valid TOML. */}}
{{- define "tidings.toml" -}}
{{- $switches := (include "tidings.settingKinds" . | fromYaml).switches -}}
{{- range $name, $value := .Values.settings -}}
{{- if and (has $name $switches) (kindIs "bool" $value) }}{{ $value = ternary "on" "off" $value }}{{ end -}}
{{- if not (kindIs "invalid" $value) }}{{ printf "%s = %s\n" $name (toJson $value) }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* The seconds over which SIGTERM closes the connections that are left. */}}
{{- define "tidings.shutdownSeconds" }}5{{ end -}}

{{/* The chart's own settings are variables, since the image's variables would beat the file. */}}
{{- define "tidings.env" -}}
{{- $kinds := include "tidings.settingKinds" . | fromYaml -}}
{{- $any := .Values.ipv6 | ternary "[::]" "0.0.0.0" -}}
- name: TIDINGS_CONFIG
  value: /etc/tidings/tidings.toml
{{- /* The volume's root belongs to root. A folder in it is the server's own, and can be moved aside. */}}
- name: TIDINGS_DATA
  value: /var/lib/tidings/data
- name: TIDINGS_LISTEN
  value: "{{ $any }}:7400"
- name: TIDINGS_ADMIN_LISTEN
  value: "{{ $any }}:7401"
{{- if .Values.backendService.tls }}
- name: TIDINGS_ADMIN_TLS_LISTEN
  value: "{{ $any }}:7402"
{{- end }}
- name: TIDINGS_DRAIN_TIME
  value: {{ include "tidings.shutdownSeconds" . }}s
- name: TIDINGS_NODE_NAME
  valueFrom:
    fieldRef: {fieldPath: metadata.name}
{{- range $name, $source := .Values.secrets }}
{{- if $source }}
- name: {{ printf "TIDINGS_%s%s" (upper $name) (has $name $kinds.keys | ternary "_FILE" "") | quote }}
  {{- if has $name (concat $kinds.keys $kinds.files) }}
  value: {{ printf "/run/secrets/tidings/%s" $name | quote }}
  {{- else }}
  valueFrom:
    secretKeyRef: {{- toYaml $source | nindent 6 }}
  {{- end }}
{{- end }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The sources of the volume with the Secrets' files. Empty if there are none. */}}
{{- define "tidings.secretSources" -}}
{{- $kinds := include "tidings.settingKinds" . | fromYaml -}}
{{- $files := deepCopy .Values.secretFiles -}}
{{- range $name, $source := .Values.secrets -}}
{{- if has $name (concat $kinds.keys $kinds.files) }}{{ $_ := set $files $name $source }}{{ end -}}
{{- end -}}
{{- range $path, $source := $files }}
{{- if $source }}
- secret:
    name: {{ $source.name | quote }}
    items:
      - {key: {{ $source.key | quote }}, path: {{ $path | quote }}}
{{- end }}
{{- end }}
{{- end -}}
