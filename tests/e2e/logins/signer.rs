//! A login provider's keys. Tokens are put together by hand, and not by the server's own library.

use std::sync::{Arc, LazyLock};

use aws_lc_rs::{
    encoding::AsDer,
    rand::SystemRandom,
    rsa::KeySize,
    signature::{
        ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RSA_PKCS1_SHA256,
        RsaKeyPair,
    },
};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};

pub enum Signer {
    Rsa(Arc<RsaKeyPair>),
    P256(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
}

impl Signer {
    /// Always the same key, since making one is slow.
    pub fn rsa() -> Self {
        static KEY: LazyLock<Arc<RsaKeyPair>> =
            LazyLock::new(|| RsaKeyPair::generate(KeySize::Rsa2048).unwrap().into());
        Self::Rsa(KEY.clone())
    }

    pub fn p256() -> Self {
        Self::P256(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    pub fn ed25519() -> Self {
        Self::Ed25519(Ed25519KeyPair::generate().unwrap())
    }

    /// With its certificate as PEM.
    pub fn certified() -> (Self, String) {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let certificate = rcgen::CertificateParams::default().self_signed(&pair).unwrap();
        let pkcs8 = pair.serialize_der();
        let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &pkcs8).unwrap();
        (Self::P256(key), certificate.pem())
    }

    fn algorithm(&self) -> &'static str {
        match self {
            Self::Rsa(_) => "RS256",
            Self::P256(_) => "ES256",
            Self::Ed25519(_) => "EdDSA",
        }
    }

    /// PKCS #1 for RSA, else the point.
    pub fn bare_key(&self) -> &[u8] {
        match self {
            Self::Rsa(key) => key.public_key().as_ref(),
            Self::P256(key) => key.public_key().as_ref(),
            Self::Ed25519(key) => key.public_key().as_ref(),
        }
    }

    /// Where PKCS #1 has it in a key of 2048 bits.
    pub fn modulus(&self) -> &[u8] {
        &self.bare_key()[9..265]
    }

    pub fn pem(&self) -> String {
        let der = match self {
            Self::Rsa(key) => key.public_key().as_der(),
            Self::P256(key) => key.public_key().as_der(),
            Self::Ed25519(key) => key.public_key().as_der(),
        };
        pem("PUBLIC KEY", der.unwrap().as_ref())
    }

    pub fn jwk(&self, kid: &str) -> Value {
        let point = self.bare_key();
        let jwk = match self {
            Self::Rsa(_) => json!({"kty": "RSA", "n": encode(self.modulus()), "e": "AQAB"}),
            Self::P256(_) => {
                json!({"kty": "EC", "crv": "P-256", "x": encode(&point[1..33]), "y": encode(&point[33..])})
            }
            Self::Ed25519(_) => json!({"kty": "OKP", "crv": "Ed25519", "x": encode(point)}),
        };
        with(jwk, json!({"kid": kid, "use": "sig", "alg": self.algorithm()}))
    }

    /// The header has this key's `alg` unless it gives another.
    pub fn sign(&self, header: Value, claims: impl ToString) -> String {
        let header = with(json!({"alg": self.algorithm()}), header);
        let text = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
        let (message, random) = (text.as_bytes(), SystemRandom::new());
        let signature = match self {
            Self::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &random, message, &mut signature).unwrap();
                encode(signature)
            }
            Self::P256(key) => encode(key.sign(&random, message).unwrap()),
            Self::Ed25519(key) => encode(key.sign(message)),
        };
        format!("{text}.{signature}")
    }

    /// A good token of Alice's.
    pub fn token(&self, kid: &str) -> String {
        self.sign(json!({"kid": kid}), super::alice())
    }

    /// The same with an issuer and an audience.
    pub fn issue(&self, kid: &str) -> String {
        self.sign(json!({"kid": kid}), super::issued())
    }
}

/// An odd number of 1024 bits.
pub fn weak_modulus() -> Vec<u8> {
    vec![0xc5; 128]
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

/// A change to `null` takes the field out.
pub fn with(mut object: Value, changes: Value) -> Value {
    let fields = object.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    object
}
