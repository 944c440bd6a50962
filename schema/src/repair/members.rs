//! Repairs member lists. Membership is stored twice, in each user's list and in the conversation's
//! own rows, so a damaged copy can be rebuilt from the other.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tidings_protocol::{ConversationId, EventId, History, Kind, Role, UserId};

use super::history::HistoryRepair;
use crate::{
    access::Access,
    format::decode,
    ids::kind_of,
    record::{ChannelHead, Head, Info, Membership},
    row::{Item, Key, Part, Row},
    tables::{self, Table},
};

#[derive(Default)]
pub struct MemberRepair {
    conversations: BTreeMap<ConversationId, ConversationRows>,
    /// The keys of the access rows of names whose earlier user was erased.
    erased: BTreeSet<Key>,
}

#[derive(Default)]
struct ConversationRows {
    /// The direct pair and the history setting, if the conversation's row survives.
    info: Option<(Option<[UserId; 2]>, History)>,
    in_directory: Option<EventId>,
    state: Option<ChannelHead>,
    members: BTreeMap<UserId, MemberRows>,
}

#[derive(Default)]
struct MemberRows {
    user_row: Option<UserRow>,
    is_in_members: bool,
    in_followers: Option<u64>,
}

/// The fields of a user's membership row that the repair needs.
struct UserRow {
    peer: Option<UserId>,
    role: Role,
    follow_number: u64,
}

/// A row that could be rebuilt only in part.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "lost", rename_all = "snake_case")]
pub enum Rebuilt {
    /// The conversation's title, `data` and `external_id` are lost.
    Details { conversation: ConversationId },
    /// The user's role, read marks, mute and start of history are lost.
    Membership { conversation: ConversationId, user: UserId },
}

#[derive(Default)]
pub struct Repaired {
    pub rows: Vec<Row>,
    pub rebuilt: Vec<Rebuilt>,
}

impl MemberRepair {
    /// The tables whose rows [`Self::observe`] must see.
    pub const TABLES: [Table; 7] = [
        Table::Conversations,
        Table::Memberships,
        Table::Members,
        Table::Followers,
        Table::ChannelHeads,
        Table::Directory,
        Table::Access,
    ];

    /// Returns `None` for a row that says nothing about membership.
    pub fn observe(&mut self, row: &Row) -> Option<()> {
        let (partition, item, value) = (&row.key.partition, &row.key.item, row.value.as_ref()?);
        let owner = &partition.owner;
        match partition.table {
            Table::Conversations => {
                let Info { pair, history, .. } = decode(value).ok()?;
                self.stored(owner)?.info = Some((pair, history));
            }
            Table::Memberships if partition.bucket <= 1 => {
                let Membership { peer, role, follow_number, .. } = decode(value).ok()?;
                self.member_rows(item, owner)?.user_row =
                    Some(UserRow { peer, role, follow_number });
            }
            Table::Members => self.member_rows(owner, item)?.is_in_members = true,
            Table::Followers => {
                let user = Part::Text(decode(value).ok()?);
                self.member_rows(owner, &user)?.in_followers = Item::from_part(item.clone());
            }
            Table::ChannelHeads => self.stored(owner)?.state = decode(value).ok(),
            Table::Directory => {
                let stored = self.conversations.entry(decode(value).ok()?).or_default();
                stored.in_directory = Item::from_part(item.clone());
            }
            Table::Access if decode::<Access>(value).ok()?.erased_at > 0 => {
                self.erased.insert(row.key.clone());
            }
            _ => return None,
        }
        Some(())
    }

    fn stored(&mut self, conversation: &Part) -> Option<&mut ConversationRows> {
        Some(self.conversations.entry(Item::from_part(conversation.clone())?).or_default())
    }

    fn member_rows(&mut self, conversation: &Part, user: &Part) -> Option<&mut MemberRows> {
        let user = Item::from_part(user.clone())?;
        Some(self.stored(conversation)?.members.entry(user).or_default())
    }

    /// Returns every member of every conversation, with repeats.
    pub fn users(&self) -> impl Iterator<Item = &UserId> {
        self.conversations.values().flat_map(|stored| stored.members.keys())
    }

    /// `is_in_gap` says whether the newest version of a row may be lost.
    pub fn repair(self, heads: &HistoryRepair, is_in_gap: &dyn Fn(&Key) -> bool) -> Repaired {
        let mut repaired = Repaired::default();
        for (id, stored) in self.conversations {
            let head = heads.head_of(id);
            // The janitor is still removing the members of a deleted conversation.
            if !head.deleted {
                ConversationRepair {
                    id,
                    head,
                    is_in_gap,
                    erased: &self.erased,
                    repaired: &mut repaired,
                }
                .conversation(stored);
            }
        }
        repaired
    }
}

struct ConversationRepair<'a> {
    id: ConversationId,
    head: Head,
    is_in_gap: &'a dyn Fn(&Key) -> bool,
    erased: &'a BTreeSet<Key>,
    repaired: &'a mut Repaired,
}

