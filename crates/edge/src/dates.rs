//! Whether a certificate is within its dates.

use std::time::{Duration, UNIX_EPOCH};

use rustls::{
    CertificateError, Error, RootCertStore,
    client::verify_server_cert_signed_by_trust_anchor as verify,
    pki_types::{CertificateDer, UnixTime},
    server::ParsedCertificate,
};

/// Why clients refuse the certificate at this time, if its dates are a reason.
pub fn fault(certificate: &CertificateDer<'_>, now: UnixTime) -> Option<String> {
    let written = |time: UnixTime| {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.as_secs()))
    };
    // rustls looks at the dates before it looks for an issuer, so it needs none for this.
    let parsed = ParsedCertificate::try_from(certificate).ok()?;
    match verify(&parsed, &RootCertStore::empty(), &[], now, &[]).err()? {
        Error::InvalidCertificate(CertificateError::ExpiredContext { not_after, .. }) => {
            Some(format!("the TLS certificate expired at {}", written(not_after)))
        }
        Error::InvalidCertificate(CertificateError::NotValidYetContext { not_before, .. }) => {
            Some(format!("the TLS certificate is not valid before {}", written(not_before)))
        }
        _ => None,
    }
}
