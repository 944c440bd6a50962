//! Who is in a conversation is stored twice: in each user's list, and in the conversation's own rows.
//! Where damage has taken one, the other gives it back.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tidings_protocol::{ConversationId, EventId, History, Kind, Role, UserId};

use super::Mending;
use crate::{
    access::Access,
    format::decode,
    ids::kind_of,
    record::{ChannelHead, Head, Info, Membership},
    row::{Item, Key, Part, Row},
    tables::{self, Table},
};

#[derive(Default)]
pub struct Rosters {
    conversations: BTreeMap<ConversationId, Roster>,
    /// The access rows of the names that an earlier user has held.
    erased: BTreeSet<Key>,
}

#[derive(Default)]
struct Roster {
    /// The pair and the rule for history, if the conversation's row is there.
    info: Option<(Option<[UserId; 2]>, History)>,
    in_directory: Option<EventId>,
    state: Option<ChannelHead>,
    seats: BTreeMap<UserId, Seat>,
}

#[derive(Default)]
struct Seat {
    own: Option<Own>,
    is_in_members: bool,
    in_followers: Option<u64>,
}

/// What counts here of a user's own row.
struct Own {
    peer: Option<UserId>,
    role: Role,
    follow_number: u64,
}

/// What could be rebuilt only in part.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "lost", rename_all = "snake_case")]
pub enum Rebuilt {
    /// Its title, `data` and `external_id`.
    Details { conversation: ConversationId },
    /// The user's role, marks, mute and place in the history.
    Membership { conversation: ConversationId, user: UserId },
}

#[derive(Default)]
pub struct Mended {
    pub rows: Vec<Row>,
    pub rebuilt: Vec<Rebuilt>,
}

impl Rosters {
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

    /// `None` for a row that says nothing of a roster.
    pub fn observe(&mut self, row: &Row) -> Option<()> {
        let (partition, item, value) = (&row.key.partition, &row.key.item, row.value.as_ref()?);
        let owner = &partition.owner;
        match partition.table {
            Table::Conversations => {
                let Info { pair, history, .. } = decode(value).ok()?;
                self.roster(owner)?.info = Some((pair, history));
            }
            Table::Memberships if partition.bucket <= 1 => {
                let Membership { peer, role, follow_number, .. } = decode(value).ok()?;
                self.seat(item, owner)?.own = Some(Own { peer, role, follow_number });
            }
            Table::Members => self.seat(owner, item)?.is_in_members = true,
            Table::Followers => {
                let user = Part::Text(decode(value).ok()?);
                self.seat(owner, &user)?.in_followers = Item::from_part(item.clone());
            }
            Table::ChannelHeads => self.roster(owner)?.state = decode(value).ok(),
            Table::Directory => {
                let roster = self.conversations.entry(decode(value).ok()?).or_default();
                roster.in_directory = Item::from_part(item.clone());
            }
            Table::Access if decode::<Access>(value).ok()?.erased_at > 0 => {
                self.erased.insert(row.key.clone());
            }
            _ => return None,
        }
        Some(())
    }

    fn roster(&mut self, conversation: &Part) -> Option<&mut Roster> {
        Some(self.conversations.entry(Item::from_part(conversation.clone())?).or_default())
    }

    fn seat(&mut self, conversation: &Part, user: &Part) -> Option<&mut Seat> {
        let user = Item::from_part(user.clone())?;
        Some(self.roster(conversation)?.seats.entry(user).or_default())
    }

    /// Everybody who is in a conversation, once for each.
    pub fn users(&self) -> impl Iterator<Item = &UserId> {
        self.conversations.values().flat_map(|roster| roster.seats.keys())
    }

    /// `is_in_gap` says whether the newest version of a row may be lost.
    pub fn mend(self, heads: &Mending, is_in_gap: &dyn Fn(&Key) -> bool) -> Mended {
        let mut mended = Mended::default();
        for (id, roster) in self.conversations {
            let head = heads.head_of(id);
            // The janitor is still taking such a roster apart.
            if !head.deleted {
                Repair { id, head, is_in_gap, erased: &self.erased, mended: &mut mended }
                    .conversation(roster);
            }
        }
        mended
    }
}

struct Repair<'a> {
    id: ConversationId,
    head: Head,
    is_in_gap: &'a dyn Fn(&Key) -> bool,
    erased: &'a BTreeSet<Key>,
    mended: &'a mut Mended,
}

