//! Whom the client trusts for `wss://`.

use std::sync::Arc;

use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::Error;

pub fn trusting(pem: &[u8]) -> Result<Arc<ClientConfig>, Error> {
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
    let authorities = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>();
    config(authorities.unwrap_or_default(), "the authorities must be whole PEM certificates")
}

pub fn trusting_the_system() -> Result<Arc<ClientConfig>, Error> {
    let authorities = rustls_native_certs::load_native_certs().certs;
    config(authorities, "this system has no certificate authorities: install them, or name some")
}

pub fn trusting_nobody() -> Result<Arc<ClientConfig>, Error> {
    with_roots(RootCertStore::empty())
}

fn config(authorities: Vec<CertificateDer>, if_none: &str) -> Result<Arc<ClientConfig>, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    if roots.is_empty() {
        return Err(Error::Invalid(if_none.into()));
    }
    with_roots(roots)
}

/// Names its provider, since rustls panics when an app's other crates have enabled a second one.
fn with_roots(roots: RootCertStore) -> Result<Arc<ClientConfig>, Error> {
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::Invalid(cause.to_string()))?;
    Ok(config.with_root_certificates(roots).with_no_client_auth().into())
}
