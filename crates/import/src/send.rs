//! Hands a history to a server, and counts what becomes of it.

use std::io::Read;

use anyhow::{Context, Result};
use tidings_protocol::{
    AttachmentId, ConversationId, Error,
    admin::import::{Batch, Fate, Fates, Options, Upload},
};

use crate::{
    archive::Archive,
    batches::{Batcher, Outgoing},
    history::{History, StoredFile},
    problems::{Place, Problems, quoted},
    summary::{Counts, Summary},
};

const PLAIN_FILE: &str = "application/octet-stream";

/// Picks one kind of item from a summary.
type Kind = fn(&mut Summary) -> &mut Counts;

pub trait Server {
    fn batch(&self, batch: &Batch) -> Result<Fates>;

    /// Stores nothing. Each part has all members of its conversation.
    fn compare(&self, batch: &Batch) -> Result<Fates>;

    /// The inner error is the server's refusal of this one file.
    fn upload(&self, upload: &Upload, bytes: &mut dyn Read) -> Result<Result<AttachmentId, Error>>;
}

/// Stops at the first failure of the server. What it refuses is a problem, and the rest goes on.
pub fn send(
    history: History,
    (server, options): (&dyn Server, Options),
    problems: &mut Problems,
    progress: &mut dyn FnMut(&Summary),
) -> Result<Summary> {
    let History { users, chats, mut items, archives, summary } = history;
    let mut sender = Sender { server, archives, summary, problems, progress };
    let (mut batcher, mut items) =
        (Batcher::new(options, |batch| sender.send(batch)), items.sorted()?);
    users.into_values().try_for_each(|(place, user)| batcher.add_user(place, user))?;
    for number in 0..chats.len() {
        batcher.add_chat(number, &chats, &mut items)?;
    }
    batcher.flush()?;
    Ok(sender.summary)
}

struct Sender<'a, 'p> {
    server: &'a dyn Server,
    archives: Vec<Archive>,
    summary: Summary,
    problems: &'a mut Problems<'p>,
    progress: &'a mut dyn FnMut(&Summary),
}

impl Sender<'_, '_> {
    fn send(&mut self, mut outgoing: Outgoing) -> Result<()> {
        let mut messages = outgoing.parts.iter().flat_map(|part| &part.messages);
        if !outgoing.batch.options.dry_run && messages.any(|(_, files)| !files.is_empty()) {
            self.upload_files(&mut outgoing)?;
        }
        let fates = self.server.batch(&outgoing.batch)?;
        for (fate, place) in fates.users.iter().zip(&outgoing.users) {
            self.count(fate, *place, |all| &mut all.users);
        }
        for ((fates, origins), part) in
            fates.parts.iter().zip(&outgoing.parts).zip(&outgoing.batch.parts)
        {
            if origins.is_first {
                self.count(&fates.conversation, origins.conversation, |all| &mut all.conversations);
            }
            for (fate, place) in fates.members.iter().zip(&origins.members) {
                self.count(fate, *place, |all| &mut all.members);
            }
            for ((fate, (place, files)), message) in
                fates.messages.iter().zip(&origins.messages).zip(&part.messages)
            {
                self.count(fate, *place, |all| &mut all.messages);
                self.summary.reactions.add(fate, message.reactions.len());
                self.summary.files.add(fate, files.len());
            }
        }
        (self.progress)(&self.summary);
        Ok(())
    }

    fn count(&mut self, fate: &Fate, place: Place, kind: Kind) {
        match fate {
            Fate::New | Fate::Present => kind(&mut self.summary).add(fate, 1),
            Fate::Expired => {
                self.summary.leave_out("items older than the server's --history-retention")
            }
            Fate::Erased => self.summary.leave_out("items of users who were erased"),
            Fate::Empty => self.summary.leave_out("direct conversations with no message"),
            Fate::Refused(refusal) => self.problems.refuse(place, refusal),
        }
    }

    /// It first asks which messages are new, so that a second run uploads nothing again.
    fn upload_files(&mut self, Outgoing { batch, parts, .. }: &mut Outgoing) -> Result<()> {
        batch.options.dry_run = true;
        let fates = self.server.batch(batch)?;
        batch.options.dry_run = false;
        for ((fates, origins), part) in fates.parts.iter().zip(parts).zip(&mut batch.parts) {
            let all = fates.messages.iter().zip(&mut origins.messages).zip(&mut part.messages);
            for ((_, (place, files)), message) in all.filter(|((fate, _), _)| **fate == Fate::New) {
                for file in std::mem::take(files) {
                    match self.upload(fates.id, &file)? {
                        Ok(id) => {
                            message.attachments.push(id);
                            files.push(file);
                        }
                        Err(refusal) => {
                            let why =
                                format!("{} is left out: {}", quoted(&file.path), refusal.message);
                            self.problems.error(*place, "files", why);
                        }
                    }
                    (self.progress)(&self.summary);
                }
            }
        }
        Ok(())
    }

    /// A picture that is damaged or too large to decode is still kept, as a plain file.
    fn upload(
        &mut self,
        conversation: ConversationId,
        file: &StoredFile,
    ) -> Result<Result<AttachmentId, Error>> {
        let StoredFile { archive, path, name, content_type, size } = file.clone();
        let archive = &mut self.archives[archive];
        let label = archive.label(&path);
        let mut attempt = |content_type| {
            let upload = Upload { conversation, name: name.clone(), size, content_type };
            self.server.upload(&upload, &mut archive.file(&path)?.1)
        };
        let uploaded = attempt(content_type).and_then(|first| match first {
            Ok(id) => Ok(Ok(id)),
            Err(_) => attempt(Some(PLAIN_FILE.into())),
        });
        uploaded.with_context(|| format!("cannot upload {label:?}"))
    }
}
