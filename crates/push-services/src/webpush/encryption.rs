//! Encrypts a payload for one subscription, as RFC 8291 specifies.

use aws_lc_rs::{
    aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    agreement::{self, ECDH_P256, ParsedPublicKey, PrivateKey, UnparsedPublicKey},
    error::Unspecified,
    hmac,
};

const RECORD_BYTES: u32 = 4096;
const POINT_BYTES: u8 = 65;
const UNCOMPRESSED: u8 = 4;
const LAST_RECORD: u8 = 2;

pub fn is_public_key(bytes: &[u8]) -> bool {
    bytes.len() == usize::from(POINT_BYTES)
        && bytes.first() == Some(&UNCOMPRESSED)
        && ParsedPublicKey::try_from(UnparsedPublicKey::new(&ECDH_P256, bytes)).is_ok()
}

pub fn encrypt(text: Vec<u8>, receiver: &[u8], auth_secret: &[u8]) -> Result<Vec<u8>, Unspecified> {
    encrypt_with(&PrivateKey::generate(&ECDH_P256)?, rand::random(), text, receiver, auth_secret)
}

fn encrypt_with(
    private_key: &PrivateKey,
    salt: [u8; 16],
    mut record: Vec<u8>,
    receiver: &[u8],
    auth_secret: &[u8],
) -> Result<Vec<u8>, Unspecified> {
    let sender = private_key.compute_public_key()?;
    let peer = UnparsedPublicKey::new(&ECDH_P256, receiver);
    let shared =
        agreement::agree(private_key, peer, Unspecified, |it| Ok(extract(auth_secret, it)))?;
    let material = expand(&shared, &[b"WebPush: info\0", receiver, sender.as_ref()]);
    let secret = extract(&salt, material.as_ref());
    let key = expand(&secret, &[b"Content-Encoding: aes128gcm\0"]);
    let nonce = expand(&secret, &[b"Content-Encoding: nonce\0"]);

    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key.as_ref()[..16])?);
    let nonce = Nonce::try_assume_unique_for_key(&nonce.as_ref()[..12])?;
    record.push(LAST_RECORD);
    key.seal_in_place_append_tag(nonce, Aad::empty(), &mut record)?;
    Ok([&salt[..], &RECORD_BYTES.to_be_bytes(), &[POINT_BYTES], sender.as_ref(), &record].concat())
}

/// HKDF's first step.
fn extract(salt: &[u8], material: &[u8]) -> hmac::Key {
    let secret = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, salt), material);
    hmac::Key::new(hmac::HMAC_SHA256, secret.as_ref())
}

/// HKDF's second step, for at most 32 bytes.
fn expand(secret: &hmac::Key, info: &[&[u8]]) -> hmac::Tag {
    let mut context = hmac::Context::with_key(secret);
    info.iter().for_each(|part| context.update(part));
    context.update(&[1]);
    context.sign()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        examples::{AUTH, P256DH, bytes},
        webpush::PAYLOAD_BYTES,
    };

    #[test]
    fn the_example_of_rfc_8291_comes_out_exactly() {
        let private_key = bytes("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw");
        let private_key = PrivateKey::from_private_key(&ECDH_P256, &private_key).unwrap();
        let salt = bytes("DGv6ra1nlYgDCS1FRnbzlw").try_into().unwrap();
        let text = "When I grow up, I want to be a watermelon".into();
        let expected = bytes(
            "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27ml\
             mlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPT\
             pK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN",
        );
        assert_eq!(
            encrypt_with(&private_key, salt, text, &bytes(P256DH), &bytes(AUTH)),
            Ok(expected)
        );
    }

    #[test]
    fn the_longest_payload_makes_4096_bytes_with_a_new_salt_and_key() {
        let [first, second] = [(); 2]
            .map(|()| encrypt(vec![0; PAYLOAD_BYTES], &bytes(P256DH), &bytes(AUTH)).unwrap());
        assert_eq!(first.len(), 4096);
        assert_ne!(first[..16], second[..16]);
        assert_ne!(first[21..86], second[21..86]);
    }
}
