//! TLS with a certificate that is reloaded when its files change. Open connections are not affected.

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

use crate::validity;

/// The files are polled rather than watched, so that a swapped link or folder is noticed too.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct TlsFiles {
    pub cert: PathBuf,
    pub key: PathBuf,
}

/// The text of the certificate and of the key, or why one of them cannot be read.
type FileContents = Result<[String; 2], String>;

struct LoadedCertificate {
    acceptor: TlsAcceptor,
    /// The server's own certificate, without the rest of the chain.
    certificate: CertificateDer<'static>,
}

impl TlsFiles {
    async fn read(&self) -> FileContents {
        Ok([read("--tls-cert", &self.cert).await?, read("--tls-key", &self.key).await?])
    }

    /// The PEM parser's own errors are left out, because they quote the file.
    fn load(&self, contents: &FileContents) -> Result<LoadedCertificate, String> {
        let [cert, key] = contents.as_ref()?;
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
        Ok(LoadedCertificate { acceptor: Arc::new(config).into(), certificate })
    }
}

/// Drops the byte order mark and the indentation that editors and YAML leave.
async fn read(flag: &str, path: &Path) -> Result<String, String> {
    let bytes = tokio::fs::read(path).await;
    let bytes = bytes.map_err(|cause| format!("{flag} {}: {cause}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
    Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}

#[derive(Clone)]
pub struct Tls {
    loaded: Arc<RwLock<LoadedCertificate>>,
    failures: Counter,
    reloads: Counter,
    unusable: Gauge,
}

impl Tls {
    /// Loads the files now, whenever they change, and at each of `hangups`.
    pub async fn start(files: TlsFiles, hangups: Signal) -> Result<Self, String> {
        let contents = files.read().await;
        let tls = Self {
            loaded: Arc::new(RwLock::new(files.load(&contents)?)),
            failures: Counter::default(),
            reloads: Counter::default(),
            unusable: Gauge::default(),
        };
        let problem = tls.warn_if_invalid(None);
        tokio::spawn(tls.clone().keep_reloading(files, contents, problem, hangups));
        Ok(tls)
    }

    /// Describes the problem if the certificate being served has expired or is not valid yet.
    pub fn validity_problem(&self) -> Option<String> {
        validity::problem(&self.loaded.read().certificate, UnixTime::now())
    }

    /// Returns the validity problem, and logs it unless it is the `known` one.
    fn warn_if_invalid(&self, known: Option<String>) -> Option<String> {
        let problem = self.validity_problem();
        if let Some(problem) = problem.as_ref().filter(|_| problem != known) {
            tracing::warn!("{problem}, so clients refuse it");
        }
        problem
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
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

    async fn keep_reloading(
        self,
        files: TlsFiles,
        mut last_tried: FileContents,
        mut problem: Option<String>,
        mut hangups: Signal,
    ) {
        let mut previous = last_tried.clone();
        loop {
            let got_sighup =
                tokio::time::timeout(POLL_INTERVAL, hangups.recv()).await == Ok(Some(()));
            let contents = files.read().await;
            // A change is loaded once two polls agree, since a half-written chain can be valid PEM.
            if got_sighup || (contents == previous && contents != last_tried) {
                self.reload(
                    &files,
                    &contents,
                    if got_sighup { "SIGHUP" } else { "its files changed" },
                );
                last_tried = contents.clone();
            }
            previous = contents;
            problem = self.warn_if_invalid(problem);
        }
    }

    fn reload(&self, files: &TlsFiles, contents: &FileContents, reason: &str) {
        match files.load(contents) {
            Ok(loaded) => {
                *self.loaded.write() = loaded;
                self.unusable.set(0);
                self.reloads.inc();
                tracing::info!("reloaded the certificate ({reason})");
            }
            Err(cause) => {
                self.unusable.set(1);
                tracing::warn!("keeping the old certificate: {cause}");
            }
        }
    }
}
