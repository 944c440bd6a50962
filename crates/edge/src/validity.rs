//! Checks a certificate's validity period.

use std::time::{Duration, UNIX_EPOCH};

use rustls::{
    CertificateError, Error, RootCertStore,
    client::verify_server_cert_signed_by_trust_anchor as verify,
    pki_types::{CertificateDer, UnixTime},
    server::ParsedCertificate,
};

/// Describes the problem if the certificate has expired or is not valid yet.
pub fn problem(certificate: &CertificateDer<'_>, now: UnixTime) -> Option<String> {
    let format_time = |time: UnixTime| {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.as_secs()))
    };
    // rustls checks the dates before it looks for an issuer, so an empty root store is enough.
    let parsed = ParsedCertificate::try_from(certificate).ok()?;
    match verify(&parsed, &RootCertStore::empty(), &[], now, &[]).err()? {
        Error::InvalidCertificate(CertificateError::ExpiredContext { not_after, .. }) => {
            Some(format!("the TLS certificate expired at {}", format_time(not_after)))
        }
        Error::InvalidCertificate(CertificateError::NotValidYetContext { not_before, .. }) => {
            Some(format!("the TLS certificate is not valid before {}", format_time(not_before)))
        }
        _ => None,
    }
}
