//! Signed URLs. Each is `/v1/KIND/ATTACHMENT/EXPIRY.SIGNATURE`, and needs no other credential.

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use subtle::ConstantTimeEq;
use tidings_protocol::{AttachmentId, Error, ErrorCode};
use tidings_schema::attachment::Attachment;

#[derive(Clone, Copy, PartialEq)]
pub enum UrlKind {
    Upload,
    File,
    Thumbnail,
}

/// The same for a wrong URL and a deleted file, so that neither tells anything.
pub fn no_such_file() -> Error {
    ErrorCode::NotFound.because("no such file; it may have been deleted")
}

impl UrlKind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Upload => "/v1/uploads",
            Self::File => "/v1/files",
            Self::Thumbnail => "/v1/thumbnails",
        }
    }

    pub fn route(self) -> String {
        format!("{}/{{attachment}}/{{token}}", self.prefix())
    }

    pub fn url(self, id: AttachmentId, attachment: &Attachment, expires_at: u64) -> String {
        format!("{}/{id}/{}", self.prefix(), self.token(attachment, expires_at))
    }

    /// Returns when the URL expires.
    pub fn check(self, token: &str, attachment: &Attachment, now_ms: u64) -> Result<u64, Error> {
        let is_signed =
            |at: &u64| self.token(attachment, *at).as_bytes().ct_eq(token.as_bytes()).into();
        let expiry = token.split_once('.').and_then(|(at, _)| at.parse().ok()).filter(is_signed);
        match expiry.ok_or_else(no_such_file)? {
            expires_at if now_ms < expires_at => Ok(expires_at),
            _ if self == Self::Upload => Err(ErrorCode::NotFound.because("the upload has expired")),
            _ => Err(ErrorCode::Forbidden
                .because("this URL has expired; `attachment.get` gives a new one")),
        }
    }

    fn token(self, attachment: &Attachment, expires_at: u64) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &attachment.secret);
        let signature = hmac::sign(&key, format!("{} {expires_at}", self.prefix()).as_bytes());
        format!("{expires_at}.{}", URL_SAFE_NO_PAD.encode(&signature.as_ref()[..18]))
    }
}

/// Expiry moves in steps of half the lifetime, so that a browser meets the same URL again and can
/// use its cached copy.
pub fn download_expiry(now_ms: u64, lifetime_ms: u64) -> u64 {
    now_ms - now_ms % (lifetime_ms / 2).max(1) + lifetime_ms
}
