//! One message of a Slack export.

use anyhow::Result;
use foldhash::HashMap;
use tidings_protocol::{Json, Name, UserId, admin::import::Message, limits::BODY_BYTES};

use super::{
    cards,
    conversations::Chat,
    files::FileIndex,
    markup::{self, Converted, Names},
    records,
    users::{Users, describe, shown_name},
};
use crate::{
    collector::Collector,
    emoji,
    history::StoredFile,
    links::Strictness,
    problems::{Place, quoted},
    time,
};

/// What Slack itself writes when somebody joins, leaves or changes a channel.
const NOTICES: [&str; 7] = [
    "channel_",
    "group_",
    "pinned_item",
    "unpinned_item",
    "bot_add",
    "bot_remove",
    "app_conversation_",
];

pub struct Context<'r, 'a, 'p> {
    pub collector: &'r mut Collector<'a, 'p>,
    pub users: &'r mut Users,
    /// Their names, by id.
    pub channels: &'r HashMap<String, String>,
    pub files: &'r FileIndex,
    pub chat: Chat,
}

impl Names for Context<'_, '_, '_> {
    fn user(&mut self, id: &str) -> Option<UserId> {
        self.users.id(self.collector, id)
    }

    fn channel(&self, id: &str) -> Option<&str> {
        self.channels.get(id).map(String::as_str)
    }
}

