//! Chooses the keys that may have signed a token, and verifies its signature.

use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation, errors::ErrorKind};

use super::{
    claims::Claims,
    key::PublicKey,
    login::{MALFORMED, Rejection},
};

/// The most keys of the files, and again of the JWKS, that one token is tried with. It bounds the
/// work that a forged token causes.
pub const KEYS_TRIED: usize = 8;

/// Returns `None` if a key that is not among `keys` may have signed the token.
///
/// The header only narrows the choice of keys. Keys and URLs in it (`jwk`, `jku`, `x5c`, `x5u`) are
/// never used.
pub fn verify_with_any(
    token: &str,
    header: &Header,
    keys: &[PublicKey],
) -> Result<Option<Claims>, Rejection> {
    let is_known_kid = header.kid.is_some() && keys.iter().any(|key| key.id == header.kid);
    let matches_kid = |key: &&PublicKey| match is_known_kid {
        true => key.id == header.kid,
        false => key.id.is_none() || header.kid.is_none(),
    };
    let candidates = keys.iter().filter(matches_kid).filter(|key| key.algorithm == header.alg);
    if candidates.clone().count() > KEYS_TRIED {
        return Err(Rejection::Invalid("too many keys fit the token, so its `kid` must name one"));
    }
    for key in candidates {
        if let Some(claims) = verify(token, &key.decoding, key.algorithm)? {
            return Ok(Some(claims));
        }
    }
    match is_known_kid {
        true => {
            Err(Rejection::Invalid("the token was not signed with the key that its `kid` names"))
        }
        false => Ok(None),
    }
}

/// Returns `None` if another key made the signature.
pub fn verify(
    token: &str,
    key: &DecodingKey,
    algorithm: Algorithm,
) -> Result<Option<Claims>, Rejection> {
    // The caller checks the claims, against its own clock.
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
