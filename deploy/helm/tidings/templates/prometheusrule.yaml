{{- $alerts := .Values.monitoring.alerts -}}
{{- if $alerts.enabled -}}
{{- $groups := (.Files.Get "files/alerts.yml" | fromYaml).groups | required "files/alerts.yml is not a link to deploy/monitoring/alerts.yml: use a checkout with symbolic links, or `helm package`" -}}
{{- if eq .Values.mode "cluster" -}}
  {{- /* A pod that does not run is no target, so TidingsDown misses it while others run. */ -}}
  {{- $missing := dict "alert" "TidingsNodeMissing" "for" "10m" "labels" (dict "severity" "warning")
    "expr" (printf `count by (job) (up{job="tidings"}) < %d` (int .Values.cluster.replicas))
    "annotations" (dict "summary" "The cluster has fewer nodes than it should." "runbook" "docs/kubernetes.md#tidingsnodemissing") -}}
  {{- $groups = append $groups (dict "name" "tidings-kubernetes" "rules" (list $missing)) -}}
{{- end -}}
{{- $release := printf "%s/%s" .Release.Namespace .Release.Name -}}
{{- $matcher := printf "{release=%q" $release -}}
{{- $unknown := without $alerts.disabled "TidingsNodeMissing" -}}
{{- range $group := $groups -}}
  {{- $rules := list -}}
  {{- range $rule := $group.rules -}}
    {{- $unknown = without $unknown $rule.alert -}}
    {{- /* Each metric is narrowed to this release, so that staging sets off no alert of production. */ -}}
    {{- $expr := regexReplaceAll `\b(up|tidings_\w+)\b` $rule.expr (print "${1}" $matcher "}") -}}
    {{- $_ := set $rule "expr" (replace (print $matcher "}{") (print $matcher ", ") $expr) -}}
    {{- $_ = set $rule "labels" (merge (dict "release" $release "namespace" $.Release.Namespace) $alerts.alertLabels $rule.labels) -}}
    {{- with $alerts.repositoryUrl -}}
      {{- $_ = set $rule.annotations "runbook_url" (printf "%s/%s" (trimSuffix "/" .) $rule.annotations.runbook) -}}
    {{- end -}}
    {{- if not (has $rule.alert $alerts.disabled) }}{{ $rules = append $rules $rule }}{{ end -}}
  {{- end -}}
  {{- $_ := set $group "rules" $rules -}}
{{- end -}}
{{- with $unknown }}{{ fail (printf "monitoring.alerts.disabled names no alert: %s" (join ", " .)) }}{{ end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "tidings.metadata" (dict "root" . "labels" $alerts.labels) | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
