# The values that the other sets leave at their defaults.
fullnameOverride: chat
image:
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullSecrets: ["123"]
ipv6: true
single:
  volume: {existingClaim: "456", accessMode: ReadWriteOncePod}
cluster:
  searchVolume: {persistent: false}
hook:
  podAnnotations: {sidecar.istio.io/inject: "false"}
httpRoute:
  enabled: true
  parentRefs: [{name: public, namespace: gateways}]
  hostnames: [chat.example.com]
settings:
  trusted_proxies: 10.0.0.0/8
networkPolicy: {backendFrom: []}
podDisruptionBudget: {maxUnavailable: 0}
serviceAccount: {create: false, name: "true"}
podLabels: {team: "007", app.kubernetes.io/component: other}
podAnnotations: {example.com/on: "true"}
priorityClassName: high
nodeSelector: {pool: "1"}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}]
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
extraEnv: [{name: AWS_REGION, value: eu-central-1}]
extraVolumes: [{name: more, emptyDir: {}}]
extraVolumeMounts: [{name: more, mountPath: /more}]
