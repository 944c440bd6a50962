//! Public keys from a PEM file.

use rustls::{pki_types::CertificateDer, server::ParsedCertificate};

use super::PublicKey;

impl PublicKey {
    /// Every block must be usable: a key that is silently left out would lock its users out.
    pub fn all_in_pem(file: &[u8]) -> Result<Vec<Self>, String> {
        // The parser takes an empty line for the end of headers.
        let text = String::from_utf8_lossy(file);
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let blocks = ::pem::parse_many(lines.join("\n")).unwrap_or_default();
        match text.matches("-----BEGIN ").count() {
            0 => Err("it has no line `-----BEGIN PUBLIC KEY-----`; is it PEM, in UTF-8?".into()),
            begun if begun != blocks.len() => Err("a PEM block is damaged or cut short".into()),
            _ => blocks.iter().map(|block| from_block(block.tag(), block.contents())).collect(),
        }
    }
}

fn from_block(label: &str, der: &[u8]) -> Result<PublicKey, String> {
    match label {
        "PUBLIC KEY" | "RSA PUBLIC KEY" => from_der(der),
        "CERTIFICATE" => match ParsedCertificate::try_from(&CertificateDer::from(der)) {
            Ok(certificate) => from_der(&certificate.subject_public_key_info()),
            Err(_) => Err(
                "the certificate cannot be read; take its key out with `openssl x509 -pubkey -noout`"
                    .into(),
            ),
        },
        _ if label.ends_with("PRIVATE KEY") || label == "EC PARAMETERS" => {
            Err("it holds a private key; make the public one with `openssl pkey -pubout`".into())
        }
        _ => Err("a PEM block is neither a public key nor a certificate".into()),
    }
}

fn from_der(der: &[u8]) -> Result<PublicKey, String> {
    PublicKey::rsa(der).unwrap_or_else(|| {
        let key = PublicKey::p256(der).or_else(|| PublicKey::ed25519(der));
        key.ok_or_else(|| "a key must be RSA, P-256 or Ed25519".into())
    })
}
