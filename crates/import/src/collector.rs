//! Takes the records of any format in any order, and checks what all formats have in common.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use anyhow::Result;
use foldhash::HashMap;
use tidings_delivery::features::import::{ImportConversation, profile};
use tidings_protocol::{
    JoinRule, Mentions, Name, Role, UserId,
    admin::import::{Conversation, Details, Message, User, check_json},
    limits::{
        ATTACHMENTS, DISTINCT_REACTIONS, FILE_NAME_BYTES, MENTIONS, PINS, REACTIONS_PER_MESSAGE,
        REACTIONS_PER_USER,
    },
};

use crate::{
    archive::Archive,
    crowding,
    history::{Chat, History, Item, Position, Queued, ReadUpTo, StoredFile},
    links::{Links, Strictness},
    pairs,
    problems::{Place, Problems, quoted},
    settings::Settings,
    sorter::Sorter,
    summary::Summary,
    user_map::UserMap,
};

/// A conversation's record. A direct one gets its pair from its members, who may come later.
#[derive(Clone, PartialEq)]
pub enum Definition {
    Direct,
    Group(Details),
    Channel(Details),
}

#[derive(Default)]
struct Draft {
    id: String,
    has_record: bool,
    definition: Option<Definition>,
    /// Each with their first message. They are kept only while it may be a direct conversation.
    senders: BTreeMap<UserId, Place>,
    pins: usize,
    /// The members in the export that reaches furthest, after the last day that it has.
    latest_members: Option<(String, BTreeSet<UserId>)>,
}

pub struct Collector<'a, 'p> {
    pub settings: &'a Settings,
    pub problems: &'a mut Problems<'p>,
    pub user_map: UserMap,
    pub history: History,
    links: Links,
    by_id: HashMap<String, usize>,
    /// One for each of the history's chats.
    drafts: Vec<Draft>,
    progress: &'a mut dyn FnMut(&Summary),
}

impl<'a, 'p> Collector<'a, 'p> {
    pub fn new(
        settings: &'a Settings,
        problems: &'a mut Problems<'p>,
        progress: &'a mut dyn FnMut(&Summary),
    ) -> Result<Self> {
        let user_map =
            UserMap::new(settings.user_map.as_deref(), settings.tenant.clone(), problems)?;
        let (users, chats, archives, summary, by_id, drafts) = Default::default();
        let history = History { users, chats, items: Sorter::new()?, archives, summary };
        Ok(Self {
            settings,
            problems,
            user_map,
            history,
            links: Links::new()?,
            by_id,
            drafts,
            progress,
        })
    }

    pub fn add_archive(&mut self, archive: Archive) -> usize {
        self.history.archives.push(archive);
        self.history.archives.len() - 1
    }

    /// Of two records for one user, the first counts.
    pub fn user(&mut self, place: Place, user: User) {
        let data = user.data.iter().try_for_each(|data| check_json("data", data));
        if let Err(refusal) = data.and_then(|()| profile(&user).map(drop)) {
            return self.problems.refuse(place, &refusal);
        }
        if user.name.is_some()
            || user.avatar.is_some()
            || user.status.is_some()
            || user.data.is_some()
        {
            self.history.users.entry(user.user.clone()).or_insert((place, user));
        }
    }

    /// The number of the conversation with this id.
    pub fn chat(&mut self, place: Place, id: &str) -> usize {
        if let Some(chat) = self.by_id.get(id) {
            return *chat;
        }
        self.by_id.insert(id.into(), self.drafts.len());
        self.drafts.push(Draft { id: id.into(), ..Draft::default() });
        self.history.chats.push(Chat { place, ..Chat::default() });
        self.drafts.len() - 1
    }

    /// `None` is for a record whose problems are reported already.
    pub fn define(&mut self, place: Place, chat: usize, definition: Option<Definition>) {
        let (draft, first) = (&mut self.drafts[chat], &mut self.history.chats[chat].place);
        if !draft.has_record {
            (draft.has_record, draft.definition, *first) = (true, definition, place);
        } else if definition.is_some() && draft.definition != definition {
            let why = format!("{} has another conversation of this id", self.problems.name(*first));
            self.problems.error(place, "id", why);
            // Nobody can tell whose the members and messages are.
            draft.definition = None;
        }
    }

