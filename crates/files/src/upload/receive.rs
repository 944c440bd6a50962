//! Takes in the body of one request.

use std::time::Duration;

use axum::body::BodyDataStream;
use futures_util::StreamExt;
use tidings_protocol::{Error, ErrorCode};
use tidings_schema::file::length;
use tokio::time::timeout;

use super::{examine::examine, locks::Lock, writer::Writer};
use crate::{
    fairness::pace,
    service::{Files, StoredFile},
};

const STALL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The body is the whole file. If it falls short, nothing is kept.
    Whole,
    /// The body continues the upload, and whatever arrives is kept.
    Resumable,
}

fn taken_over() -> Error {
    ErrorCode::Conflict.because("a later request has taken over this upload")
}

fn wrong_size(size: u64, sent: u64) -> Error {
    match sent > size {
        true => ErrorCode::TooLarge
            .because(format!("this is more than the upload's `size` of {size} bytes")),
        false => ErrorCode::BadRequest
            .because(format!("the upload's `size` is {size} bytes, but this has {sent}")),
    }
    .at("size")
}

/// Returns the upload as it is stored afterwards. The request comes with its `Content-Length`.
pub async fn receive(
    files: &Files,
    upload: StoredFile,
    (mode, declared, body): (Mode, Option<u64>, &mut BodyDataStream),
    lock: &Lock<'_>,
    expires_at: u64,
) -> Result<StoredFile, Error> {
    let size = upload.file.size;
    let start = if mode == Mode::Whole { 0 } else { length(&upload.file.contents.pieces) };
    if let Some(end) = declared.map(|bytes| bytes.saturating_add(start))
        && (end > size || (end < size && mode == Mode::Whole))
    {
        return Err(wrong_size(size, end));
    }
    if upload.file.is_complete() {
        return Ok(upload);
    }
    if let Some(owner) = &upload.attachment.owner {
        tokio::select! {
            () = pace(&*files.limiter, owner) => {}
            () = lock.wanted() => return Err(taken_over()),
        }
    }
    let mut writer = Writer::new(files, upload, expires_at);
    let outcome = async {
        if mode == Mode::Resumable {
            writer.resume().await?;
        }
        let interruption = copy(files, &mut writer, mode, body, lock).await?;
        match (mode, interruption) {
            (Mode::Whole, Some(cause)) => Err(cause),
            _ if writer.received() == size => examine(files, &mut writer).await,
            (Mode::Whole, None) => Err(wrong_size(size, writer.received())),
            (Mode::Resumable, interruption) => {
                writer.save_progress().await?;
                interruption.map_or(Ok(()), Err)
            }
        }
    };
    let outcome = outcome.await;
    let upload = writer.close().await;
    outcome.map(|()| upload)
}

/// Returns why the body did not reach its end, if it did not.
async fn copy(
    files: &Files,
    writer: &mut Writer<'_>,
    mode: Mode,
    body: &mut BodyDataStream,
    lock: &Lock<'_>,
) -> Result<Option<Error>, Error> {
    let (size, mut copied) = (writer.upload().file.size, 0);
    loop {
        files.intake.give_way(files.store.pacer(), &mut copied).await;
        let next = tokio::select! {
            next = timeout(STALL_TIMEOUT, body.next()) => next,
            () = lock.wanted() => return Ok(Some(taken_over())),
        };
        let mut chunk = match next {
            Ok(None) => return Ok(None),
            Ok(Some(Ok(chunk))) => chunk,
            Ok(Some(Err(_))) | Err(_) => {
                let why =
                    format!("the upload broke off after {} of {size} bytes", writer.received());
                return Ok(Some(ErrorCode::Unavailable.because(why)));
            }
        };
        files.metrics.bytes_in.inc_by(chunk.len() as u64);
        copied += chunk.len();
        if writer.received() + chunk.len() as u64 > size {
            return Err(wrong_size(size, u64::MAX));
        }
        // A full buffer is stored only once more has come, so the last piece waits for the file's check.
        while writer.fill(&mut chunk) {
            match mode {
                Mode::Whole => writer.flush().await?,
                Mode::Resumable => writer.save_progress().await?,
            }
        }
    }
}