impl Repair<'_> {
    fn conversation(&mut self, mut roster: Roster) {
        let (kind, rows_before) = (kind_of(self.id), self.mended.rows.len());
        let Some((pair, history)) = roster.info.take().or_else(|| self.info(&roster)) else {
            return;
        };
        for user in pair.iter().flatten() {
            roster.seats.entry(user.clone()).or_default();
        }
        let (mut followers, mut follows_ever) = (0, 0);
        for (user, seat) in &roster.seats {
            if self.seat(user, seat, pair.as_ref(), history) {
                let number = seat.own.as_ref().map(|own| own.follow_number).or(seat.in_followers);
                followers += 1;
                follows_ever = follows_ever.max(number.map_or(0, |number| number + 1));
            }
        }
        let mut state = ChannelHead { head: self.head, ..roster.state.unwrap_or_default() };
        if kind == Kind::Channel {
            state.last_event = state.last_event.max(self.head.id);
            (state.followers, state.follows_ever) =
                (followers, follows_ever.max(state.follows_ever));
        }
        // Without it, a conversation that has lost all its members would begin at `seq` 1 again.
        let has_changed = self.mended.rows.len() > rows_before;
        if has_changed || (kind == Kind::Channel && roster.state != Some(state)) {
            self.mended.rows.push(tables::channel_head(self.id).put(&state));
        }
    }

    /// Writes the conversation's own row anew, with the rules that show and allow least.
    fn info(&mut self, roster: &Roster) -> Option<(Option<[UserId; 2]>, History)> {
        let mut owns =
            roster.seats.iter().filter_map(|(user, seat)| Some((user, seat.own.as_ref()?)));
        let info = match kind_of(self.id) {
            Kind::Direct => {
                let (user, own) = owns.next()?;
                let pair = [user.clone(), own.peer.as_ref().unwrap_or(user).clone()];
                Info { pair: Some(pair), ..Info::default() }
            }
            Kind::Group if roster.seats.is_empty() => return None,
            // A group without an owner is most likely the backend's.
            Kind::Group => {
                Info { managed: !owns.any(|(_, own)| own.role == Role::Owner), ..Info::default() }
            }
            Kind::Channel => {
                let (listed, title) = (roster.in_directory?, Some(self.id.to_string()));
                Info { history: History::All, listed, title, ..Info::default() }
            }
        };
        self.mended.rows.push(tables::info(self.id).put(&info));
        if info.pair.is_none() {
            self.mended.rebuilt.push(Rebuilt::Details { conversation: self.id });
        }
        Some((info.pair, info.history))
    }

    /// Returns whether the user is a member.
    fn seat(
        &mut self,
        user: &UserId,
        seat: &Seat,
        pair: Option<&[UserId; 2]>,
        history: History,
    ) -> bool {
        let (id, kind) = (self.id, kind_of(self.id));
        let number = seat.own.as_ref().map(|own| own.follow_number).or(seat.in_followers);
        let follower = number.map(|number| tables::followers(id, number).at(number));
        let (own, member) = (tables::membership(user, id), tables::members(id).at(user.clone()));
        let (is_listed, listing) = match (kind, &follower) {
            (Kind::Direct, _) => {
                (pair.is_some_and(|pair| pair.contains(user)), tables::info(id).key)
            }
            (Kind::Channel, Some(follower)) => (seat.in_followers.is_some(), follower.key.clone()),
            _ => (seat.is_in_members, member.key.clone()),
        };
        // A row is stale if its own deletion may be lost, and the other row cannot be.
        let is_stale = |row: &Key, other: &Key| (self.is_in_gap)(row) && !(self.is_in_gap)(other);
        let is_member = match (seat.own.is_some(), is_listed) {
            (true, true) => true,
            (true, false) => !is_stale(&own.key, &listing),
            (false, _) => {
                is_listed
                    && number.is_some() == (kind == Kind::Channel)
                    && !is_stale(&listing, &own.key)
            }
        };
        let lost_role =
            if kind == Kind::Channel && seat.is_in_members { Role::Admin } else { Role::Member };
        let role = seat.own.as_ref().map_or(lost_role, |own| own.role);
        if is_member && seat.own.is_none() {
            let membership = Membership { role, ..self.membership(user, seat, pair, history) };
            self.mended.rows.push(own.put(&membership));
            self.mended.rebuilt.push(Rebuilt::Membership { conversation: id, user: user.clone() });
        } else if !is_member && seat.own.is_some() {
            self.mended.rows.push(own.delete());
        }
        let belongs_in_members = is_member && (kind == Kind::Group || role > Role::Member);
        if belongs_in_members != seat.is_in_members {
            self.mended.rows.push(member.put_or_delete(belongs_in_members.then_some(&())));
        }
        if let Some(follower) = follower.filter(|_| kind == Kind::Channel && is_member != is_listed)
        {
            self.mended.rows.push(follower.put_or_delete(is_member.then_some(user)));
        }
        is_member
    }

    /// When the user joined is lost, so they read only what they could whenever that was.
    fn membership(
        &self,
        user: &UserId,
        seat: &Seat,
        pair: Option<&[UserId; 2]>,
        history: History,
    ) -> Membership {
        let kind = kind_of(self.id);
        let hides = match kind {
            Kind::Direct => self.erased.contains(&tables::access(user).key),
            _ => history == History::Joined,
        };
        let hidden_seq = if hides { self.head.seq } else { 0 };
        // After an erasure the pair has one name twice, and so has a user's chat with themselves.
        let peer = pair
            .filter(|[a, b]| crate::ids::direct(a, b) == self.id)
            .map(|[a, b]| if a == user { b.clone() } else { a.clone() });
        Membership {
            peer,
            joined: self.head.id,
            follow_number: seat.in_followers.unwrap_or(0),
            hidden_seq,
            delivered_seq: hidden_seq,
            read_seq: hidden_seq,
            has_written: true,
            head: if kind == Kind::Channel { Head::default() } else { self.head },
            ..Membership::default()
        }
    }
}