    /// Of two roles, the higher counts.
    pub fn member(&mut self, place: Place, chat: usize, user: UserId, role: Role) {
        let (_, known) = self.history.chats[chat].members.entry(user).or_insert((place, role));
        *known = role.max(*known);
    }

    /// Notes who was a member when a Slack export was made. `day` is the last that it has.
    pub fn members_on(&mut self, chat: usize, day: &str, users: BTreeSet<UserId>) {
        self.history.chats[chat].is_slack = true;
        let latest = &mut self.drafts[chat].latest_members;
        if !users.is_empty() && latest.as_ref().is_none_or(|(known, _)| known.as_str() <= day) {
            *latest = Some((day.into(), users));
        }
    }

    pub fn read_until(&mut self, chat: usize, user: UserId, micros: u64) {
        self.history.chats[chat].raise_mark(user, ReadUpTo(Position::end_of(micros), None));
    }

    pub fn read_through(
        &mut self,
        place: Place,
        chat: usize,
        user: UserId,
        id: Name,
    ) -> Result<()> {
        self.links.add_reader(chat, id, place, user)
    }

    /// Finds a file, and fills in its size.
    pub fn file(&mut self, mut file: StoredFile) -> io::Result<StoredFile> {
        file.size = self.history.archives[file.archive].file(&file.path)?.0;
        file.name.truncate(file.name.floor_char_boundary(FILE_NAME_BYTES));
        let why = match self.settings.max_file_bytes {
            0 => "the server stores no files; give it a bucket with --s3-url".into(),
            most if file.size > most => {
                format!("it has {} bytes, and the server's --max-file-size is {most}", file.size)
            }
            _ => return Ok(file),
        };
        Err(io::Error::new(io::ErrorKind::FileTooLarge, why))
    }

    /// `message.at` is `micros` in milliseconds.
    pub fn message(
        &mut self,
        (place, strictness): (Place, Strictness),
        (chat, micros): (usize, u64),
        mut message: Message,
        mut files: Vec<StoredFile>,
    ) -> Result<()> {
        if let Some(Err(refusal)) = message.body.as_ref().map(|body| check_json("body", body)) {
            self.problems.refuse(place, &refusal);
            return Ok(());
        }
        if files.len() > ATTACHMENTS {
            self.problems.error(
                place,
                "files",
                format!("a message may have at most {ATTACHMENTS}"),
            );
            files.truncate(ATTACHMENTS);
        }
        self.warn_of_limits(place, chat, &mut message);
        let draft = &mut self.drafts[chat];
        if matches!(draft.definition, None | Some(Definition::Direct))
            && let Some(sender) = &message.from
        {
            draft.senders.entry(sender.clone()).or_insert(place);
        }
        let position = Position { micros, is_reply: message.thread.is_some(), place };
        if let Some(sender) = &message.from {
            let firsts = &mut self.history.chats[chat].firsts;
            if firsts.get(sender).is_none_or(|(first, _)| position < *first) {
                firsts.insert(sender.clone(), (position, message.id.clone()));
            }
        }
        let last = &mut self.history.chats[chat].last;
        *last = last.take().max(Some(ReadUpTo(position, Some(message.id.clone()))));
        self.links.add_message(chat, position, &message, strictness)?;

        let summary = &mut self.history.summary;
        summary.messages.found += 1;
        summary.reactions.found += message.reactions.len() as u64;
        summary.files.found += files.len() as u64;
        (self.progress)(summary);
        let json = serde_json::to_string(&message)?;
        let bytes = json.capacity() + files.len() * FILE_NAME_BYTES;
        self.history
            .items
            .push(Queued { chat, item: Item::Message(position, json, files), source: chat }, bytes)
    }

