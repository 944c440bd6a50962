//! TLS to a database. Each handshake reads the PEM files again, so they can change while a node runs.

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        ResolvesClientCert, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    sign::CertifiedKey,
};
use tidings_reload::Inputs;

use super::DatabaseError::{self, Misconfigured};

#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The flags of `ca`, `cert` and `key`, for messages.
    pub flags: [&'static str; 3],
    /// Without it, the system's authorities are trusted.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl TlsFiles {
    pub fn client_config(&self) -> Result<ClientConfig, DatabaseError> {
        if self.cert.is_some() != self.key.is_some() {
            let [_, cert, key] = self.flags;
            return Err(Misconfigured(format!("give both {cert} and {key}, or neither")));
        }
        let current = Arc::new(Current {
            verifier: Mutex::new(self.verifier()?),
            identity: Mutex::new(self.identity()?),
            files: self.clone(),
        });
        Ok(ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .map_err(|cause| Misconfigured(format!("cannot use TLS: {cause}")))?
            .dangerous()
            .with_custom_certificate_verifier(current.clone())
            .with_client_cert_resolver(current))
    }

    fn verifier(&self) -> Result<Arc<WebPkiServerVerifier>, DatabaseError> {
        let (mut roots, flag) = (RootCertStore::empty(), self.flags[0]);
        roots.add_parsable_certificates(match &self.ca {
            Some(path) => {
                let pem = Inputs::default().authorities(flag, path).map_err(Misconfigured)?;
                CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect()
            }
            None => rustls_native_certs::load_native_certs().certs,
        });
        WebPkiServerVerifier::builder_with_provider(roots.into(), default_provider().into())
            .build()
            .map_err(|_| Misconfigured(format!("no authority is trusted: give {flag}")))
    }

    fn identity(&self) -> Result<Option<Arc<CertifiedKey>>, DatabaseError> {
        let Some((cert, key)) = self.cert.as_ref().zip(self.key.as_ref()) else { return Ok(None) };
        let [_, cert_flag, key_flag] = self.flags;
        let pair = Inputs::default().key_pair((cert_flag, cert), (key_flag, key));
        pair.map(|pair| Some(pair.into())).map_err(Misconfigured)
    }
}

/// What the files held when they were last usable.
#[derive(Debug)]
struct Current {
    files: TlsFiles,
    verifier: Mutex<Arc<WebPkiServerVerifier>>,
    identity: Mutex<Option<Arc<CertifiedKey>>>,
}

fn update<T: Clone>(current: &Mutex<T>, read: Result<T, DatabaseError>) -> T {
    // The server reports a file that it cannot use when the file changes, not at each handshake.
    if let Ok(new) = read {
        *current.lock() = new;
    }
    current.lock().clone()
}

impl ResolvesClientCert for Current {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        update(&self.identity, self.files.identity())
    }

    fn has_certs(&self) -> bool {
        self.files.cert.is_some()
    }
}

impl ServerCertVerifier for Current {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verifier = match self.files.ca {
            Some(_) => update(&self.verifier, self.files.verifier()),
            None => self.verifier.lock().clone(),
        };
        verifier.verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier.lock().verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier.lock().verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.verifier.lock().supported_verify_schemes()
    }
}
