//! Repairs one conversation's member lists. Membership is stored twice, in each user's list and in
//! the conversation's own rows, so a damaged copy can be rebuilt from the other.

use std::collections::BTreeSet;

use tidings_protocol::{ConversationId, EventId, History, Kind, Role, Tenant, UserId};

use super::members::{ConversationRows, MemberRows, Rebuilt, Repaired, UserRow};
use crate::{
    ids::kind_of,
    record::{ChannelHead, Head, Info, Membership, Preferences, Roster},
    row::Key,
    tables,
};

pub(super) struct ConversationRepair<'a> {
    pub id: ConversationId,
    pub head: Head,
    pub is_large: bool,
    /// Without one, the first release's rows list the members, as in a folder that is not migrated.
    pub has_roster: bool,
    pub has_tenants: bool,
    pub is_in_gap: &'a dyn Fn(&Key) -> bool,
    pub erased: &'a BTreeSet<Key>,
    pub repaired: &'a mut Repaired,
}

impl ConversationRepair<'_> {
    pub fn conversation(&mut self, mut stored: ConversationRows) {
        let (kind, rows_before) = (kind_of(self.id), self.repaired.rows.len());
        let Some((pair, history)) = stored.info.take().or_else(|| self.info(&stored)) else {
            return;
        };
        for user in pair.iter().flatten() {
            stored.members.entry(user.clone()).or_default();
        }
        let mut state = ChannelHead { head: self.head, ..stored.state.unwrap_or_default() };
        if self.has_log() {
            let highest = stored.members.values().filter_map(|rows| self.number(rows)).max();
            state.follows_ever = state.follows_ever.max(highest.map_or(0, |number| number + 1));
            state.last_event = state.last_event.max(self.head.id);
            (state.followers, state.is_large) = (0, self.is_large);
        }
        let mut roster = Roster::default();
        for (user, rows) in &stored.members {
            if !self.is_member(user, rows, pair.as_ref()) {
                self.remove(user, rows);
                continue;
            }
            let rebuilt;
            let member = match self.current(rows) {
                Some(member) => member,
                None => {
                    let number = self.number(rows).unwrap_or(state.follows_ever);
                    state.follows_ever += u64::from(self.has_log() && number == state.follows_ever);
                    rebuilt = self.rebuild(user, rows, number, pair.as_ref(), history);
                    &rebuilt
                }
            };
            self.align(user, rows, Some(member));
            state.followers += u64::from(self.has_log());
            if kind != Kind::Direct && (!self.has_log() || member.role > Role::Member) {
                roster.users.push(user.clone());
            }
            roster.numbers.extend(self.is_large.then_some(member.follow_number));
            roster
                .walked_in
                .extend((self.is_large && member.walked_in).then_some(member.follow_number));
            roster
                .notified
                .extend((self.has_log() && member.is_notified).then_some(member.follow_number));
        }
        let listed = stored.members.iter().filter(|(_, rows)| self.is_in_roster(rows));
        let users = listed.map(|(user, _)| user.clone()).collect();
        if roster != (Roster { users, ..*stored.roster.unwrap_or_default() }) {
            let kept = Some(&roster).filter(|roster| !roster.is_empty());
            self.repaired.rows.push(tables::roster(self.id).put_or_delete(kept));
        }
        // Without a head row, a conversation that has lost all its members would restart at `seq`
        // 1.
        let has_changed = self.repaired.rows.len() > rows_before;
        if has_changed || (self.has_log() && stored.state != Some(state)) {
            self.repaired.rows.push(tables::channel_head(self.id).put(&state));
        }
    }

    fn has_log(&self) -> bool {
        self.is_large || kind_of(self.id) == Kind::Channel
    }

    fn is_in_roster(&self, rows: &MemberRows) -> bool {
        if self.has_roster { rows.is_in_roster } else { rows.is_in_old_members }
    }

    /// The user's row, unless it dates from before the group became large.
    fn current<'r>(&self, rows: &'r MemberRows) -> Option<&'r UserRow> {
        rows.user_row.as_ref().filter(|row| row.large_group.is_some() == self.is_large)
    }

    /// The user's number in a channel or a large group.
    fn number(&self, rows: &MemberRows) -> Option<u64> {
        let own = self.current(rows).map(|row| row.follow_number);
        own.or(rows.in_followers.iter().copied().max()).filter(|_| self.has_log())
    }

    /// Rebuilds the conversation's own row, with the most restrictive settings.
    fn info(&mut self, stored: &ConversationRows) -> Option<(Option<[UserId; 2]>, History)> {
        let mut user_rows = stored
            .members
            .iter()
            .filter_map(|(user, member_rows)| Some((user, member_rows.user_row.as_ref()?)));
        let tenant =
            stored.members.keys().find_map(|user| Tenant::of(user)).filter(|_| self.has_tenants);
        let info = match kind_of(self.id) {
            Kind::Direct => {
                let (user, user_row) = user_rows.next()?;
                let pair = [user.clone(), user_row.peer.as_ref().unwrap_or(user).clone()];
                Info { pair: Some(pair), ..Info::default() }
            }
            Kind::Group if stored.members.is_empty() => return None,
            // Without its tenant, a channel would be open to every tenant.
            _ if self.has_tenants && tenant.is_none() => return None,
            // A group without an owner is most likely the backend's.
            Kind::Group => Info {
                managed: !user_rows.any(|(_, user_row)| user_row.role == Role::Owner),
                tenant,
                ..Info::default()
            },
            Kind::Channel => {
                let (listed, title) = (stored.in_directory?, Some(self.id.to_string()));
                Info { history: History::All, listed, title, tenant, ..Info::default() }
            }
        };
        self.repaired.rows.push(tables::info(self.id).put(&info));
        if info.pair.is_none() {
            self.repaired.rebuilt.push(Rebuilt::Details { conversation: self.id });
        }
        Some((info.pair, info.history))
    }

    fn is_member(&self, user: &UserId, rows: &MemberRows, pair: Option<&[UserId; 2]>) -> bool {
        let (id, is_in_gap) = (self.id, self.is_in_gap);
        let (is_listed, is_listing_in_gap) = if kind_of(id) == Kind::Direct {
            (pair.is_some_and(|pair| pair.contains(user)), is_in_gap(&tables::info(id).key))
        } else if self.has_log() {
            let follower = self.number(rows).map(|at| tables::followers(id, at).at(at).key);
            (!rows.in_followers.is_empty(), follower.is_some_and(|key| is_in_gap(&key)))
        } else {
            let old = !self.has_roster && is_in_gap(&tables::old_members(id).at(user.clone()).key);
            (self.is_in_roster(rows), old || is_in_gap(&tables::roster(id).key))
        };
        // A row is stale if its own deletion may be lost, and the other row cannot be.
        let is_user_row_in_gap = is_in_gap(&tables::membership(user, id).key);
        match (rows.user_row.is_some(), is_listed) {
            (true, false) => !is_user_row_in_gap || is_listing_in_gap,
            (false, true) => !is_listing_in_gap || is_user_row_in_gap,
            (both, _) => both,
        }
    }

    fn remove(&mut self, user: &UserId, rows: &MemberRows) {
        let stale = [
            rows.user_row.is_some().then(|| tables::membership(user, self.id).delete()),
            rows.is_in_old_members.then(|| tables::old_members(self.id).at(user.clone()).delete()),
        ];
        self.repaired.rows.extend(stale.into_iter().flatten());
        self.align(user, rows, None);
    }

    /// Makes the rows that go with a membership agree with it.
    fn align(&mut self, user: &UserId, rows: &MemberRows, member: Option<&UserRow>) {
        let (id, number) =
            (self.id, member.filter(|_| self.has_log()).map(|member| member.follow_number));
        let (follower, out) = (|at| tables::followers(id, at).at(at), &mut self.repaired.rows);
        let stale = rows.in_followers.iter().filter(|at| Some(**at) != number);
        out.extend(stale.map(|at| follower(*at).delete()));
        let missing = number.filter(|at| !rows.in_followers.contains(at));
        out.extend(missing.map(|at| follower(at).put(user)));
        let large_group = member.and_then(|member| member.large_group);
        if large_group != rows.large_group {
            out.push(tables::large_groups(user).at(id).put_or_delete(large_group.as_ref()));
        }
        // Nothing else would ever delete data that no membership points at.
        if rows.has_private_data && !member.is_some_and(|member| member.has_private_data) {
            out.push(tables::private_data(user).at(id).delete());
        }
    }

    /// Rebuilds a membership. The time of joining is lost, so the user may read only what they
    /// could have read whenever they joined.
    fn rebuild(
        &mut self,
        user: &UserId,
        rows: &MemberRows,
        follow_number: u64,
        pair: Option<&[UserId; 2]>,
        history: History,
    ) -> UserRow {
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
        let is_staff = self.has_log() && self.is_in_roster(rows);
        let member = Membership {
            peer,
            role: if is_staff { Role::Admin } else { Role::Member },
            joined: self.head.id,
            follow_number: if self.has_log() { follow_number } else { 0 },
            hidden_seq,
            delivered_seq: hidden_seq,
            read_seq: hidden_seq,
            has_written: true,
            head: if kind == Kind::Channel { Head::default() } else { self.head },
            logged_since: if self.is_large { self.head.id.max(EventId(1)) } else { EventId(0) },
            is_chosen: rows.large_group.is_some_and(|group| group.is_chosen),
            preferences: Preferences {
                has_private_data: rows.has_private_data,
                ..Preferences::default()
            },
            ..Membership::default()
        };
        self.repaired.rows.push(tables::membership(user, self.id).put(&member));
        self.repaired
            .rebuilt
            .push(Rebuilt::Membership { conversation: self.id, user: user.clone() });
        member.into()
    }
}
