//! TLS with a certificate that follows its files. Connections keep the one that they began with.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::RwLock;
use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
};
use tokio::{net::TcpStream, signal::unix::Signal};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::dates;

/// The files are read rather than watched, which sees through any swap of links or folders.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct TlsFiles {
    pub cert: PathBuf,
    pub key: PathBuf,
}

/// The text of both files, or why it cannot be had.
type Reading = Result<[String; 2], String>;

struct Loaded {
    acceptor: TlsAcceptor,
    /// The server's own, without the rest of the chain.
    certificate: CertificateDer<'static>,
}

impl TlsFiles {
    async fn read(&self) -> Reading {
        Ok([read("--tls-cert", &self.cert).await?, read("--tls-key", &self.key).await?])
    }

    /// The PEM parser's own errors are left out, because they quote the file.
    fn load(&self, reading: &Reading) -> Result<Loaded, String> {
        let [cert, key] = reading.as_ref()?;
        let bad_cert = |why: &str| format!("--tls-cert {}: {why}", self.cert.display());
        let bad_key = |why: &str| format!("--tls-key {}: {why}", self.key.display());
        let chain: Vec<_> = CertificateDer::pem_slice_iter(cert.as_bytes())
            .collect::<Result<_, _>>()
            .map_err(|_| bad_cert("it is cut short or damaged"))?;
        let certificate =
            chain.first().cloned().ok_or_else(|| bad_cert("it holds no PEM certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| bad_key("it holds no whole, unencrypted PEM key"))?;
        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| match cause {
                rustls::Error::InconsistentKeys(_) => {
                    bad_key("it is not the key of the first certificate in --tls-cert")
                }
                rustls::Error::InvalidCertificate(cause) => {
                    bad_cert(&format!("its first certificate cannot be used ({cause})"))
                }
                cause => bad_key(&cause.to_string()),
            })?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Loaded { acceptor: Arc::new(config).into(), certificate })
    }
}

/// Without the byte order mark and the indentation that editors and YAML leave.
async fn read(flag: &str, path: &Path) -> Result<String, String> {
    let bytes = tokio::fs::read(path).await;
    let bytes = bytes.map_err(|cause| format!("{flag} {}: {cause}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
    Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

#[derive(Clone)]
pub struct Tls {
    loaded: Arc<RwLock<Loaded>>,
    failures: Counter,
    reloads: Counter,
    unusable: Gauge,
}

impl Tls {
    /// Loads the files now, whenever they change, and at each of `hangups`.
    pub async fn start(files: TlsFiles, hangups: Signal) -> Result<Self, String> {
        let reading = files.read().await;
        let tls = Self {
            loaded: Arc::new(RwLock::new(files.load(&reading)?)),
            failures: Counter::default(),
            reloads: Counter::default(),
            unusable: Gauge::default(),
        };
        let fault = tls.warn_of_dates(None);
        tokio::spawn(tls.clone().follow(files, reading, fault, hangups));
        Ok(tls)
    }

    /// Why clients refuse the certificate that is being served, if its dates are a reason.
    pub fn validity_problem(&self) -> Option<String> {
        dates::fault(&self.loaded.read().certificate, UnixTime::now())
    }

    /// Logs the fault unless it is the `known` one, and returns it.
    fn warn_of_dates(&self, known: Option<String>) -> Option<String> {
        let fault = self.validity_problem();
        if let Some(fault) = fault.as_ref().filter(|_| fault != known) {
            tracing::warn!("{fault}, so clients refuse it");
        }
        fault
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        registry.register(
            "tls_handshake_failures",
            "Sockets that did not complete a TLS handshake",
            self.failures.clone(),
        );
        registry.register(
            "tls_reloads",
            "Times that the certificate was loaded again",
            self.reloads.clone(),
        );
        registry.register(
            "tls_files_unusable",
            "1 while the certificate's files cannot be loaded, and an older one is served",
            self.unusable.clone(),
        );
    }

    pub async fn accept(&self, stream: TcpStream) -> std::io::Result<TlsStream<TcpStream>> {
        let acceptor = self.loaded.read().acceptor.clone();
        acceptor.accept(stream).await
    }

    pub fn record_handshake_failure(&self, cause: &dyn std::fmt::Display) {
        self.failures.inc();
        tracing::debug!("a TLS handshake failed: {cause}");
    }

    async fn follow(
        self,
        files: TlsFiles,
        mut tried: Reading,
        mut fault: Option<String>,
        mut hangups: Signal,
    ) {
        let mut previous = tried.clone();
        loop {
            let is_asked = tokio::time::timeout(LOOK_EVERY, hangups.recv()).await == Ok(Some(()));
            let reading = files.read().await;
            // A change must hold still for one look, since half a chain can be a valid file.
            if is_asked || (reading == previous && reading != tried) {
                self.reload(
                    &files,
                    &reading,
                    if is_asked { "SIGHUP" } else { "its files changed" },
                );
                tried = reading.clone();
            }
            previous = reading;
            fault = self.warn_of_dates(fault);
        }
    }

    fn reload(&self, files: &TlsFiles, reading: &Reading, occasion: &str) {
        match files.load(reading) {
            Ok(loaded) => {
                *self.loaded.write() = loaded;
                self.unusable.set(0);
                self.reloads.inc();
                tracing::info!("reloaded the certificate ({occasion})");
            }
            Err(cause) => {
                self.unusable.set(1);
                tracing::warn!("keeping the old certificate: {cause}");
            }
        }
    }
}
