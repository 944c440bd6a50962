//! Using uploads in a message, or as an avatar.

use serde::{Deserialize, Serialize};
use tidings_protocol::{AttachmentId, Error, ErrorCode, UserId, limits::ATTACHMENTS};
use tidings_schema::{
    attachment::{Attached, Attachment, Destination, State},
    tables,
};

use crate::{actor::Actor, draft::Draft, loader::Loader, outcome::Refusal, records::Read};

/// The attachments that a request names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Uploads {
    pub ids: Vec<AttachmentId>,
    pub destination: Destination,
    /// Their files are on other lanes, so the API reads them and fills this in. It leaves a refusal
    /// to the lane, which alone can tell a retry.
    pub described: Result<Vec<Attached>, Refusal>,
}

pub(crate) type UploadReads = Vec<Read<Attachment>>;

/// Uploads that have passed every check.
pub(crate) struct Claim(Vec<(Attachment, Attached)>);

impl Uploads {
    pub(crate) fn new(
        ids: Vec<AttachmentId>,
        destination: Destination,
    ) -> Result<Option<Box<Self>>, Error> {
        if ids.len() > ATTACHMENTS {
            let why = format!("a message may have at most {ATTACHMENTS} attachments");
            return Err(ErrorCode::LimitReached.because(why).at("attachments"));
        }
        if (1..ids.len()).any(|at| ids[..at].contains(&ids[at])) {
            return Err(Error::bad_field("attachments", "an attachment is named twice"));
        }
        let unread = || ErrorCode::Unavailable.because("the files were not read").into();
        Ok((!ids.is_empty()).then(|| Self { ids, destination, described: Err(unread()) }.into()))
    }

    /// The field of the request that a refusal names.
    pub fn field(&self) -> &'static str {
        match self.destination {
            Destination::Conversation(_) => "attachments",
            Destination::Profile(_) => "avatar_attachment",
        }
    }

    pub(crate) fn reads(&self, loader: &mut Loader) -> UploadReads {
        self.ids.iter().map(|id| loader.read(tables::attachment(*id))).collect()
    }

    pub(crate) fn check(
        &self,
        reads: UploadReads,
        draft: &Draft,
        actor: &Actor,
    ) -> Result<Claim, Error> {
        let claim = || -> Result<_, Error> {
            let unsent = |read| {
                Attachment::check_unsent(draft.get(read)?, actor.user.as_ref(), &self.destination)
            };
            let rows: Vec<_> = reads.into_iter().map(unsent).collect::<Result<_, _>>()?;
            Ok(Claim(rows.into_iter().zip(self.described.clone()?).collect()))
        };
        claim().map_err(|refusal| refusal.at(self.field()))
    }
}

impl Claim {
    /// For an import, which uploads as the system so that it spends nobody's quota.
    pub(crate) fn store_for(
        mut self,
        draft: &mut Draft,
        owner: Option<&UserId>,
        seq: u64,
    ) -> Box<[Attached]> {
        self.0.iter_mut().for_each(|(row, _)| row.owner = owner.cloned());
        self.store(draft, State::Sent(seq))
    }

    pub(crate) fn store(self, draft: &mut Draft, state: State) -> Box<[Attached]> {
        let store = |(row, attached): (Attachment, Attached)| {
            // From now on an erasure finds it through its message.
            if let (Some(owner), State::Sent(_)) = (&row.owner, state) {
                draft.write(tables::uploads(owner).at(attached.id).delete());
            }
            draft.put(tables::attachment(attached.id), &Attachment { state, ..row });
            attached
        };
        self.0.into_iter().map(store).collect()
    }
}