    /// A message is worth more than its last reaction or mention, so it goes in without them.
    fn warn_of_limits(&mut self, place: Place, chat: usize, message: &mut Message) {
        let mut warn = |field, limit: String| {
            self.problems.warn(place, field, format!("{limit}, so the others are left out"));
        };
        if let Some(Mentions::Users(users)) = &mut message.mentions
            && users.len() > MENTIONS
        {
            users.truncate(MENTIONS);
            warn("mentions", format!("a message may mention {MENTIONS} users"));
        }
        self.drafts[chat].pins += usize::from(message.pinned);
        if message.pinned && self.drafts[chat].pins == PINS + 1 {
            warn("pinned", format!("a conversation may have {PINS} pins"));
        }
        if message.reactions.len() <= REACTIONS_PER_USER {
            return;
        }
        let (mut kinds, mut by_user) = (HashMap::default(), HashMap::<UserId, usize>::default());
        let given = message.reactions.len();
        message.reactions.retain(|(reaction, user)| {
            let (next, own) = (kinds.len(), by_user.entry(user.clone()).or_default());
            let fits = *own < REACTIONS_PER_USER
                && *kinds.entry(reaction.clone()).or_insert(next) < DISTINCT_REACTIONS;
            *own += usize::from(fits);
            fits
        });
        message.reactions.truncate(REACTIONS_PER_MESSAGE);
        if message.reactions.len() < given {
            warn(
                "reactions",
                format!(
                    "a message may have {REACTIONS_PER_MESSAGE}, of {DISTINCT_REACTIONS} kinds, and \
                     {REACTIONS_PER_USER} by one user"
                ),
            );
        }
    }

    /// Checks what only the whole input can tell.
    pub fn finish(self) -> Result<History> {
        let Self { settings, problems, user_map, mut history, links, drafts, .. } = self;
        user_map.finish(problems)?;
        for (chat, draft) in history.chats.iter_mut().zip(drafts) {
            let conversation = draft.finish(chat, problems);
            let is_valid = |one: &Conversation| {
                let planned = ImportConversation::plan(one, settings.tenant.as_ref());
                planned.inspect_err(|refusal| problems.refuse(chat.place, refusal)).is_ok()
            };
            chat.conversation = conversation.filter(is_valid);
        }
        crowding::check(&mut history.chats, problems);
        for chat in history.chats.iter().filter(|chat| chat.conversation.is_some()) {
            history.summary.conversations.found += 1;
            history.summary.members.found += chat.joining().count() as u64;
        }
        history.summary.users.found = history.users.len() as u64;
        links.resolve(&mut history, problems)?;
        for chat in &history.chats {
            for user in chat.marks.keys().filter(|user| !chat.members.contains_key(*user)) {
                let why = format!("{} is not one, so their read mark is left out", quoted(user));
                problems.warn(chat.place, "members", why);
            }
        }
        pairs::merge(&mut history)?;
        Ok(history)
    }
}

impl Draft {
    fn finish(self, chat: &mut Chat, problems: &mut Problems) -> Option<Conversation> {
        if !self.has_record {
            let why = format!("no conversation has the id {}", quoted(&self.id));
            problems.error(chat.place, "conversation", why);
        }
        let users = Vec::from_iter(chat.members.keys().cloned());
        let pair = match (self.definition?, users.as_slice()) {
            (Definition::Channel(details), _) => return Some(Conversation::Channel(details)),
            (Definition::Group(details), _) => {
                if let Some((_, latest)) = &self.latest_members
                    && details.join != JoinRule::Open
                {
                    for user in users.iter().filter(|user| !latest.contains(*user)) {
                        let why = format!(
                            "{} is not one in the later export, and is left out",
                            quoted(user)
                        );
                        problems.warn(chat.place, "members", why);
                        chat.members.remove(user);
                    }
                }
                if users.is_empty() && details.join != JoinRule::Open && chat.last.is_some() {
                    problems.warn(chat.place, "members", "it has none, so no user will see it");
                }
                return Some(Conversation::Group(details));
            }
            (_, [only]) => [only.clone(), only.clone()],
            (_, [first, second]) => [first.clone(), second.clone()],
            _ => {
                let why = format!("a direct conversation has one or two, not {}", users.len());
                problems.error(chat.place, "members", why);
                return None;
            }
        };
        chat.direct_id = Some(self.id);
        for (sender, place) in self.senders.iter().filter(|(user, _)| !pair.contains(user)) {
            let why = format!("{} is not in this direct conversation", quoted(sender));
            problems.error(*place, "from", why);
        }
        Some(Conversation::Direct(pair))
    }
}
