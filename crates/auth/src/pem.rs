//! Reads the public keys of a PEM file.
//!
//! jsonwebtoken gets each block's DER, because its PEM constructors read only the first block,
//! accept private RSA keys, ignore the curve, and may take a certificate's key type from its issuer.

use jsonwebtoken::DecodingKey;
use rustls::{pki_types::CertificateDer, server::ParsedCertificate};

use crate::key::PublicKey;

impl PublicKey {
    /// Every block must be usable: a key that is silently left out would lock its users out.
    pub fn all_in_pem(file: &[u8]) -> Result<Vec<Self>, String> {
        let text = tidings_reload::text(file)?;
        let blocks = ::pem::parse_many(&text).unwrap_or_default();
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

/// Takes a SubjectPublicKeyInfo, or an RSA key in PKCS #1.
fn from_der(der: &[u8]) -> Result<PublicKey, String> {
    let types = [DecodingKey::from_rsa_der, DecodingKey::from_ec_der, DecodingKey::from_ed_der];
    let key = types.into_iter().find_map(|decoding_key| PublicKey::checked(decoding_key(der)));
    key.ok_or("a key must be RSA, P-256 or Ed25519")?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_of_another_curve_is_refused_though_its_point_is_on_p256_too() {
        let read = |base64| {
            let file = format!("-----BEGIN PUBLIC KEY-----\n{base64}\n-----END PUBLIC KEY-----\n");
            PublicKey::all_in_pem(file.as_bytes()).map(|keys| keys.len())
        };
        let p256 =
            "MDkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDIgACAGVmZ2hpamtsbW5vcHFyc3R1dnd4eXp7fH1+f4CBgoU=";
        let secp256k1 =
            "MDYwEAYHKoZIzj0CAQYFK4EEAAoDIgACAGVmZ2hpamtsbW5vcHFyc3R1dnd4eXp7fH1+f4CBgoU=";
        assert_eq!(read(p256), Ok(1));
        assert_eq!(read(secp256k1), Err("a key must be RSA, P-256 or Ed25519".into()));
    }
}
