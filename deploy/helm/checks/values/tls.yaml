# One node that faces the internet itself, with values that YAML or TOML could take for something else.
service:
  type: LoadBalancer
  port: 443
  loadBalancerClass: example.com/balancer
  loadBalancerSourceRanges: [192.0.2.0/24]
backendService: {tls: true, port: 8443}
secrets:
  tls_cert: {name: chat-tls, key: tls.crt}
  tls_key: {name: chat-tls, key: tls.key}
  webhook_secret: {name: tidings-keys, key: "007"}
settings:
  webhook_url: http://127.0.0.1:1/hooks?a=1&b=2
  webhook_backlog: 20000000
  jwt_audience: ["007", "true", "a \"b\" \\ #c: <é> $(HOME) {{ .Values }}"]
  push_preview: false
  open_user_directory: true
  log_format: null
