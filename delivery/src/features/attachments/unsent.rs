//! Creating an attachment, and removing one that no message has.

use serde::{Deserialize, Serialize};
use tidings_protocol::{AttachmentId, ErrorCode};
use tidings_schema::{
    Lanes,
    attachment::{Attachment, Destination, FileJob, State},
    tables,
};
use tidings_store::Headroom;

use super::jobs;
use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Rule},
};

/// The caller has checked that the owner may write there. Sending checks it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateAttachment {
    pub id: AttachmentId,
    pub attachment: Attachment,
    pub expires_at: u64,
}

impl Rule for CreateAttachment {
    type Reads = ();

    fn lane(&self, lanes: Lanes) -> u16 {
        self.attachment.destination.lane(lanes)
    }

    fn reads(&self, _: &mut Loader, _: &Actor) {}

    fn decide(&self, (): (), draft: &mut Draft, _: &Actor) -> Decision {
        let Self { id, attachment, expires_at } = self;
        draft.put(tables::attachment(*id), attachment);
        if let Some(owner) = &attachment.owner {
            draft.put(tables::uploads(owner).at(*id), &attachment.destination);
        }
        jobs::schedule(draft, *expires_at, &FileJob::Expire(*id));
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        self.attachment.name.len()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DropAttachment {
    pub id: AttachmentId,
    pub destination: Destination,
    /// Only an erasure sets this, because it deletes the profile too.
    pub even_if_avatar: bool,
}

impl Rule for DropAttachment {
    type Reads = Read<Attachment>;

    fn lane(&self, lanes: Lanes) -> u16 {
        self.destination.lane(lanes)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::attachment(self.id))
    }

    fn decide(&self, row: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let row = draft.get(row)?.ok_or_else(|| ErrorCode::NotFound.because("no such upload"))?;
        if row.state != State::Unsent && !(self.even_if_avatar && row.state == State::Avatar) {
            return Err(ErrorCode::Conflict.because("the file is sent already"));
        }
        super::remove(draft, self.id, row.file);
        if let Some(owner) = &row.owner {
            draft.write(tables::uploads(owner).at(self.id).delete());
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}
