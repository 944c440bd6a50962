//! Keys that are made for one run, and the flags that give them to the server.

use std::{fs, net::SocketAddr};

use anyhow::Result;
use rcgen::{Certificate, CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_RSA_SHA256};
use serde_json::json;
use tempfile::TempDir;

pub const TOKEN_PATH: &str = "/token";

/// Dropping it removes the files that the flags name.
pub struct Credentials {
    folder: TempDir,
    /// The service's certificate signs itself, so it is also the authority to trust.
    pub certificate: Certificate,
    pub tls_key: KeyPair,
}

impl Credentials {
    pub fn generate() -> Result<Self> {
        let tls_key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let certificate = CertificateParams::new(["127.0.0.1".into()])?.self_signed(&tls_key)?;
        Ok(Self { folder: TempDir::new()?, certificate, tls_key })
    }

    /// Points every service at this address, so that no run can call a real one.
    pub fn server_flags(&self, address: SocketAddr) -> Result<Vec<String>> {
        let origin = origin(address);
        let apns_key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?.serialize_pem();
        let account = json!({
            "type": "service_account",
            "project_id": "bench",
            "client_email": "bench@bench.invalid",
            "private_key": KeyPair::generate_for(&PKCS_RSA_SHA256)?.serialize_pem(),
            "token_uri": format!("{origin}{TOKEN_PATH}"),
        });
        let apns_file = self.write("apns.p8", &apns_key)?;
        Ok(vec![
            format!("--apns-apps=com.example.bench:BENCHTEAM1:BENCHKEY01:{apns_file}"),
            format!("--apns-url={origin}"),
            format!("--apns-sandbox-url={origin}"),
            format!("--fcm-credentials={}", self.write("fcm.json", &account.to_string())?),
            format!("--fcm-url={origin}"),
            format!("--push-endpoints={origin}"),
            format!("--push-ca={}", self.write("ca.pem", &self.certificate.pem())?),
        ])
    }

    fn write(&self, name: &str, text: &str) -> Result<String> {
        let path = self.folder.path().join(name);
        fs::write(&path, text)?;
        Ok(path.display().to_string())
    }
}

pub fn origin(address: SocketAddr) -> String {
    format!("https://{address}")
}
