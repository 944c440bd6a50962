//! TLS with a certificate that may be replaced at any time. Open connections are not affected.

use std::{path::Path, sync::Arc};

use prometheus_client::{metrics::counter::Counter, registry::Registry};
use rustls::{ServerConfig, crypto::aws_lc_rs, sign::SingleCertAndKey};
use tidings_reload::{Inputs, Live};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, server::TlsStream};

/// The listener's chain and its private key.
pub struct Certificate(TlsAcceptor);

impl Certificate {
    pub fn load(inputs: &mut Inputs, cert: &Path, key: &Path) -> Result<Self, String> {
        let pair = inputs.key_pair(("--tls-cert", cert), ("--tls-key", key))?;
        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .map_err(|cause| cause.to_string())?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(pair)));
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self(Arc::new(config).into()))
    }
}

#[derive(Clone)]
pub struct Tls {
    certificate: Live<Certificate>,
    failures: Counter,
}

impl Tls {
    pub fn new(certificate: Live<Certificate>) -> Self {
        Self { certificate, failures: Counter::default() }
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register(
            "tls_handshake_failures",
            "Sockets that did not complete a TLS handshake",
            self.failures.clone(),
        );
    }

    pub async fn accept(&self, stream: TcpStream) -> std::io::Result<TlsStream<TcpStream>> {
        self.certificate.get().0.accept(stream).await
    }

    pub fn record_handshake_failure(&self, cause: &dyn std::fmt::Display) {
        self.failures.inc();
        tracing::debug!("a TLS handshake failed: {cause}");
    }
}
