{{- /*
Refuses the mistakes that values.schema.json cannot explain. Its errors also quote the value, which
here may be a secret.
*/ -}}
{{- $kinds := include "tidings.settingKinds" . | fromYaml -}}
{{- $errors := list -}}
{{- $given := dict -}}

{{- range $section := list "settings" "secrets" -}}
  {{- range $name, $value := get $.Values $section -}}
    {{- if not (kindIs "invalid" $value) -}}
      {{- if hasKey $given $name -}}
        {{- $errors = append $errors (printf "%s is in both settings and secrets: remove one" $name) -}}
      {{- end -}}
      {{- $_ := set $given $name $value -}}
      {{- with get $kinds.reserved $name -}}
        {{- $errors = append $errors (printf "%s.%s cannot be set: %s" $section $name .) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- range $name, $value := .Values.settings -}}
  {{- $login := eq $name "nats" | ternary "@" `://[^/@",]*:[^"]*@|password *=` -}}
  {{- $text := toRawJson $value -}}
  {{- if and $value (has $name (concat $kinds.keys $kinds.passwords)) -}}
    {{- $errors = append $errors (printf "settings.%s is a secret: put it in a Secret, and name that in secrets.%s" $name $name) -}}
  {{- else if or (regexMatch $login $text) (contains "PRIVATE KEY" $text) -}}
    {{- $errors = append $errors (printf "settings.%s holds a password or a key: put it in a Secret, and name that in secrets.%s" $name $name) -}}
  {{- end -}}
{{- end -}}
{{- range $name, $_ := .Values.secretFiles -}}
  {{- if get $.Values.secrets $name -}}
    {{- $errors = append $errors (printf "secretFiles.%s has the name of secrets.%s: rename the file" $name $name) -}}
  {{- end -}}
{{- end -}}
{{- range .Values.extraEnv -}}
  {{- if hasPrefix "TIDINGS_" .name -}}
    {{- $errors = append $errors (printf "extraEnv has %s: give it in settings or secrets" .name) -}}
  {{- end -}}
{{- end -}}

{{- if not (and .Values.image.repository (or .Values.image.tag .Values.image.digest)) -}}
  {{- $errors = append $errors "set image.repository and image.tag: no image is published, so build deploy/Dockerfile and push it to your registry" -}}
{{- end -}}
{{- /* A pod's revision label is this name and 11 more characters, and may have 63. */ -}}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$" (include "tidings.name" .)) -}}
  {{- $errors = append $errors (printf "the name %q must begin with a letter, and have at most 52 letters, digits and dashes: set fullnameOverride" (include "tidings.name" .)) -}}
{{- end -}}

{{- /* Kubernetes would refuse it too, but only after the Services had left the running pods. */ -}}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (include "tidings.name" .) -}}
  {{- if ne (get .spec.selector.matchLabels "app.kubernetes.io/component") (printf "%s-node" $.Values.mode) -}}
    {{- $errors = append $errors "a release cannot change its mode: install a second release, and restore a backup into it" -}}
  {{- end -}}
{{- end -}}
{{- if eq .Values.mode "cluster" -}}
  {{- if not $given.nats -}}
    {{- $errors = append $errors "a cluster needs settings.nats: the chart does not install NATS" -}}
  {{- end -}}
  {{- if eq (empty $given.postgres) (empty $given.scylla) -}}
    {{- $errors = append $errors "a cluster needs one database: give either settings.postgres or settings.scylla" -}}
  {{- end -}}
  {{- if not $given.api_key -}}
    {{- $errors = append $errors "a cluster needs secrets.api_key: its nodes generate no keys" -}}
  {{- end -}}
  {{- if not (or $given.jwt_secret $given.jwt_public_key $given.jwks_url) -}}
    {{- $errors = append $errors "a cluster needs secrets.jwt_secret, secrets.jwt_public_key or settings.jwks_url, to check users' tokens" -}}
  {{- end -}}
  {{- if eq (empty $given.s3_url) (not .Values.cluster.withoutFiles) -}}
    {{- $errors = append $errors "a cluster keeps attachments in S3: give either settings.s3_url or cluster.withoutFiles: true" -}}
  {{- end -}}
{{- else if or $given.nats $given.postgres $given.scylla -}}
  {{- $errors = append $errors "nats, postgres and scylla are for a cluster: set mode: cluster" -}}
{{- end -}}

{{- if ne (empty $given.tls_cert) (empty $given.tls_key) -}}
  {{- $errors = append $errors "give both secrets.tls_cert and secrets.tls_key, or neither" -}}
{{- end -}}
{{- if and .Values.backendService.tls (not $given.tls_cert) -}}
  {{- $errors = append $errors "backendService.tls needs secrets.tls_cert and secrets.tls_key" -}}
{{- end -}}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) -}}
  {{- $errors = append $errors "an Ingress needs ingress.host" -}}
{{- end -}}
{{- if and .Values.httpRoute.enabled (not (and .Values.httpRoute.parentRefs .Values.httpRoute.hostnames)) -}}
  {{- $errors = append $errors "an HTTPRoute needs httpRoute.parentRefs and httpRoute.hostnames" -}}
{{- end -}}
{{- if and (or .Values.ingress.enabled .Values.httpRoute.enabled) (not (or $given.trusted_proxies $given.exempt_addresses)) -}}
  {{- $errors = append $errors "set settings.trusted_proxies to the addresses of your ingress or gateway: otherwise all users share the limits of one address" -}}
{{- end -}}
{{- if regexMatch `/0\b` (toJson $given.trusted_proxies) -}}
  {{- $errors = append $errors "settings.trusted_proxies has a /0, which lets every client choose its own address: list only your proxies" -}}
{{- end -}}

{{- with .Values.monitoring -}}
  {{- if and .podMonitor.enabled $.Values.networkPolicy.enabled (not $.Values.networkPolicy.monitoringFrom) -}}
    {{- $errors = append $errors "set networkPolicy.monitoringFrom to where Prometheus runs: otherwise the NetworkPolicy keeps it out" -}}
  {{- end -}}
  {{- if and .alerts.enabled (not .podMonitor.enabled) -}}
    {{- $errors = append $errors "monitoring.alerts needs monitoring.podMonitor, whose labels the rules select" -}}
  {{- end -}}
{{- end -}}

{{- with $errors -}}
  {{- fail (printf "\n- %s" (join "\n- " .)) -}}
{{- end -}}
