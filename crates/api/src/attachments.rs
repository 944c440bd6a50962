//! The requests of attachments, and the reads that a command with uploads needs.

use tidings_delivery::{
    command::{Actor, Command, LaneClient, Target, check_size, target},
    features::attachments::{CreateAttachment, HoldFile, Uploads},
};
use tidings_files::{Files, StoredFile, charge_for, check_claim};
use tidings_protocol::{
    AttachmentId, ConversationId, Download, Error, ErrorCode, UserId,
    admin::import,
    answer::{Forwarded, Upload},
    limits::{AVATAR_FILE_BYTES, FILE_NAME_BYTES},
    request::{AttachmentCreate, AttachmentForward, AttachmentGet},
};
use tidings_queries::{conversation_access, unavailable};
use tidings_schema::{
    attachment::{Attached, Attachment, Destination, State},
    file::{Contents, File, FileId},
    permission::Operation,
    tables,
};
use tidings_store::Store;

use crate::{deny::DenyList, quotas::QuotaMeter, writing};

/// What a forwarded attachment's rows are charged.
const FORWARD_BYTES: u64 = 2048;

pub struct Attachments<'a> {
    pub files: &'a Files,
    pub store: &'a Store,
    pub lanes: &'a LaneClient,
    pub deny: &'a DenyList,
    pub quotas: &'a QuotaMeter,
    pub actor: &'a Actor,
    pub now_ms: u64,
}

impl Attachments<'_> {
    pub async fn create(&self, request: AttachmentCreate) -> Result<Upload, Error> {
        let AttachmentCreate { name, size, conversation, to, content_type, avatar } = request;
        check_name(&name)?;
        let is_avatar = avatar == Some(true);
        let content_type = check_claim(&content_type.unwrap_or_default(), size, is_avatar)?;
        let (destination, limit) = match (is_avatar, conversation.is_some() || to.is_some()) {
            (true, true) => {
                return Err(Error::bad_field("avatar", "an avatar is for no conversation"));
            }
            (true, false) => {
                (Destination::Profile(self.actor.person()?.clone()), AVATAR_FILE_BYTES)
            }
            (false, _) => (self.writable(target(self.user(), conversation, to)?).await?, u64::MAX),
        };
        self.begin_upload((destination, limit), name, size, content_type).await
    }

    /// The conversation may not exist yet, or be frozen.
    pub async fn create_for_import(&self, upload: import::Upload) -> Result<Upload, Error> {
        let import::Upload { conversation, name, size, content_type } = upload;
        check_name(&name)?;
        let content_type = check_claim(&content_type.unwrap_or_default(), size, false)?;
        let destination = (Destination::Conversation(conversation), u64::MAX);
        self.begin_upload(destination, name, size, content_type).await
    }

    async fn begin_upload(
        &self,
        (destination, limit): (Destination, u64),
        name: String,
        size: u64,
        content_type: String,
    ) -> Result<Upload, Error> {
        let limit = limit.min(self.files.max_file_bytes());
        if limit > 0 && size > limit {
            let why = format!("this file has {size} bytes, and the limit is {limit}");
            return Err(ErrorCode::TooLarge.because(why).at("size"));
        }
        self.files.check_room(size).await?;
        let file =
            File { size, holders: 0, contents: Contents { content_type, ..Contents::default() } };
        let (attachment, row, expires_at) =
            self.add(destination, name, FileId(rand::random()), Some(file)).await?;
        Ok(Upload {
            attachment,
            upload_url: self.files.upload_url(attachment, &row, expires_at),
            expires_at,
        })
    }

    pub async fn forward(&self, request: AttachmentForward) -> Result<Forwarded, Error> {
        let AttachmentForward { seq, attachment, conversation, to, into, into_user } = request;
        let into = target(self.user(), into, into_user).map_err(|_| {
            Error::bad_field("into", "give either `into`, or `into_user` for a direct conversation")
        })?;
        let source = self.readable(conversation, to, seq, attachment).await?.attachment;
        let destination = self.writable(into).await.map_err(|refusal| refusal.at("into"))?;
        let (attachment, _, expires_at) =
            self.add(destination, source.name, source.file, None).await?;
        Ok(Forwarded { attachment, expires_at })
    }

    pub async fn get(
        &self,
        AttachmentGet { seq, attachment, conversation, to }: AttachmentGet,
    ) -> Result<Download, Error> {
        Ok(self
            .files
            .downloadable(&self.readable(conversation, to, seq, attachment).await?)
            .download)
    }

    fn user(&self) -> Option<&UserId> {
        self.actor.user.as_ref()
    }

    async fn writable(&self, target: Target) -> Result<Destination, Error> {
        let access = writing::check(
            self.store,
            self.deny,
            self.actor,
            (Operation::Send, target),
            self.now_ms,
        )
        .await?;
        Ok(Destination::Conversation(access.conversation))
    }

    async fn readable(
        &self,
        conversation: Option<ConversationId>,
        to: Option<UserId>,
        seq: u64,
        id: AttachmentId,
    ) -> Result<StoredFile, Error> {
        let access = conversation_access::read(
            self.store,
            self.user(),
            target(self.user(), conversation, to)?,
        )
        .await?;
        let absent =
            || ErrorCode::NotFound.because("no such message has this attachment").at("attachment");
        let is_there = |StoredFile { attachment, .. }: &StoredFile| {
            access.readable().contains(&seq)
                && attachment.state == State::Sent(seq)
                && attachment.destination == Destination::Conversation(access.conversation)
        };
        self.files.find_if_there(id).await?.filter(is_there).ok_or_else(absent)
    }

    /// Charges and stores a new attachment, and returns it with its expiry. `new` is its file, for an upload.
    async fn add(
        &self,
        destination: Destination,
        name: String,
        file: FileId,
        new: Option<File>,
    ) -> Result<(AttachmentId, Attachment, u64), Error> {
        let charge = new.as_ref().map_or(FORWARD_BYTES, |file| charge_for(file.size));
        if let Some(user) = self.user() {
            self.quotas.reserve(user, charge).await?;
        }
        let (id, expires_at) = (AttachmentId::random(), self.files.upload_expiry());
        let (owner, secret) = (self.user().cloned(), rand::random());
        let attachment =
            Attachment { destination, owner, file, name, secret, state: State::Unsent };
        // If only the first commit succeeds, nobody learns the id, and the row expires.
        let stored = async {
            let create = CreateAttachment { id, attachment: attachment.clone(), expires_at };
            self.lanes.commit_one(self.actor, create).await?;
            let new = new.map(|file| (file, expires_at));
            self.lanes.commit_one(self.actor, HoldFile { file, attachment: id, new }).await
        };
        let stored = stored.await;
        if let (Err(_), Some(user)) = (&stored, self.user()) {
            self.files.refund(user, charge).await;
        }
        stored.map(|_| (id, attachment, expires_at))
    }
}

