//! An import's calls to the admin listener.

use std::{io::Read, thread::sleep, time::Duration};

use anyhow::Result;
use tidings_import::Server;
use tidings_protocol::{
    AttachmentId, Error, ErrorCode,
    admin::import::{Batch, Fates, Upload},
    answer,
    frame::encode,
};
use ureq::{Body, SendBody, http::Method};

use crate::admin::AdminClient;

/// A batch may wait for several commits in turn, and a picture for its thumbnail.
const PATIENCE: Duration = Duration::from_secs(120);
/// The pauses before a batch is sent again, which outlast a failover in a cluster.
const PAUSES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(6)];

impl Server for AdminClient {
    fn batch(&self, batch: &Batch) -> Result<Fates> {
        self.call_with_batch("admin/import.batch", batch)
    }

    fn compare(&self, batch: &Batch) -> Result<Fates> {
        self.call_with_batch("admin/import.compare", batch)
    }

    fn upload(&self, upload: &Upload, bytes: &mut dyn Read) -> Result<Result<AttachmentId, Error>> {
        let created =
            match self.call_for_file((Method::POST, "admin/import.upload"), encode(upload))? {
                Ok(body) => self.read::<answer::Upload>(body)?,
                Err(refusal) => return Ok(Err(refusal)),
            };
        let route = created.upload_url.trim_start_matches("/v1/");
        let stored = self.call_for_file((Method::PUT, route), SendBody::from_reader(bytes))?;
        Ok(stored.map(|_| created.attachment))
    }
}

impl AdminClient {
    fn call_with_batch(&self, route: &str, batch: &Batch) -> Result<Fates> {
        let (json, mut pauses) = (encode(batch), PAUSES.into_iter());
        loop {
            match self.exchange((Method::POST, route), json.as_str(), (PATIENCE, Some(PATIENCE)))? {
                Ok(body) => return self.read(body),
                Err(busy)
                    if busy.code == ErrorCode::Unavailable
                        && let Some(pause) = pauses.next() =>
                {
                    sleep(pause)
                }
                Err(refusal) => return Err(self.explain(route, refusal)),
            }
        }
    }

    /// Only what is wrong with the file itself is an inner error. A full disk must stop the import.
    fn call_for_file(
        &self,
        (method, route): (Method, &str),
        body: impl ureq::AsSendBody,
    ) -> Result<Result<Body, Error>> {
        match self.exchange((method, route), body, (PATIENCE, Some(PATIENCE)))? {
            Err(other) if !matches!(other.code, ErrorCode::BadRequest | ErrorCode::TooLarge) => {
                Err(self.explain(route, other))
            }
            answer => Ok(answer),
        }
    }
}
