{{- if and .Values.hook.enabled (not .Values.maintenance) -}}
{{- $isCluster := eq .Values.mode "cluster" -}}
{{- /* A failed Job stays, for its log. It may use nothing that the chart creates, since it runs first. */ -}}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
{{- $labels := include "tidings.releaseLabels" . | fromYaml | merge (dict "app.kubernetes.io/component" "hook") -}}
apiVersion: batch/v1
kind: Job
metadata: {{- include "tidings.metadata" (dict "root" . "suffix" "-hook" "annotations" $hook) | nindent 2 }}
spec:
  {{- /* An interrupted migration continues where it stopped. */}}
  backoffLimit: {{ $isCluster | ternary 3 0 }}
  activeDeadlineSeconds: {{ int .Values.hook.deadlineSeconds }}
  {{- /* Exit code 2 means bad settings, which another attempt would not mend. */}}
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
        {{- /* The schema of Kubernetes 1.27 requires this. */}}
        onPodConditions: []
  template:
    metadata:
      labels: {{- merge $labels .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (include "tidings.settingsAnnotation" . | fromYaml) .Values.hook.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "tidings.pod" . | nindent 6 }}
      {{- if not .Values.serviceAccount.create }}
      serviceAccountName: {{ include "tidings.serviceAccount" . | quote }}
      {{- end }}
      {{- with .Values.affinity.nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
      restartPolicy: Never
      {{ $isCluster | ternary "initContainers" "containers" }}:
        - name: check
          args: [config, check]
          {{- include "tidings.container" . | nindent 10 }}
      {{- if $isCluster }}
      containers:
        - name: migrate
          args: [migrate]
          {{- include "tidings.container" . | nindent 10 }}
      {{- end }}
      volumes:
        - name: data
          emptyDir: {}
        {{- include "tidings.volumes" . | nindent 8 }}
{{- end }}
