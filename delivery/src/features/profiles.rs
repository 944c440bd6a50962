//! A user's name, avatar, status and data.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, AttachmentId, Error, Json, UserId,
    limits::{AVATAR_BYTES, PROFILE_NAME_BYTES, STATUS_BYTES},
    request::ProfileSet,
    webhook::ProfileProposal,
};
use tidings_schema::{
    Lanes, StateUpdate,
    attachment::{Destination, State, avatar_path},
    file::FileId,
    record::Profile,
    tables,
};

use super::{
    attachments::{self, UploadReads, Uploads},
    common::validate,
};
use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Requester, Rule, StoredRequest},
};

/// `None` leaves a field as it is. An empty text and `null` data remove it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetProfile {
    user: UserId,
    name: Option<String>,
    avatar: Option<String>,
    status: Option<String>,
    data: Option<Json>,
    only_if_empty: bool,
    /// It replaces `avatar`.
    pub(super) upload: Option<Box<Uploads>>,
}

impl StoredRequest for ProfileSet {
    const ACTION: Action = Action::Update;
    type Command = SetProfile;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        validate::details(None, self.data.as_ref())?;
        let user = requester.actor.person()?.clone();
        if self.avatar.is_some() && self.avatar_attachment.is_some() {
            return Err(Error::bad_field(
                "avatar",
                "give `avatar` or `avatar_attachment`, not both",
            ));
        }
        let uploaded = self.avatar_attachment.map(avatar_path);
        Ok(SetProfile {
            upload: Uploads::new(
                self.avatar_attachment.into_iter().collect(),
                Destination::Profile(user.clone()),
            )?,
            user,
            name: self.name.as_deref().map(name).transpose()?,
            avatar: self.avatar.as_deref().map(avatar).transpose()?.or(uploaded),
            status: self.status.map(|status| line("status", &status, STATUS_BYTES)).transpose()?,
            data: self.data,
            only_if_empty: false,
        })
    }
}

fn line(field: &str, text: &str, limit: usize) -> Result<String, Error> {
    let text = text.trim();
    validate::size(field, text, limit)?;
    if text
        .contains(|letter: char| letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}'))
    {
        return Err(Error::bad_field(
            field,
            format!("`{field}` must be one line, without control characters"),
        ));
    }
    Ok(text.to_owned())
}

fn name(text: &str) -> Result<String, Error> {
    let name = line("name", text, PROFILE_NAME_BYTES)?;
    if !name.is_empty() && name.chars().all(is_invisible) {
        return Err(Error::bad_field("name", "`name` needs a character that can be seen"));
    }
    Ok(name)
}

/// Spaces, and the characters with which people fake a blank name.
fn is_invisible(letter: char) -> bool {
    letter.is_whitespace()
        || matches!(letter,
    '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
    | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}'
    | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e0fff}')
}

/// Makes one line of a token's name, and cuts it to the limit.
fn claimed(text: &str) -> Result<String, Error> {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    name(&text[..text.floor_char_boundary(PROFILE_NAME_BYTES)])
}

/// Apps put an avatar in a page as it is, so it must not be a `javascript:` or `data:` URL.
fn avatar(text: &str) -> Result<String, Error> {
    let text = line("avatar", text, AVATAR_BYTES)?;
    let scheme =
        text.split_once(':').map(|(scheme, _)| scheme).filter(|start| !start.contains('/'));
    if scheme.is_some_and(|scheme| !["http", "https"].contains(&&*scheme.to_ascii_lowercase())) {
        return Err(Error::bad_field(
            "avatar",
            "`avatar` must be an http or https address, or a path",
        ));
    }
    Ok(text)
}

impl SetProfile {
    /// Fills an empty profile from a token's claims. A claim that a profile cannot hold is left
    /// out, because it must not keep its user from logging in.
    pub fn from_claims(
        user: &UserId,
        claimed_name: Option<&str>,
        picture: Option<&str>,
    ) -> Option<Self> {
        let usable = |checked: Result<String, Error>| checked.ok().filter(|text| !text.is_empty());
        let (name, avatar) =
            (claimed_name.map(claimed).and_then(usable), picture.map(avatar).and_then(usable));
        (name.is_some() || avatar.is_some()).then(|| Self {
            user: user.clone(),
            name,
            avatar,
            status: None,
            data: None,
            only_if_empty: true,
            upload: None,
        })
    }

    pub(super) fn only_if_empty(self) -> Self {
        Self { only_if_empty: true, ..self }
    }

    /// Removes an uploaded avatar that this replaces, and returns the one that the profile then has.
    fn replace_upload(
        &self,
        old: &Profile,
        reads: UploadReads,
        draft: &mut Draft,
        actor: &Actor,
    ) -> Result<Option<(AttachmentId, FileId)>, Error> {
        // The same avatar comes again in a retry, and from a form that saves all of its fields.
        if self.avatar.is_none() || (self.avatar == old.avatar && old.avatar_attachment.is_some()) {
            return Ok(old.avatar_attachment);
        }
        let claim = self.upload.as_ref().map(|one| one.check(reads, draft, actor)).transpose()?;
        if let Some((id, file)) = old.avatar_attachment {
            attachments::remove(draft, id, file);
            draft.write(tables::uploads(&self.user).at(id).delete());
        }
        let attached = claim.map(|claim| claim.store(draft, State::Avatar)).unwrap_or_default();
        Ok(attached.first().map(|one| (one.id, one.file)))
    }

    /// The field that a rejection names.
    pub fn first_field(&self) -> &'static str {
        let texts = [("name", &self.name), ("avatar", &self.avatar), ("status", &self.status)];
        texts.into_iter().find(|(_, text)| text.is_some()).map_or("data", |(field, _)| field)
    }

    /// What the before-send hook is shown.
    pub fn proposal(&self) -> ProfileProposal {
        let Self { user: from, name, avatar, status, data, .. } = self.clone();
        ProfileProposal { from, name, avatar, status, data }
    }
}

impl Rule for SetProfile {
    type Reads = (Read<Profile>, UploadReads);

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.user)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        let upload = self.upload.as_ref().map(|upload| upload.reads(loader));
        (loader.read(tables::profile(&self.user)), upload.unwrap_or_default())
    }

    fn decide(&self, (profile, upload): Self::Reads, draft: &mut Draft, actor: &Actor) -> Decision {
        let old = draft.get(profile)?.unwrap_or_default();
        if self.only_if_empty && !old.is_empty() {
            return Ok(Outcome::Done);
        }
        let text = |new: &Option<String>, old: &Option<String>| {
            new.as_ref().or(old.as_ref()).filter(|text| !text.is_empty()).cloned()
        };
        let avatar_attachment = self.replace_upload(&old, upload, draft, actor)?;
        let new = Profile {
            avatar_attachment,
            name: text(&self.name, &old.name),
            avatar: text(&self.avatar, &old.avatar),
            status: text(&self.status, &old.status),
            data: self
                .data
                .as_ref()
                .or(old.data.as_ref())
                .filter(|data| data.text() != "null")
                .cloned(),
        };
        if new != old {
            draft.write(
                tables::profile(&self.user).put_or_delete(Some(&new).filter(|new| !new.is_empty())),
            );
            draft.announce(StateUpdate::Profile(self.user.clone(), new.name.clone()));
        }
        Ok(Outcome::Profile(self.user.clone(), Box::new(new)))
    }

    fn weight(&self) -> usize {
        4096
    }

    /// A stored outcome would also keep a copy of the profile after an erasure.
    fn is_idempotent(&self) -> bool {
        true
    }

    fn adds_content(&self) -> bool {
        true
    }
}
