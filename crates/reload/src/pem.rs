//! Reads PEM certificates and keys, and notes when they expire. The parser's own errors are left
//! out, because they quote the file.

use std::path::Path;

use rustls::{
    Error,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use crate::{Inputs, Validity, text};

impl Inputs {
    /// Reads a chain and its private key, each given as a flag and a path.
    pub fn key_pair(
        &mut self,
        (cert_flag, cert): (&'static str, &Path),
        (key_flag, key): (&str, &Path),
    ) -> Result<CertifiedKey, String> {
        let chain = self.file(cert_flag, cert, certificates)?;
        self.certificates.extend(chain.first().and_then(Validity::of).map(|one| (cert_flag, one)));
        let private = self.file(key_flag, key, |file| {
            PrivateKeyDer::from_pem_slice(text(file)?.as_bytes())
                .map_err(|_| "it holds no whole, unencrypted PEM key".into())
        })?;
        let (cert, key) = (cert.display(), key.display());
        let pair = CertifiedKey::from_der(chain, private, &aws_lc_rs::default_provider());
        pair.map_err(|cause| match cause {
            Error::InconsistentKeys(_) => format!(
                "{key_flag} {key}: it is not the key of the first certificate in {cert_flag}"
            ),
            Error::InvalidCertificate(cause) => {
                format!("{cert_flag} {cert}: its first certificate cannot be used ({cause})")
            }
            cause => format!("{key_flag} {key}: {cause}"),
        })
    }

    /// Returns the PEM text of certificate authorities. The expiry that counts is the latest, since
    /// an earlier authority may be there only because it is being replaced.
    pub fn authorities(&mut self, flag: &'static str, path: &Path) -> Result<String, String> {
        let all = self.file(flag, path, certificates)?;
        let last = all.iter().filter_map(Validity::of).max_by_key(|one| one.not_after);
        self.certificates.extend(last.map(|validity| (flag, validity)));
        self.text(flag, path)
    }
}

/// Returns at least one.
fn certificates(file: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = text(file)?;
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let all = all.map_err(|_| "it is cut short or damaged")?;
    if all.is_empty() { Err("it holds no PEM certificate".into()) } else { Ok(all) }
}
