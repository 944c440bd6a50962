//! Fetches a message's file, and resumes by `Range` after a cut.

use std::time::Duration;

use reqwest::{Method, Response, StatusCode, header};
use tidings_protocol::{
    Attachment, ConversationId, Download, event::Message, request::AttachmentGet,
};
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    time::sleep,
};

use super::http::{self, Failure};
use crate::{Client, Error, backoff::Backoff};

/// An attempt needs the socket first, so an outage does not use these up.
const ATTEMPTS_WITHOUT_PROGRESS: u32 = 10;

/// A file, with the message that gives the right to it.
#[derive(Clone, Debug, PartialEq)]
pub struct MessageFile {
    pub conversation: ConversationId,
    pub seq: u64,
    pub attachment: Attachment,
}

impl MessageFile {
    pub fn all_of(message: &Message) -> Vec<Self> {
        let Message { conversation, seq, .. } = *message;
        let attachments = message.attachments.iter().cloned();
        attachments.map(|attachment| Self { conversation, seq, attachment }).collect()
    }
}

impl Client {
    /// Absolute URLs of the file and its thumbnail. Anybody can use them until they expire.
    pub async fn file_urls(&self, file: &MessageFile) -> Result<Download, Error> {
        let get = AttachmentGet {
            conversation: Some(file.conversation),
            ..AttachmentGet::new(file.seq, file.attachment.attachment)
        };
        let (found, http) = (self.request_patiently(get).await?, &self.mailbox().http);
        let thumbnail_url = found.thumbnail_url.as_deref().map(|url| http.absolute(url));
        Ok(Download { url: http.absolute(&found.url), thumbnail_url, ..found })
    }

    /// Writes the file as it arrives, each byte once. After an error, the writer has only a part.
    pub async fn download(
        &self,
        file: &MessageFile,
        writer: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), Error> {
        let attempts = async {
            let (mut backoff, mut failures, mut written) = (Backoff::REQUEST, 0, 0);
            loop {
                let before = written;
                let cause = match self.download_rest(file, writer, &mut written).await {
                    Ok(()) => return writer.flush().await.map_err(unwritable),
                    Err(Failure::Final(error)) => return Err(error),
                    Err(Failure::Temporary(cause)) => cause,
                };
                if written > before {
                    (backoff, failures) = (Backoff::REQUEST, 0);
                }
                failures += 1;
                if failures == ATTEMPTS_WITHOUT_PROGRESS {
                    return Err(cause);
                }
                sleep(backoff.after_loss(&cause, Duration::ZERO, rand::random())).await;
            }
        };
        self.mailbox().unless_ended(attempts).await
    }

    async fn download_rest(
        &self,
        file: &MessageFile,
        writer: &mut (impl AsyncWrite + Unpin),
        written: &mut u64,
    ) -> Result<(), Failure> {
        let (http, size) = (&self.mailbox().http, file.attachment.size);
        // The last attempt's URL may have expired.
        let mut request = http.request(Method::GET, &self.file_urls(file).await?.url)?;
        if *written > 0 {
            request = request.header(header::RANGE, format!("bytes={written}-"));
        }
        let mut response = http.step(http::send(request)).await?;
        let mut position = start_of(&response, *written, size)?;
        while position < size {
            let chunk = http.step(async { response.chunk().await.map_err(http::broken) }).await?;
            let cut = || Failure::Temporary(Error::Network("the download was cut short".into()));
            let chunk = chunk.ok_or_else(cut)?;
            let known = (*written - position).min(chunk.len() as u64) as usize;
            position += chunk.len() as u64;
            if position > size {
                return Err(another_file().into());
            }
            writer.write_all(&chunk[known..]).await.map_err(unwritable)?;
            *written = position.max(*written);
        }
        Ok(())
    }
}

/// Where in the file the answer begins. A proxy may ignore the range, and send everything.
fn start_of(response: &Response, asked: u64, size: u64) -> Result<u64, Error> {
    let start = if response.status() == StatusCode::PARTIAL_CONTENT { asked } else { 0 };
    let is_right = response.content_length().is_none_or(|length| length == size - start);
    is_right.then_some(start).ok_or_else(another_file)
}

fn another_file() -> Error {
    Error::Network("the download does not have the file's size".into())
}

fn unwritable(cause: std::io::Error) -> Error {
    Error::File(format!("cannot write the file: {cause}"))
}
