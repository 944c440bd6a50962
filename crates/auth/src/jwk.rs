//! Reads the public keys of a JWKS.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{
    DecodingKey,
    jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse},
};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::key::PublicKey;

const P256_COORDINATE_BYTES: usize = 32;

/// Unlike jsonwebtoken's `JwkSet`, it leaves the entries unparsed, so that one bad entry does not
/// spoil the others.
#[derive(Deserialize)]
struct RawSet<'a> {
    #[serde(borrow)]
    keys: Vec<&'a RawValue>,
}

/// Returns each entry's key, or why the entry cannot be used. Returns `None` if this is no JWKS.
pub fn entries(text: &[u8]) -> Option<Vec<Result<PublicKey, String>>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let set: RawSet = serde_json::from_slice(text).ok()?;
    Some(set.keys.into_iter().map(entry).collect())
}

fn entry(json: &RawValue) -> Result<PublicKey, String> {
    const NOT_A_JWK: &str = "it is not a JWK";
    let mut fields: Map<_, _> = serde_json::from_str(json.get()).map_err(|_| NOT_A_JWK)?;
    if fields.get("d").is_some_and(|private| !private.is_null()) {
        return Err("it gives its private key away".into());
    }
    // Certificates are never used, so a malformed one must not cost the key.
    fields.retain(|name, _| !name.starts_with("x5"));
    let mut jwk = Jwk::deserialize(Value::Object(fields)).map_err(|_| NOT_A_JWK)?;
    if jwk.common.public_key_use.as_ref().is_some_and(|usage| *usage != PublicKeyUse::Signature)
        || jwk
            .common
            .key_operations
            .as_ref()
            .is_some_and(|ops| !ops.contains(&KeyOperations::Verify))
    {
        return Err("it is not for signatures".into());
    }
    match &mut jwk.algorithm {
        AlgorithmParameters::RSA(key) => normalize([&mut key.n, &mut key.e], 0),
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => {
            normalize([&mut key.x, &mut key.y], P256_COORDINATE_BYTES);
        }
        AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
            key.x = key.x.trim_end_matches('=').into();
        }
        _ => return Err("it is not RSA, P-256 or Ed25519, or lacks a number".into()),
    }
    let key = DecodingKey::from_jwk(&jwk).ok().and_then(PublicKey::checked);
    let key = key.ok_or("its numbers are not a valid key")??;
    if jwk.common.key_algorithm.is_some_and(|alg| alg != key.algorithm.into()) {
        return Err(format!("its `alg` is not {:?}", key.algorithm));
    }
    Ok(PublicKey { id: jwk.common.key_id, ..key })
}

/// Rewrites numbers without base64 padding, and with leading zeros only up to `min_bytes`. Some
/// publishers add or drop either, and jsonwebtoken takes only the standard form.
fn normalize(numbers: [&mut String; 2], min_bytes: usize) {
    for number in numbers {
        let Ok(bytes) = URL_SAFE_NO_PAD.decode(number.trim_end_matches('=')) else { continue };
        let digits: Vec<_> = bytes.into_iter().skip_while(|byte| *byte == 0).collect();
        let zeros = vec![0; min_bytes.saturating_sub(digits.len())];
        *number = URL_SAFE_NO_PAD.encode([zeros, digits].concat());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_short_coordinate_base64_padding_and_a_malformed_certificate_are_tolerated() {
        let x = "ZWZnaGlqa2xtbm9wcXJzdHV2d3h5ent8fX5_gIGCgw";
        let y = "MSedrkfUx8FIRHzsLl4tVCm5oa4GXIWDH2s1mkJsjPc=";
        let set =
            json!({"keys": [{"kty": "EC", "crv": "P-256", "x": x, "y": y, "x5c": "no list"}]});
        let keys = entries(set.to_string().as_bytes()).unwrap();
        assert_eq!(keys[0].as_ref().map(|key| key.algorithm), Ok(jsonwebtoken::Algorithm::ES256));
    }
}