impl Context<'_, '_, '_> {
    pub fn take(&mut self, place: Place, record: records::Message) -> Result<()> {
        let subtype = record.subtype.as_deref().unwrap_or_default();
        if matches!(subtype, "message_changed" | "message_deleted" | "message_replied") {
            self.collector
                .history
                .summary
                .leave_out("earlier versions of edited or deleted messages");
            return Ok(());
        }
        if NOTICES.iter().any(|notice| subtype.starts_with(notice)) {
            self.collector
                .history
                .summary
                .leave_out("notices of joins and other changes to channels");
            return Ok(());
        }
        let now_ms = self.collector.settings.now_ms;
        let time = time::parse(&record.ts, None, now_ms)
            .and_then(|micros| Ok((micros, record.ts.parse::<Name>()?)));
        let Ok((micros, id)) = time.map_err(|why| self.collector.problems.error(place, "ts", why))
        else {
            return Ok(());
        };
        let thread =
            record.thread_ts.as_ref().and_then(|ts| ts.parse().ok()).filter(|root| *root != id);
        let mut message = Message { thread, ..Message::blank(id, micros / 1000) };
        let (origin, position) = ((place, Strictness::Slack), (self.chat.number, micros));
        // It stands for a deleted message that has replies.
        if subtype == "tombstone" {
            return self.collector.message(origin, position, message, Vec::new());
        }
        let Converted { mut text, mentions } = markup::convert(&cards::full_text(&record), self);
        let attached = record
            .files
            .iter()
            .flatten()
            .chain(record.file.iter().filter(|_| subtype != "file_comment"));
        let mut files =
            Vec::from_iter(attached.filter_map(|file| self.file(place, file, &mut text)));
        if text.is_empty() && files.is_empty() && record.thread_ts.is_none() {
            self.collector
                .history
                .summary
                .leave_out("messages with no text or file, such as calls");
            return Ok(());
        }
        if text.is_empty() && subtype == "huddle_thread" {
            text = "[huddle]".into();
        }
        let edited = record
            .edited
            .as_ref()
            .and_then(|edited| time::parse(edited.ts.as_ref()?, None, now_ms).ok());
        (message.from, message.mentions) = (self.sender(place, &record), mentions);
        (message.edited_at, message.reactions) =
            (edited.map(|micros| micros / 1000), self.reactions(place, &record));
        message.pinned = self.chat.pins.contains(&record.ts)
            || record.pinned_to.is_some_and(|to| !to.is_empty());

        // Slack allows longer texts, so the rest follows in further messages.
        let mut rest = text.as_str();
        for part in 2.. {
            let body;
            (body, rest) = first_body(rest)?;
            let (from, thread) = (message.from.clone(), message.thread.clone());
            let next = format!("{:.100}/{part}", record.ts).parse().map_err(anyhow::Error::msg)?;
            let next = Message { from, thread, ..Message::blank(next, message.at) };
            let whole = Message { body: Some(body), ..std::mem::replace(&mut message, next) };
            let position = (self.chat.number, micros + part - 2);
            self.collector.message(origin, position, whole, std::mem::take(&mut files))?;
            if rest.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// `None` makes it a message of the system, as for an app that writes to two people.
    fn sender(&mut self, place: Place, record: &records::Message) -> Option<UserId> {
        let person =
            record.user.as_ref().or(record.comment.as_ref().and_then(|one| one.user.as_ref()));
        let (id, name) = match (person, &record.bot_id, &record.username) {
            (Some(id), ..) if id == "USLACKBOT" => (id.clone(), Some("Slackbot")),
            (Some(id), ..) => (id.clone(), record.user_profile.as_ref().and_then(shown_name)),
            // One webhook can post under several names.
            (None, bot, Some(name)) => {
                (format!("{}:{name}", bot.as_deref().unwrap_or("bot")), Some(&**name))
            }
            (None, bot, None) => (bot.clone()?, record.bot_profile.as_ref().and_then(shown_name)),
        };
        let user = self.user(&id)?;
        describe(self.collector, place, &user, name);
        self.chat.pair.as_ref().is_none_or(|pair| pair.contains(&user)).then_some(user)
    }

    fn reactions(&mut self, place: Place, record: &records::Message) -> Vec<(Name, UserId)> {
        let mut all = Vec::new();
        for records::Reaction { name, users, count } in record.reactions.iter().flatten() {
            let (users, Ok(reaction)) =
                (users.as_deref().unwrap_or_default(), emoji::reaction(name).parse::<Name>())
            else {
                continue;
            };
            if let Some(count) = count.filter(|count| *count > users.len()) {
                let why = format!(
                    "Slack names {} of the {count} who chose {}",
                    users.len(),
                    quoted(name)
                );
                self.collector.problems.warn(place, "reactions", why);
            }
            all.extend(users.iter().filter_map(|id| Some((reaction.clone(), self.user(id)?))));
        }
        all
    }

    /// A file that cannot be attached is named in the text instead.
    fn file(
        &mut self,
        place: Place,
        file: &records::File,
        text: &mut String,
    ) -> Option<StoredFile> {
        let id = file.id.as_deref().unwrap_or_default();
        let name =
            [&file.name, &file.title].into_iter().flatten().find(|name| !name.trim().is_empty());
        let name = name.map_or(id, String::as_str);
        let label = format!("{} ({id:.40})", quoted(name));
        // Slack makes the download of a post or a canvas anew, so its size says nothing.
        let is_upload = matches!(file.mode.as_deref(), None | Some("hosted" | "snippet"));
        let size =
            file.size.as_ref().and_then(|size| size.as_u64()).filter(|size| is_upload && *size > 0);
        let note = match (file.mode.as_deref(), self.files.find(self.collector, (id, name), size)) {
            (Some("tombstone"), _) => "[deleted file]".into(),
            (Some("external"), _) => {
                let link = file.url_private.as_deref().filter(|url| !url.contains("slack.com/"));
                link.map_or_else(|| format!("[file: {name}]"), |link| format!("{name} ({link})"))
            }
            (_, Err(why)) => {
                self.collector.problems.error(place, "files", format!("{label}: {why}"));
                format!("[file: {name}]")
            }
            (_, Ok(Some((archive, path)))) => {
                let content_type = file.mimetype.clone();
                match self.collector.file(StoredFile {
                    archive,
                    path,
                    name: name.into(),
                    content_type,
                    size: 0,
                }) {
                    Ok(file) => return Some(file),
                    Err(cause) => {
                        self.collector.problems.error(place, "files", format!("{label}: {cause}"))
                    }
                }
                format!("[file: {name}]")
            }
            (_, Ok(None)) => {
                let why = format!(
                    "{label} is neither in the export nor in --files, so only its name is kept"
                );
                self.collector.problems.warn(place, "files", why);
                self.collector.history.summary.leave_out("files that are missing");
                format!("[file: {name}]")
            }
        };
        text.extend([if text.is_empty() { "" } else { "\n" }, &note]);
        None
    }
}

/// As much of the text as fits a body, and the rest.
fn first_body(text: &str) -> Result<(Json, &str)> {
    let mut end = text.floor_char_boundary(BODY_BYTES);
    loop {
        let body = Json::of_text(&text[..end])?;
        if body.text().len() <= BODY_BYTES {
            return Ok((body, &text[end..]));
        }
        let shorter = &text[..text.floor_char_boundary(end * 7 / 8)];
        end = shorter
            .rfind(['\n', ' '])
            .filter(|at| *at > end / 2)
            .map_or(shorter.len(), |at| at + 1);
    }
}
