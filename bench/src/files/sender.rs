//! A user who uploads files, and sends each in a message.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use tidings_protocol::{
    AttachmentId, Json, UserId,
    request::{AttachmentCreate, AttachmentGet, MessageSend},
};
use tokio::task::spawn_blocking;

use super::http::{Content, Host};
use crate::{requester::Requester, server::Server, wire::User};

/// The storage quota's burst must hold the file.
pub const MOST_MIB: i64 = 3900;
const TUS_HEADERS: &str =
    "tus-resumable: 1.0.0\r\nupload-offset: 0\r\ncontent-type: application/offset+octet-stream\r\n";

#[derive(Clone, Copy)]
pub enum Method {
    Put,
    Tus,
}

/// The flags with which a server takes any file that the workloads send.
pub fn server_flags() -> Vec<String> {
    vec![format!("--max-file-size={MOST_MIB}MiB")]
}

pub struct SentFile {
    seq: u64,
    attachment: AttachmentId,
    /// From the HTTP connection until the upload's answer.
    pub upload_time: Duration,
}

pub struct Sender {
    requester: Requester,
    /// Somebody who is offline.
    peer: Option<UserId>,
    pub host: Host,
}

impl Sender {
    pub async fn connect(server: &Server, user: User) -> Result<Self> {
        let address =
            server.clients_url.strip_prefix("ws://").and_then(|url| url.split('/').next());
        let address = address.context("the workloads of files need a server without TLS")?.into();
        Ok(Self {
            requester: Requester::connect(server, user).await?,
            peer: format!("friend-of-{user}").parse().ok(),
            host: Host { address, time_limit: server.time_limit },
        })
    }

    pub async fn send(&mut self, method: Method, content: &Content) -> Result<SentFile> {
        let to = self.peer.clone();
        let create = AttachmentCreate {
            to: to.clone(),
            ..AttachmentCreate::new("file".into(), content.size)
        };
        let upload = self.requester.call(create).await?;
        let (host, content, start) = (self.host.clone(), content.clone(), Instant::now());
        let (attachment, url) = (upload.attachment, upload.upload_url);
        let uploading = spawn_blocking(move || match method {
            Method::Put => host.connect()?.upload(("PUT", &url, ""), &content, 200),
            Method::Tus => host.connect()?.upload(("PATCH", &url, TUS_HEADERS), &content, 204),
        });
        uploading.await??;
        let upload_time = start.elapsed();
        // The server accepts this only if the upload is whole.
        let attachments = Some(vec![attachment]);
        let send = MessageSend { to, attachments, ..MessageSend::new(Json::of(&json!({}))?) };
        Ok(SentFile { seq: self.requester.call(send).await?.seq, attachment, upload_time })
    }

    /// The file's path on the host, and whether it has a thumbnail.
    pub async fn locate(&mut self, file: &SentFile) -> Result<(String, bool)> {
        let get = AttachmentGet {
            to: self.peer.clone(),
            ..AttachmentGet::new(file.seq, file.attachment)
        };
        let found = self.requester.call(get).await?;
        Ok((found.url, found.thumbnail_url.is_some()))
    }
}
