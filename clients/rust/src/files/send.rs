//! The calls that upload or forward files, and send the message that has them.

use std::sync::Arc;

use futures_util::future::select_all;
use tidings_protocol::{
    AttachmentId, ConversationId,
    answer::CurrentProfile,
    limits::ATTACHMENTS,
    request::{AttachmentCreate, AttachmentForward, MessageSend, ProfileSet},
};
use tokio::{select, sync::oneshot};

use super::{
    MessageFile, NewFile,
    upload::{Unsent, upload},
};
use crate::{
    Client, Error, Sending,
    mailbox::{Command, Mailbox},
    names::parse_name,
};

/// An `attachment.create` that lacks both its destination and its file.
fn blank() -> AttachmentCreate {
    AttachmentCreate::new(String::new(), 0)
}

impl Client {
    /// Queues a message with files, as [`send_with`](Self::send_with) does one without. Later
    /// messages of its conversation wait behind the uploads. If one file fails, the message does.
    pub fn send_files(
        &self,
        send: MessageSend,
        files: impl IntoIterator<Item = NewFile>,
    ) -> Sending {
        let (mailbox, files) = (self.mailbox().clone(), Vec::from_iter(files));
        if files.len() + send.attachments.as_ref().map_or(0, Vec::len) > ATTACHMENTS {
            let why = format!("a message takes at most {ATTACHMENTS} files");
            return self.sending(Err(Error::Invalid(why)));
        }
        let destination =
            AttachmentCreate { conversation: send.conversation, to: send.to.clone(), ..blank() };
        self.send_after(send, async move { upload_all(&mailbox, destination, files).await })
    }

    /// Queues a message with a file of another message. No bytes are copied.
    pub fn forward(&self, send: MessageSend, file: &MessageFile) -> Sending {
        let request = AttachmentForward {
            conversation: Some(file.conversation),
            into: send.conversation,
            into_user: send.to.clone(),
            ..AttachmentForward::new(file.seq, file.attachment.attachment)
        };
        let mailbox = self.mailbox().clone();
        self.send_after(send, async move {
            Ok(vec![Unsent::forwarded(mailbox.request_patiently(request).await?.attachment)])
        })
    }

    /// Uploads a file for a later message to this user, which names it in `attachments`. Dropping
    /// the future cancels the upload.
    pub async fn upload(&self, to: &str, file: NewFile) -> Result<AttachmentId, Error> {
        let to = Some(parse_name("the recipient", to)?);
        self.upload_for(AttachmentCreate { to, ..blank() }, file).await
    }

    /// [`upload`](Self::upload) for a group, a channel or any other conversation.
    pub async fn upload_in(
        &self,
        conversation: ConversationId,
        file: NewFile,
    ) -> Result<AttachmentId, Error> {
        self.upload_for(AttachmentCreate { conversation: Some(conversation), ..blank() }, file)
            .await
    }

    /// Uploads a picture, and makes it the user's avatar.
    pub async fn set_avatar(&self, picture: NewFile) -> Result<CurrentProfile, Error> {
        let id =
            self.upload_for(AttachmentCreate { avatar: Some(true), ..blank() }, picture).await?;
        self.request_patiently(ProfileSet { avatar_attachment: Some(id), ..ProfileSet::new() })
            .await
    }

    async fn upload_for(
        &self,
        destination: AttachmentCreate,
        file: NewFile,
    ) -> Result<AttachmentId, Error> {
        let mailbox = self.mailbox();
        let uploading = mailbox.unless_ended(upload(mailbox, &destination, &file));
        let uploaded = file.cancelled.run_until_cancelled(uploading).await;
        uploaded.ok_or(Error::Cancelled)?.map(Unsent::keep)
    }

    /// Takes the message's place in the outbox now, and lets it go once it has its attachments.
    fn send_after(
        &self,
        send: MessageSend,
        attachments: impl Future<Output = Result<Vec<Unsent>, Error>> + Send + 'static,
    ) -> Sending {
        let mailbox = self.mailbox().clone();
        self.sending_for(self.enqueue(send, true).map(|(reference, answer)| {
            let (reply, relayed) = oneshot::channel();
            self.mailbox().runtime.spawn(async move {
                let unsent = mailbox.unless_ended(attachments).await;
                let ids = unsent.as_ref().map(|all| all.iter().map(|one| one.id).collect());
                mailbox.post(Command::Attach(reference, ids.map_err(Error::clone)));
                let outcome = answer.await;
                // After any other failure, the message may have been stored.
                if !matches!(outcome, Ok(Err(Error::Refused(_)))) {
                    unsent.into_iter().flatten().for_each(|one| _ = one.keep());
                }
                drop(outcome.map(|outcome| reply.send(outcome)));
            });
            relayed
        }))
    }
}

async fn upload_all(
    mailbox: &Arc<Mailbox>,
    destination: AttachmentCreate,
    files: Vec<NewFile>,
) -> Result<Vec<Unsent>, Error> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let cancellations = files.iter().map(|file| Box::pin(file.cancelled.clone().cancelled_owned()));
    let cancelled = select_all(cancellations);
    let uploading = async {
        let mut uploaded = Vec::new();
        for file in files {
            uploaded.push(upload(mailbox, &destination, &file).await?);
        }
        Ok(uploaded)
    };
    select! {
        biased;
        _ = cancelled => Err(Error::Cancelled),
        uploaded = uploading => uploaded,
    }
}
