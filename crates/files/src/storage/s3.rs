//! Files in an S3 service.

use std::{sync::Arc, time::Duration};

use object_store::{
    Certificate, ClientOptions, RetryConfig, aws::AmazonS3Builder, path::Path, prefix::PrefixStore,
};
use tidings_reload::Live;
use tokio::sync::Semaphore;

use super::{Objects, Result, Storage};

const REQUESTS_AT_ONCE: usize = 64;
/// A client is waiting, and can try again itself.
const RETRIES: usize = 3;
const RETRY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct S3Settings {
    pub bucket: String,
    pub prefix: String,
    /// `None` for Amazon's own. The caller has checked that it may be plain HTTP, if it is.
    pub endpoint: Option<String>,
    pub region: String,
    pub credentials: S3Credentials,
    /// PEM authorities to trust in place of the system's.
    pub authorities: Option<Vec<u8>>,
}

pub enum S3Credentials {
    Keys {
        id: String,
        secret: String,
    },
    /// What the `AWS_…` variables name, or else the role that the instance metadata service gives.
    FromEnvironment,
}

impl Storage {
    pub fn in_s3(objects: Live<Objects>) -> Self {
        Self {
            name: objects.get().name.clone(),
            objects,
            folder: None,
            reads: Semaphore::new(REQUESTS_AT_ONCE),
            writes: Semaphore::new(REQUESTS_AT_ONCE),
        }
    }
}

impl Objects {
    /// It does not connect yet.
    pub fn in_s3(settings: S3Settings) -> Result<Self> {
        let S3Settings { bucket, prefix, endpoint, region, credentials, authorities } = settings;
        let is_plain = endpoint.as_ref().is_some_and(|endpoint| endpoint.starts_with("http:"));
        let mut client = ClientOptions::new().with_allow_http(is_plain);
        if let Some(pem) = authorities {
            let trusted = Certificate::from_pem_bundle(&pem)?.into_iter();
            client = trusted.fold(
                client.with_no_system_certificates(true),
                ClientOptions::with_root_certificate,
            );
        }
        let mut builder = match credentials {
            S3Credentials::Keys { id, secret } => {
                AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(secret)
            }
            S3Credentials::FromEnvironment => AmazonS3Builder::from_env(),
        };
        if let Some(endpoint) = endpoint {
            // Some services lack the bulk deletion, and most files have only a piece or two.
            builder = builder.with_endpoint(endpoint).with_disable_bulk_delete(true);
        }
        let retry = RetryConfig {
            max_retries: RETRIES,
            retry_timeout: RETRY_TIMEOUT,
            ..Default::default()
        };
        let builder = builder.with_bucket_name(&bucket).with_region(region).with_retry(retry);
        let root = Path::parse(&prefix).map_err(object_store::Error::from)?;
        Ok(Self {
            name: format!("s3://{bucket}/{root}"),
            store: Arc::new(PrefixStore::new(builder.with_client_options(client).build()?, root)),
        })
    }
}