impl ConversationRepair<'_> {
    fn conversation(&mut self, mut stored: ConversationRows) {
        let (kind, rows_before) = (kind_of(self.id), self.repaired.rows.len());
        let Some((pair, history)) = stored.info.take().or_else(|| self.info(&stored)) else {
            return;
        };
        for user in pair.iter().flatten() {
            stored.members.entry(user.clone()).or_default();
        }
        let (mut followers, mut follows_ever) = (0, 0);
        for (user, member_rows) in &stored.members {
            if self.member_rows(user, member_rows, pair.as_ref(), history) {
                let number = member_rows
                    .user_row
                    .as_ref()
                    .map(|user_row| user_row.follow_number)
                    .or(member_rows.in_followers);
                followers += 1;
                follows_ever = follows_ever.max(number.map_or(0, |number| number + 1));
            }
        }
        let mut state = ChannelHead { head: self.head, ..stored.state.unwrap_or_default() };
        if kind == Kind::Channel {
            state.last_event = state.last_event.max(self.head.id);
            (state.followers, state.follows_ever) =
                (followers, follows_ever.max(state.follows_ever));
        }
        // Without a head row, a conversation that has lost all its members would restart at `seq`
        // 1.
        let has_changed = self.repaired.rows.len() > rows_before;
        if has_changed || (kind == Kind::Channel && stored.state != Some(state)) {
            self.repaired.rows.push(tables::channel_head(self.id).put(&state));
        }
    }

    /// Rebuilds the conversation's own row, with the most restrictive settings.
    fn info(&mut self, stored: &ConversationRows) -> Option<(Option<[UserId; 2]>, History)> {
        let mut user_rows = stored
            .members
            .iter()
            .filter_map(|(user, member_rows)| Some((user, member_rows.user_row.as_ref()?)));
        let info = match kind_of(self.id) {
            Kind::Direct => {
                let (user, user_row) = user_rows.next()?;
                let pair = [user.clone(), user_row.peer.as_ref().unwrap_or(user).clone()];
                Info { pair: Some(pair), ..Info::default() }
            }
            Kind::Group if stored.members.is_empty() => return None,
            // A group without an owner is most likely the backend's.
            Kind::Group => Info {
                managed: !user_rows.any(|(_, user_row)| user_row.role == Role::Owner),
                ..Info::default()
            },
            Kind::Channel => {
                let (listed, title) = (stored.in_directory?, Some(self.id.to_string()));
                Info { history: History::All, listed, title, ..Info::default() }
            }
        };
        self.repaired.rows.push(tables::info(self.id).put(&info));
        if info.pair.is_none() {
            self.repaired.rebuilt.push(Rebuilt::Details { conversation: self.id });
        }
        Some((info.pair, info.history))
    }

    /// Makes the user's rows agree, and returns whether the user is a member.
    fn member_rows(
        &mut self,
        user: &UserId,
        member_rows: &MemberRows,
        pair: Option<&[UserId; 2]>,
        history: History,
    ) -> bool {
        let (id, kind) = (self.id, kind_of(self.id));
        let number = member_rows
            .user_row
            .as_ref()
            .map(|user_row| user_row.follow_number)
            .or(member_rows.in_followers);
        let follower = number.map(|number| tables::followers(id, number).at(number));
        let (user_row, member) =
            (tables::membership(user, id), tables::old_members(id).at(user.clone()));
        let (is_listed, listing) = match (kind, &follower) {
            (Kind::Direct, _) => {
                (pair.is_some_and(|pair| pair.contains(user)), tables::info(id).key)
            }
            (Kind::Channel, Some(follower)) => {
                (member_rows.in_followers.is_some(), follower.key.clone())
            }
            _ => (member_rows.is_in_members, member.key.clone()),
        };
        // A row is stale if its own deletion may be lost, and the other row cannot be.
        let is_stale = |row: &Key, other: &Key| (self.is_in_gap)(row) && !(self.is_in_gap)(other);
        let is_member = match (member_rows.user_row.is_some(), is_listed) {
            (true, true) => true,
            (true, false) => !is_stale(&user_row.key, &listing),
            (false, _) => {
                is_listed
                    && number.is_some() == (kind == Kind::Channel)
                    && !is_stale(&listing, &user_row.key)
            }
        };
        let lost_role = if kind == Kind::Channel && member_rows.is_in_members {
            Role::Admin
        } else {
            Role::Member
        };
        let role = member_rows.user_row.as_ref().map_or(lost_role, |user_row| user_row.role);
        if is_member && member_rows.user_row.is_none() {
            let membership =
                Membership { role, ..self.membership(user, member_rows, pair, history) };
            self.repaired.rows.push(user_row.put(&membership));
            self.repaired
                .rebuilt
                .push(Rebuilt::Membership { conversation: id, user: user.clone() });
        } else if !is_member && member_rows.user_row.is_some() {
            self.repaired.rows.push(user_row.delete());
        }
        let belongs_in_members = is_member && (kind == Kind::Group || role > Role::Member);
        if belongs_in_members != member_rows.is_in_members {
            self.repaired.rows.push(member.put_or_delete(belongs_in_members.then_some(&())));
        }
        if let Some(follower) = follower.filter(|_| kind == Kind::Channel && is_member != is_listed)
        {
            self.repaired.rows.push(follower.put_or_delete(is_member.then_some(user)));
        }
        is_member
    }

    /// Rebuilds a membership. The time of joining is lost, so the user may read only what they
    /// could have read whenever they joined.
    fn membership(
        &self,
        user: &UserId,
        member_rows: &MemberRows,
        pair: Option<&[UserId; 2]>,
        history: History,
    ) -> Membership {
        let kind = kind_of(self.id);
        let hides = match kind {
            Kind::Direct => self.erased.contains(&tables::access(user).key),
            _ => history == History::Joined,
        };
        let hidden_seq = if hides { self.head.seq } else { 0 };
        // After an erasure the pair has one name twice, as does a user's chat with themselves.
        let peer = pair
            .filter(|[a, b]| crate::ids::direct(a, b) == self.id)
            .map(|[a, b]| if a == user { b.clone() } else { a.clone() });
        Membership {
            peer,
            joined: self.head.id,
            follow_number: member_rows.in_followers.unwrap_or(0),
            hidden_seq,
            delivered_seq: hidden_seq,
            read_seq: hidden_seq,
            has_written: true,
            head: if kind == Kind::Channel { Head::default() } else { self.head },
            ..Membership::default()
        }
    }
}
