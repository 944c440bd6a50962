//! A public key that is fit to use, pinned to one algorithm.

use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ED25519, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256, RsaParameters,
    RsaPublicKeyComponents, RsaSubjectPublicKey, VerificationAlgorithm,
};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind};

pub struct PublicKey {
    pub(crate) id: Option<String>,
    pub(crate) algorithm: Algorithm,
    pub(crate) decoding: DecodingKey,
}

impl PublicKey {
    /// jsonwebtoken first looks at a key's numbers when it verifies a token. They are checked here,
    /// so that the operator hears of a bad key when it is loaded.
    ///
    /// Returns `None` unless this is a valid RSA, P-256 or Ed25519 key, and an error for an RSA key
    /// of the wrong size.
    pub(crate) fn checked(decoding: DecodingKey) -> Option<Result<Self, String>> {
        let parse = |curve: &'static dyn VerificationAlgorithm| {
            ParsedPublicKey::new(curve, decoding.try_get_as_bytes().ok()?).ok()
        };
        let algorithm = match decoding.family() {
            AlgorithmFamily::Rsa => match rsa_bits(&decoding)? {
                2048..=8192 => Ok(Algorithm::RS256),
                bits => Err(format!("an RSA key must have 2048 to 8192 bits, not {bits}")),
            },
            AlgorithmFamily::Ec => parse(&ECDSA_P256_SHA256_FIXED).map(|_| Ok(Algorithm::ES256))?,
            AlgorithmFamily::Ed => parse(&ED25519).map(|_| Ok(Algorithm::EdDSA))?,
            AlgorithmFamily::Hmac => return None,
        };
        Some(algorithm.map(|algorithm| Self { id: None, algorithm, decoding }))
    }
}

/// The size of the modulus, or `None` if the key is not valid.
fn rsa_bits(key: &DecodingKey) -> Option<u32> {
    let key = match key.kind() {
        DecodingKeyKind::SecretOrDer(der) => RsaSubjectPublicKey::from_der(der),
        DecodingKeyKind::RsaModulusExponent { n, e } => {
            let key =
                RsaPublicKeyComponents { n, e }.to_parsed_public_key(&RSA_PKCS1_2048_8192_SHA256);
            RsaSubjectPublicKey::from_der(key.ok()?.as_ref())
        }
    };
    RsaParameters::public_modulus_len(key.ok()?.as_ref()).ok()
}
