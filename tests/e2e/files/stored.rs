//! Looks into the file storage, past the server.

use std::{fs, path::Path};

use futures_util::TryStreamExt;
use object_store::{ObjectStore, aws::AmazonS3Builder};

use crate::support::{Deployment, app::finish, eventually};

/// The sizes of the pieces that the storage has, temporary files included.
pub fn stored_pieces(server: &Deployment) -> Vec<u64> {
    let Some(url) = server.setup.variable("TIDINGS_S3_URL") else {
        return sizes_below(&server.data().join("files"), 0);
    };
    let bucket = AmazonS3Builder::new()
        .with_endpoint(crate::support::variable("TIDINGS_TEST_S3"))
        .with_allow_http(true)
        .with_bucket_name("tidings")
        .with_access_key_id("tidings")
        .with_secret_access_key("tidings-secret")
        .build()
        .unwrap();
    let prefix = url.trim_start_matches("s3://tidings/").into();
    let objects: Vec<_> = finish(async { bucket.list(Some(&prefix)).try_collect().await.unwrap() });
    objects.iter().filter(|one| one.location.parts().count() > 2).map(|one| one.size).collect()
}

/// The server may be deleting them meanwhile.
fn sizes_below(folder: &Path, depth: usize) -> Vec<u64> {
    let sizes = |entry: fs::DirEntry| match entry.metadata() {
        Ok(file) if file.is_file() && depth > 0 => vec![file.len()],
        _ => sizes_below(&entry.path(), depth + 1),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(sizes).collect()
}

pub fn stored_bytes(server: &Deployment) -> usize {
    stored_pieces(server).iter().sum::<u64>() as usize
}

#[track_caller]
pub fn wait_until_stored(server: &Deployment, bytes: usize) {
    eventually(&format!("the file storage has {bytes} bytes"), || stored_bytes(server) == bytes);
}