fn check_name(name: &str) -> Result<(), Error> {
    check_size("name", name, FILE_NAME_BYTES)?;
    if name.trim().is_empty() {
        return Err(Error::bad_field("name", "a file needs a `name`"));
    }
    Ok(())
}

/// Fills in what each command's uploads have turned out to be.
pub async fn describe_all(store: &Store, actor: &Actor, commands: &mut [Command]) {
    for uploads in commands.iter_mut().filter_map(Command::uploads_mut) {
        uploads.described = describe(store, actor, uploads).await.map_err(Into::into);
    }
}

pub async fn describe(
    store: &Store,
    actor: &Actor,
    uploads: &Uploads,
) -> Result<Vec<Attached>, Error> {
    let slots = Vec::from_iter(uploads.ids.iter().copied().map(tables::attachment));
    let rows = store.get_many(slots).await.map_err(unavailable)?.into_iter();
    let unsent = |row| Attachment::check_unsent(row, actor.user.as_ref(), &uploads.destination);
    let rows: Vec<_> = rows.map(unsent).collect::<Result<_, _>>()?;
    let slots = Vec::from_iter(rows.iter().map(|row| tables::file(row.file)));
    let files = store.get_many(slots).await.map_err(unavailable)?;
    let describe = |((id, row), file): ((&AttachmentId, Attachment), Option<File>)| {
        let unfinished =
            || ErrorCode::Conflict.because(format!("the upload of {id} is not complete"));
        Ok(row.describe(*id, &file.filter(File::is_complete).ok_or_else(unfinished)?))
    };
    uploads.ids.iter().zip(rows).zip(files).map(describe).collect()
}
