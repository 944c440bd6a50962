
authenticator: PasswordAuthenticator
# With these caches on, the built-in login would work for a few seconds after its removal.
credentials_validity: 0ms
client_encryption_options:
  enabled: true
  optional: false
  ssl_context_factory:
    class_name: org.apache.cassandra.security.PEMBasedSslContextFactory
  keystore: ../tls/server-with-key.pem
  truststore: ../tls/ca.pem
