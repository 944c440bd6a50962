//! A certificate's validity period.

use std::time::{Duration, UNIX_EPOCH};

use rustls::{
    CertificateError, Error, RootCertStore,
    client::verify_server_cert_signed_by_trust_anchor as verify,
    pki_types::{CertificateDer, UnixTime},
    server::ParsedCertificate,
};

const LONGEST_NOTICE_SECONDS: u64 = 14 * 86_400;

/// In Unix seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Validity {
    pub not_before: u64,
    pub not_after: u64,
}

impl Validity {
    /// rustls gives the dates only in its errors. It checks them before it looks for an issuer, so
    /// an empty root store is enough.
    pub(crate) fn of(certificate: &CertificateDer<'_>) -> Option<Self> {
        let parsed = ParsedCertificate::try_from(certificate).ok()?;
        let limit_passed_at = |seconds| {
            let time = UnixTime::since_unix_epoch(Duration::from_secs(seconds));
            match verify(&parsed, &RootCertStore::empty(), &[], time, &[]).err()? {
                Error::InvalidCertificate(
                    CertificateError::NotValidYetContext { not_before: limit, .. }
                    | CertificateError::ExpiredContext { not_after: limit, .. },
                ) => Some(limit.as_secs()),
                _ => None,
            }
        };
        Some(Self {
            not_before: limit_passed_at(0).unwrap_or(0),
            not_after: limit_passed_at(u64::MAX)?,
        })
    }

    pub fn includes(self, now: u64) -> bool {
        (self.not_before..=self.not_after).contains(&now)
    }

    /// A sentence about the certificate of this flag, if its dates need attention.
    pub fn problem(self, flag: &str, now: u64) -> Option<String> {
        let (verb, seconds) = match () {
            () if now < self.not_before => ("is not valid before", self.not_before),
            () if now > self.not_after => ("expired at", self.not_after),
            () if self.is_overdue(now) => ("expires at", self.not_after),
            () => return None,
        };
        let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds));
        Some(format!("the certificate in {flag} {verb} {time}"))
    }

    pub(crate) fn lifetime(self) -> u64 {
        self.not_after.saturating_sub(self.not_before)
    }

    /// Whether it should have been renewed by now. Tools renew when a third of the lifetime is left,
    /// so a short-lived certificate gets a quarter. `TidingsCertificateExpiring` has the same rule.
    pub(crate) fn is_overdue(self, now: u64) -> bool {
        self.not_after.saturating_sub(now) < LONGEST_NOTICE_SECONDS.min(self.lifetime() / 4)
    }
}
