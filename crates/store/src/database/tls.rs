//! TLS to a database. Each handshake reads the PEM files again, so they can change while a node runs.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        ResolvesClientCert, WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::CertifiedKey,
};

use super::DatabaseError::{self, Misconfigured};

#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// What the files' flags begin with, such as `--scylla`.
    pub flag: &'static str,
    /// Without it, the system's authorities are trusted.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl TlsFiles {
    pub fn client_config(&self) -> Result<ClientConfig, DatabaseError> {
        if self.cert.is_some() != self.key.is_some() {
            let flag = self.flag;
            return Err(Misconfigured(format!("give both {flag}-cert and {flag}-key, or neither")));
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
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.ca {
            Some(path) => self.certificates("ca", path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        WebPkiServerVerifier::builder_with_provider(roots.into(), default_provider().into())
            .build()
            .map_err(|_| Misconfigured(format!("no authority is trusted: give {}-ca", self.flag)))
    }

    fn identity(&self) -> Result<Option<Arc<CertifiedKey>>, DatabaseError> {
        let Some((cert, key)) = self.cert.as_ref().zip(self.key.as_ref()) else { return Ok(None) };
        let chain = self.certificates("cert", cert)?;
        // Drop the parser's error, which would quote the key file.
        let secret = PrivateKeyDer::from_pem_slice(&self.read("key", key)?)
            .map_err(|_| self.unusable("key", key, "it holds no unencrypted PEM key"))?;
        let identity = CertifiedKey::from_der(chain, secret, &default_provider());
        identity.map(|identity| Some(identity.into())).map_err(|cause| {
            self.unusable("key", key, format!("it does not fit {}-cert ({cause})", self.flag))
        })
    }

    fn certificates(
        &self,
        kind: &str,
        path: &Path,
    ) -> Result<Vec<CertificateDer<'static>>, DatabaseError> {
        match CertificateDer::pem_slice_iter(&self.read(kind, path)?).collect::<Result<Vec<_>, _>>()
        {
            Ok(found) if !found.is_empty() => Ok(found),
            _ => Err(self.unusable(kind, path, "it holds no PEM certificate")),
        }
    }

    /// Returns the file without the byte order mark that Windows editors add.
    fn read(&self, kind: &str, path: &Path) -> Result<Vec<u8>, DatabaseError> {
        let bytes = std::fs::read(path).map_err(|cause| self.unusable(kind, path, cause))?;
        Ok(bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes).to_vec())
    }

    fn unusable(&self, kind: &str, path: &Path, cause: impl fmt::Display) -> DatabaseError {
        Misconfigured(format!("cannot use {}-{kind} {}: {cause}", self.flag, path.display()))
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
    match read {
        Ok(new) => *current.lock() = new,
        Err(cause) => tracing::warn!("{cause}; what it held before stays in use"),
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
