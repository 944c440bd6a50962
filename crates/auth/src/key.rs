//! Public keys, each good for one algorithm, and the choice of those that a token is tried with.

use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ED25519, ParsedPublicKey, RsaParameters, RsaSubjectPublicKey,
};
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation, errors::ErrorKind};

use super::{MALFORMED, Rejection, claims::Claims};

/// Of the files' keys, and again of the JWKS's: what one forged token can cost.
pub const KEYS_TRIED: usize = 8;

pub struct PublicKey {
    pub(super) id: Option<String>,
    pub(super) algorithm: Algorithm,
    key: DecodingKey,
}

/// Each takes a SubjectPublicKeyInfo, or the bare key that one would hold.
impl PublicKey {
    /// `None` if it is no RSA key at all.
    pub(super) fn rsa(bytes: &[u8]) -> Option<Result<Self, String>> {
        let key = RsaSubjectPublicKey::from_der(bytes).ok()?;
        Some(match RsaParameters::public_modulus_len(key.as_ref()).ok()? {
            2048..=8192 => Ok(Self::new(Algorithm::RS256, DecodingKey::from_rsa_der(key.as_ref()))),
            bits => Err(format!("an RSA key must have 2048 to 8192 bits, not {bits}")),
        })
    }

    pub(super) fn p256(bytes: &[u8]) -> Option<Self> {
        ParsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, bytes).ok()?;
        Some(Self::new(Algorithm::ES256, DecodingKey::from_ec_der(bytes)))
    }

    pub(super) fn ed25519(bytes: &[u8]) -> Option<Self> {
        ParsedPublicKey::new(&ED25519, bytes).ok()?;
        Some(Self::new(Algorithm::EdDSA, DecodingKey::from_ed_der(bytes)))
    }

    fn new(algorithm: Algorithm, key: DecodingKey) -> Self {
        Self { id: None, algorithm, key }
    }
}

/// `None` if the token may be of a key that is not among these.
///
/// The header only narrows the choice. Keys and addresses in it (`jwk`, `jku`, `x5c`, `x5u`) are never used.
pub fn verify_with_any(
    token: &str,
    header: &Header,
    keys: &[PublicKey],
) -> Result<Option<Claims>, Rejection> {
    let is_named = header.kid.is_some() && keys.iter().any(|key| key.id == header.kid);
    let may_be_meant = |key: &&PublicKey| match is_named {
        true => key.id == header.kid,
        false => key.id.is_none() || header.kid.is_none(),
    };
    let candidates = keys.iter().filter(may_be_meant).filter(|key| key.algorithm == header.alg);
    if candidates.clone().count() > KEYS_TRIED {
        return Err(Rejection::Invalid("too many keys fit the token, so its `kid` must name one"));
    }
    for key in candidates {
        if let Some(claims) = verify(token, &key.key, key.algorithm)? {
            return Ok(Some(claims));
        }
    }
    match is_named {
        true => {
            Err(Rejection::Invalid("the token was not signed with the key that its `kid` names"))
        }
        false => Ok(None),
    }
}

/// `None` if the signature is not this key's.
pub fn verify(
    token: &str,
    key: &DecodingKey,
    algorithm: Algorithm,
) -> Result<Option<Claims>, Rejection> {
    // The caller reads the claims, against its own time.
    let mut validation = Validation::new(algorithm);
    validation.required_spec_claims.clear();
    (validation.validate_exp, validation.validate_nbf, validation.validate_aud) =
        (false, false, false);
    match jsonwebtoken::decode(token, key, &validation) {
        Ok(decoded) => Ok(Some(decoded.claims)),
        Err(cause) => match cause.kind() {
            ErrorKind::InvalidSignature => Ok(None),
            ErrorKind::Json(_) => Err(Rejection::Invalid(
                "the token's claims must be a JSON object, with the standard types for standard claims",
            )),
            _ => Err(MALFORMED),
        },
    }
}
