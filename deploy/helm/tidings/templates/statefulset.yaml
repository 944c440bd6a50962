{{- $isCluster := eq .Values.mode "cluster" -}}
{{- $drain := .Values.cluster.drain -}}
{{- $search := .Values.cluster.searchVolume -}}
{{- $spread := .Values.topologySpreadConstraints -}}
{{- if and $isCluster (not $spread) -}}
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" -}}
    {{- $spread = append $spread (dict "topologyKey" . "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway") -}}
  {{- end -}}
{{- end -}}
{{- /* Unlike a Deployment, a StatefulSet never starts a pod while its predecessor may still write. */ -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "tidings.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ $isCluster | ternary (int .Values.cluster.replicas) 1 }}
  serviceName: {{ printf "%s-nodes" (include "tidings.name" .) | quote }}
  {{- /* Updates still go one pod at a time, but a pod that is not ready does not keep the others from starting. */}}
  podManagementPolicy: Parallel
  {{- if $isCluster }}
  {{- /* This gives a new node time to take its lanes back. */}}
  minReadySeconds: 10
  {{- end }}
  selector:
    matchLabels: {{- include "tidings.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "tidings.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (include "tidings.settingsAnnotation" . | fromYaml) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "tidings.pod" . | nindent 6 }}
      serviceAccountName: {{ include "tidings.serviceAccount" . | quote }}
      {{- /* `tidings drain` may wait 30 s beyond its time. Another 25 s are for closing the store. */}}
      {{- $preStop := $isCluster | ternary (add $drain.delaySeconds $drain.seconds 30) 0 }}
      terminationGracePeriodSeconds: {{ add $preStop (include "tidings.shutdownSeconds" .) 25 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $spread }}
      topologySpreadConstraints:
        {{- range . }}
        {{- $selector := dict "matchLabels" (include "tidings.selector" $ | fromYaml) }}
        - {{ set (deepCopy .) "labelSelector" (.labelSelector | default $selector) | toYaml | indent 10 | trim }}
        {{- end }}
      {{- end }}
      containers:
        - name: tidings
          {{- include "tidings.container" . | nindent 10 }}
          {{- if .Values.maintenance }}
          {{- /* Without the named ports, no Service sends anything to this pod. */}}
          command: [sleep, infinity]
          {{- else }}
          args: [serve]
          ports:
            - {name: clients, containerPort: 7400}
            - {name: admin, containerPort: 7401}
            {{- if .Values.backendService.tls }}
            - {name: admin-tls, containerPort: 7402}
            {{- end }}
          {{- /* The admin listener never has TLS or limits per address. It opens after recovery and migration. */}}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div (add1 .Values.startupSeconds) 2 }}
          {{- /* A restart does not mend NATS, the database or a full disk, so this does not ask /readyz. */}}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- /* An election in NATS fails /readyz on every node for up to 10 s, which must not empty the Services. */}}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 5
          {{- /* A single node's clients have nowhere to go, so a slow drain would only lengthen the outage. */}}
          {{- if $isCluster }}
          lifecycle:
            preStop:
              exec:
                command: [sh, -c, "sleep {{ int $drain.delaySeconds }} && exec tidings drain --force --over {{ int $drain.seconds }}s"]
          {{- end }}
          {{- end }}
      volumes:
        {{- if not $isCluster }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ include "tidings.claim" . | quote }}
        {{- else if not $search.persistent }}
        - name: data
          emptyDir:
            sizeLimit: {{ $search.size | quote }}
        {{- end }}
        {{- include "tidings.volumes" . | nindent 8 }}
  {{- if and $isCluster $search.persistent }}
  {{- /* Nothing would erase deleted messages' words from the index of a node that is gone. */}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $search.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ $search.size | quote }}
  {{- end }}
