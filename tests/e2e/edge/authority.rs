//! A certificate authority that lasts for one test.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs};
use tempfile::TempDir;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

/// A server's certificate for 127.0.0.1.
pub struct Pair {
    pub chain: String,
    pub key: String,
    pub der: Vec<u8>,
}

impl Pair {
    /// As `cert.pem` and `key.pem`.
    pub fn write(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("cert.pem"), &self.chain).unwrap();
        fs::write(folder.join("key.pem"), &self.key).unwrap();
    }
}

impl Authority {
    /// Its own certificate is in `ca.pem`.
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, rand::random::<u64>().to_string());
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, folder: TempDir::new().unwrap() };
        fs::write(authority.path("ca.pem"), authority.pem()).unwrap();
        authority
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    /// In a folder that goes when the authority does.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn issue(&self) -> Pair {
        self.issue_for(2000..4000)
    }

    /// Valid from the first day of one year to that of another.
    pub fn issue_for(&self, years: Range<i32>) -> Pair {
        self.issue_with(|params| {
            params.not_before = rcgen::date_time_ymd(years.start, 1, 1);
            params.not_after = rcgen::date_time_ymd(years.end, 1, 1);
        })
    }

    pub fn issue_expiring_in(&self, time: Duration) -> Pair {
        self.issue_with(|params| params.not_after = (SystemTime::now() + time).into())
    }

    fn issue_with(&self, set_dates: impl FnOnce(&mut CertificateParams)) -> Pair {
        let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        set_dates(&mut params);
        let key = KeyPair::generate().unwrap();
        let cert = params.signed_by(&key, &self.issuer).unwrap();
        Pair { chain: cert.pem() + &self.pem(), key: key.serialize_pem(), der: cert.der().to_vec() }
    }

    /// New each time, so that no session is resumed.
    pub fn client(&self) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.issuer.der().clone()).unwrap();
        let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap();
        config.with_root_certificates(roots).with_no_client_auth()
    }
}
