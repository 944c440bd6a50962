//! One use of a file, from its upload until its message or avatar is gone.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use tidings_protocol::{self as wire, AttachmentId, ConversationId, Error, ErrorCode, UserId};

use crate::{
    Lanes,
    file::{File, FileId, Picture},
};

/// While this row exists, its file does. The URLs stop working when it is deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub destination: Destination,
    /// `None` for the system.
    pub owner: Option<UserId>,
    pub file: FileId,
    pub name: String,
    /// It signs this attachment's URLs, so every node can check them, and no shared key can leak.
    pub secret: [u8; 32],
    pub state: State,
}

/// What an attachment is for. That decides which lane writes its row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Destination {
    Conversation(ConversationId),
    Profile(UserId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Unsent,
    /// With its message's `seq`.
    Sent(u64),
    Avatar,
}

/// An attachment as its message holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    pub id: AttachmentId,
    pub file: FileId,
    pub name: String,
    pub size: u64,
    pub content_type: String,
    pub picture: Option<Picture>,
}

/// Clean-up that is stored in the commit that causes it, and is safe to repeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileJob {
    /// Deletes the attachment if it is still unsent.
    Expire(AttachmentId),
    /// Tells the file's lane that the attachment is gone.
    Release(FileId, AttachmentId),
    /// Removes the pieces that the file's row does not list, or all of them if it has no row.
    Tidy(FileId),
}

impl Destination {
    pub fn lane(&self, lanes: Lanes) -> u16 {
        match self {
            Self::Conversation(conversation) => lanes.of_conversation(*conversation),
            Self::Profile(user) => lanes.of_user(user),
        }
    }
}

impl Attachment {
    /// Returns the row if this user may send it there now.
    pub fn check_unsent(
        row: Option<Self>,
        user: Option<&UserId>,
        destination: &Destination,
    ) -> Result<Self, Error> {
        let own = row.filter(|row| row.owner.as_ref() == user).ok_or_else(|| {
            ErrorCode::NotFound.because("no such upload; it may have expired or been refused")
        })?;
        if own.destination != *destination {
            return Err(ErrorCode::BadRequest
                .because("the attachment was made for another conversation or purpose"));
        }
        if own.state != State::Unsent {
            return Err(ErrorCode::Conflict
                .because("the attachment is sent already; use `attachment.forward`"));
        }
        Ok(own)
    }

    pub fn describe(&self, id: AttachmentId, file: &File) -> Attached {
        Attached {
            id,
            file: self.file,
            name: self.name.clone(),
            size: file.size,
            content_type: file.contents.content_type.clone(),
            picture: file.contents.picture.clone(),
        }
    }
}

impl Attached {
    pub fn to_wire(&self) -> wire::Attachment {
        let picture = self.picture.as_ref();
        wire::Attachment {
            attachment: self.id,
            name: self.name.clone(),
            size: self.size,
            content_type: self.content_type.clone(),
            width: picture.map(|picture| picture.width),
            height: picture.map(|picture| picture.height),
            placeholder: picture
                .map(|one| format!("data:image/png;base64,{}", STANDARD.encode(&one.placeholder))),
        }
    }
}

/// What a profile's `avatar` is for an uploaded picture.
pub fn avatar_path(attachment: impl std::fmt::Display) -> String {
    format!("/v1/avatars/{attachment}")
}
