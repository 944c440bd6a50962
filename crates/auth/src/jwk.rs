//! Public keys from the text of a JWKS.

use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::Algorithm;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::PublicKey;

const P256_COORDINATE_BYTES: usize = 32;

#[derive(Deserialize)]
struct Set<'a> {
    #[serde(borrow)]
    keys: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    crv: Option<String>,
    r#use: Option<String>,
    key_ops: Option<Vec<String>>,
    n: Option<String>,
    e: Option<String>,
    x: Option<String>,
    y: Option<String>,
    d: Option<String>,
}

/// For each entry its key, or why it is of no use. `None` if the text is no JWKS.
pub fn entries(text: &[u8]) -> Option<Vec<Result<PublicKey, String>>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let set: Set = serde_json::from_slice(text).ok()?;
    Some(set.keys.into_iter().map(entry).collect())
}

fn entry(json: &RawValue) -> Result<PublicKey, String> {
    let jwk: Jwk = serde_json::from_str(json.get()).map_err(|_| "it is not a JWK")?;
    if jwk.r#use.as_ref().is_some_and(|purpose| purpose != "sig")
        || jwk.key_ops.as_ref().is_some_and(|ops| !ops.iter().any(|op| op == "verify"))
    {
        return Err("it is not for signatures".into());
    }
    if jwk.d.is_some() {
        return Err("it gives its private key away".into());
    }
    let key = match (&*jwk.kty, jwk.crv.as_deref()) {
        ("RSA", _) => rsa(&jwk).transpose()?,
        ("EC", Some("P-256")) => p256(&jwk),
        ("OKP", Some("Ed25519")) => bytes(&jwk.x).and_then(|x| PublicKey::ed25519(&x)),
        _ => return Err("it is not RSA, P-256 or Ed25519".into()),
    };
    let mut key = key.ok_or("its numbers are not a valid key")?;
    if jwk.alg.is_some_and(|alg| alg.parse::<Algorithm>().ok() != Some(key.algorithm)) {
        return Err(format!("its `alg` is not {:?}", key.algorithm));
    }
    key.id = jwk.kid;
    Ok(key)
}

fn rsa(jwk: &Jwk) -> Option<Result<PublicKey, String>> {
    let numbers = RsaPublicKeyComponents { n: number(&jwk.n)?, e: number(&jwk.e)? };
    PublicKey::rsa(numbers.to_parsed_public_key(&RSA_PKCS1_2048_8192_SHA256).ok()?.as_ref())
}

fn p256(jwk: &Jwk) -> Option<PublicKey> {
    // 4 marks a point that has both coordinates.
    let mut point = vec![4];
    for coordinate in [number(&jwk.x)?, number(&jwk.y)?] {
        point.extend(std::iter::repeat_n(0, P256_COORDINATE_BYTES.checked_sub(coordinate.len())?));
        point.extend(coordinate);
    }
    PublicKey::p256(&point)
}

/// Without leading zeros, which some publishers add and others drop.
fn number(field: &Option<String>) -> Option<Vec<u8>> {
    Some(bytes(field)?.into_iter().skip_while(|&byte| byte == 0).collect())
}

fn bytes(field: &Option<String>) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(field.as_ref()?.trim_end_matches('=')).ok()
}
