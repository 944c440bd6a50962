
authenticator: PasswordAuthenticator
# Otherwise the built-in login outlives its removal by a few seconds.
credentials_validity: 0ms
client_encryption_options:
  enabled: true
  optional: false
  ssl_context_factory:
    class_name: org.apache.cassandra.security.PEMBasedSslContextFactory
  keystore: ../tls/server-with-key.pem
  truststore: ../tls/ca.pem
