//! One upload: it is created on the socket, and sent by tus, which resumes it after any outage.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::stream;
use reqwest::{Body, Method, RequestBuilder, Response, header};
use tidings_protocol::{AttachmentId, ErrorCode, answer::Upload, request::AttachmentCreate};
use tokio::{runtime::Handle, select, sync::mpsc, time::sleep};

use super::{
    NewFile,
    http::{self, Failure, Http},
};
use crate::{
    Error,
    backoff::Backoff,
    mailbox::{Command, Mailbox},
};

const OFFSET: &str = "upload-offset";

/// An attachment that no message has yet. Dropping it removes its upload, which gives the quota back.
pub struct Unsent {
    pub id: AttachmentId,
    removal: Option<RequestBuilder>,
}

impl Unsent {
    /// It has no bytes of its own, so it is left to expire.
    pub fn forwarded(id: AttachmentId) -> Self {
        Self { id, removal: None }
    }

    pub fn keep(mut self) -> AttachmentId {
        self.removal = None;
        self.id
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        // One try is enough, since the server removes the upload in the end anyway.
        if let (Some(removal), Ok(runtime)) = (self.removal.take(), Handle::try_current()) {
            runtime.spawn(removal.send());
        }
    }
}

/// `destination` gives the request's `conversation`, `to` or `avatar`.
pub async fn upload(
    mailbox: &Arc<Mailbox>,
    destination: &AttachmentCreate,
    file: &NewFile,
) -> Result<Unsent, Error> {
    let http = &mailbox.http;
    let _slot = http.upload_slots.acquire().await;
    let (name, size, content_type) = (file.name.clone(), file.size, file.content_type.clone());
    let request = AttachmentCreate { name, size, content_type, ..destination.clone() };
    let Upload { attachment, upload_url: url, .. } = create(mailbox, request).await?;
    let removal = tus(http, Method::DELETE, &url)?.timeout(http.timeout);
    let unsent = Unsent { id: attachment, removal: Some(removal) };

    let (mut backoff, mut stored, mut is_known) = (Backoff::REQUEST, 0, true);
    // The offset reaches the size only once the server has checked the file.
    while stored < size {
        let answer = match is_known {
            true => patch(http, &url, file, stored).await,
            false => http.step(http::send(tus(http, Method::HEAD, &url)?)).await,
        };
        is_known = answer.is_ok();
        match answer {
            Ok(answer) => {
                let before = std::mem::replace(&mut stored, offset(&answer, size)?);
                file.sent.send_replace(stored);
                if stored > before {
                    backoff.reset();
                }
            }
            Err(Failure::Temporary(cause)) => {
                sleep(backoff.after_loss(&cause, Duration::ZERO, rand::random())).await;
            }
            Err(Failure::Final(error)) => return Err(error),
        }
    }
    Ok(unsent)
}

/// The `storage` quota can mean a long wait, so the app is told of it.
async fn create(mailbox: &Mailbox, request: AttachmentCreate) -> Result<Upload, Error> {
    match mailbox.request(request.clone()).await {
        Err(Error::Refused(refusal)) if refusal.code == ErrorCode::RateLimited => {
            let wait = Duration::from_millis(refusal.retry_after_ms.unwrap_or(0));
            mailbox.post(Command::Throttled(wait));
        }
        Err(error) if error.is_retryable() => {}
        outcome => return outcome,
    }
    mailbox.request_patiently(request).await
}

fn tus(http: &Http, method: Method, url: &str) -> Result<RequestBuilder, Error> {
    Ok(http.request(method, url)?.header("tus-resumable", "1.0.0"))
}

fn offset(answer: &Response, size: u64) -> Result<u64, Error> {
    let offset = answer.headers().get(OFFSET).and_then(|text| text.to_str().ok()?.parse().ok());
    offset
        .filter(|offset| *offset <= size)
        .ok_or_else(|| Error::Unreadable("an upload's answer has no valid `Upload-Offset`".into()))
}

/// Sends the file from `offset` to its end.
async fn patch(http: &Http, url: &str, file: &NewFile, offset: u64) -> Result<Response, Failure> {
    let (chunks, mut queued) = mpsc::channel(1);
    let body = stream::poll_fn(move |context| {
        queued.poll_recv(context).map(|chunk| chunk.map(Ok::<_, Infallible>))
    });
    let request = tus(http, Method::PATCH, url)?
        .header(OFFSET, offset)
        .header(header::CONTENT_TYPE, "application/offset+octet-stream")
        .header(header::CONTENT_LENGTH, file.size - offset)
        .body(Body::wrap_stream(body));
    let feed = async move {
        let mut reader = file.read_from(offset);
        while let Some(chunk) = reader.next().await? {
            // If the request has ended, its own outcome says why.
            if http.step(async { Ok(chunks.send(chunk).await) }).await?.is_err() {
                break;
            }
            file.sent.send_replace(reader.offset);
        }
        drop(chunks);
        sleep(http.timeout).await;
        Err(Failure::Temporary(Error::TimedOut))
    };
    select! {
        // A failed feed also breaks the request, and must not pass for a cut connection.
        biased;
        failed = feed => failed,
        answer = http::send(request) => answer,
    }
}
