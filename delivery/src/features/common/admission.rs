//! Putting users into a group: their consent, the limits, and an invitation for whoever has no room.

use tidings_protocol::{
    Error, ErrorCode, Role, UserId,
    limits::{ADMINS, GROUP_MEMBERS, INBOX_MEMBERS},
};
use tidings_schema::{
    Event, Recipients, ids,
    record::{Invitation, Membership},
    room::Exposure,
    tables,
};

use super::{
    reachable::Reachability,
    restricted::Restricted,
    roster::{self, Choice},
};
use crate::{
    actor::Actor,
    capacity::{CountedList, List},
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    large_group,
    loader::Loader,
    records::Read,
};

/// What it costs the actor to take members beyond their limit of large groups. Otherwise anybody could
/// do that without end, by adding a user to small groups and then growing those.
const OVER_LIMIT_BYTES: usize = 16 << 20;

/// What it takes to put some users into a group.
pub struct Admission {
    candidates: Vec<Candidate>,
    /// If the group may cross over now, those who may be in it by then.
    present: Vec<(LoadedUser, CountedList)>,
    choice: Choice,
}

struct Candidate {
    user: LoadedUser,
    restricted: Restricted,
    /// `None` if the user asked for it, or for the system, which needs nobody's consent.
    consent: Option<Consent>,
    /// `None` if the group will stay small.
    place: Option<(CountedList, Read<Invitation>)>,
}

struct Consent {
    block: Read<()>,
    reachability: Reachability,
    reached: Read<()>,
    direct: Read<Membership>,
}

impl Consent {
    fn read(loader: &mut Loader, actor: &UserId, user: &UserId) -> Self {
        Self {
            block: loader.read(tables::blocks(user).at(actor.clone())),
            reachability: Reachability::read(loader, actor, user),
            reached: loader.read(tables::reached(actor, user)),
            direct: loader.read(tables::membership(user, ids::direct(actor, user))),
        }
    }

    /// Returns whether the actor reaches the user for the first time.
    fn check(&self, draft: &Draft, user: &UserId) -> Result<bool, Error> {
        if draft.get(self.block)?.is_some() {
            return Err(ErrorCode::Forbidden.because(format!("{user:?} has blocked you")));
        }
        self.reachability.check(draft, user)?;
        let is_known = self.reachability.is_contact(draft)?
            || draft.get(self.reached)?.is_some()
            || draft.get(self.direct)?.is_some();
        Ok(!is_known)
    }
}

/// An [`Admission`] that has passed every check.
pub struct Approved {
    /// Each with whether they have an invitation already.
    newcomers: Vec<(Candidate, bool)>,
    strangers: Vec<UserId>,
    /// The newcomers who were timed out when they left, each with the end of that.
    timeouts: Vec<(LoadedUser, u64)>,
    present: Vec<(LoadedUser, CountedList)>,
    /// Whether the group is large once they are in.
    is_large: bool,
    choice: Choice,
}

impl Admission {
    pub fn read(
        loader: &mut Loader,
        group: &Conversation,
        actor: &Actor,
        users: &[UserId],
    ) -> Self {
        Self::read_as(loader, group, actor.user.as_ref(), users, Choice::Others)
    }

    /// For a user who wants to come in.
    pub fn read_own(loader: &mut Loader, group: &Conversation, user: &UserId) -> Self {
        Self::read_as(loader, group, None, std::slice::from_ref(user), Choice::Own)
    }

    fn read_as(
        loader: &mut Loader,
        group: &Conversation,
        adder: Option<&UserId>,
        users: &[UserId],
        choice: Choice,
    ) -> Self {
        let earlier = loader.expected_members(group).to_vec();
        loader.expect_members(group, users.iter().chain(adder.filter(|_| group.info.is_none())));
        let may_be_large = loader.may_have_log(group);
        let mut present = Vec::new();
        if may_be_large && !group.has_log() && group.size() <= INBOX_MEMBERS {
            for user in group.members.iter().map(|(user, _)| user).chain(&earlier) {
                present.push((loader.member(group, user), loader.count(user, List::AddedGroups)));
            }
        }
        let list = if choice == Choice::Own { List::ChosenGroups } else { List::AddedGroups };
        let read = |user| Candidate {
            user: loader.member(group, user),
            restricted: Restricted::read(loader, group, user),
            consent: adder.map(|actor| Consent::read(loader, actor, user)),
            place: may_be_large.then(|| {
                let invitation = loader.read(tables::invitations(user).at(group.id));
                (loader.count(user, list), invitation)
            }),
        };
        Self { candidates: users.iter().map(read).collect(), present, choice }
    }

    /// `size` is that of the group without these users. Errors name the request's `field`.
    pub fn check(
        self,
        draft: &mut Draft,
        group: &Conversation,
        (size, role): (usize, Role),
        field: &str,
    ) -> Result<Approved, Error> {
        let (mut newcomers, mut strangers, mut timeouts) = (Vec::new(), Vec::new(), Vec::new());
        for candidate in
            self.candidates.into_iter().filter(|one| !group.members.contains(&one.user))
        {
            if group.info.as_ref().is_some_and(|info| info.is_foreign_to(&candidate.user)) {
                let why =
                    format!("{:?} is not a user of this group's tenant", candidate.user.name());
                return Err(ErrorCode::Forbidden.because(why).at(field));
            }
            let entry = candidate.restricted.check_entry(draft, group, self.choice == Choice::Own);
            let until = entry.map_err(|refusal| match self.choice {
                Choice::Own => refusal,
                Choice::Others => name_field(refusal, field),
            })?;
            timeouts.extend((until > 0).then(|| (candidate.user.clone(), until)));
            if let Some(consent) = &candidate.consent
                && consent
                    .check(draft, &candidate.user)
                    .map_err(|refusal| name_field(refusal, field))?
            {
                strangers.push(candidate.user.name());
            }
            let invitation =
                candidate.place.as_ref().map(|(_, read)| draft.get(*read)).transpose()?;
            let is_invited = invitation.flatten().is_some_and(|one| is_valid(&one, group));
            newcomers.push((candidate, is_invited));
        }
        check_size(group, size, newcomers.len(), role).map_err(|refusal| refusal.at(field))?;
        let is_large = group.has_log() || size + newcomers.len() > INBOX_MEMBERS;
        // An invitation would be of no use to somebody who asks for the place.
        if is_large && self.choice == Choice::Own {
            newcomers
                .iter()
                .flat_map(|(one, _)| &one.place)
                .try_for_each(|(list, _)| draft.capacity.check_room(list))?;
        }
        draft.reach(strangers.len())?;
        Ok(Approved {
            newcomers,
            strangers,
            timeouts,
            present: self.present,
            is_large,
            choice: self.choice,
        })
    }
}

fn name_field(refusal: Error, field: &str) -> Error {
    if refusal.code == ErrorCode::Forbidden { refusal.at(field) } else { refusal }
}

/// Checks that a group of `size` has room for `count` more members of this role.
fn check_size(group: &Conversation, size: usize, count: usize, role: Role) -> Result<(), Error> {
    if size + count > GROUP_MEMBERS {
        return Err(ErrorCode::LimitReached
            .because(format!("a group may have at most {GROUP_MEMBERS} members")));
    }
    let admins = group.members.iter().filter(|(_, member)| member.role > Role::Member).count();
    check_admins(admins + if role > Role::Member { count } else { 0 })
}

pub fn check_admins(count: usize) -> Result<(), Error> {
    if count > ADMINS {
        return Err(ErrorCode::LimitReached
            .because(format!("a conversation may have at most {ADMINS} owners and admins")));
    }
    Ok(())
}

pub fn is_valid(invitation: &Invitation, group: &Conversation) -> bool {
    group.info.as_ref().is_some_and(|info| invitation.opens(info))
}

impl Approved {
    /// Outsiders read a group from its log, so one that they may read is large at any size.
    pub fn exposed(self, exposure: Exposure) -> Self {
        Self { is_large: self.is_large || exposure == Exposure::Messages, ..self }
    }

    /// Makes the group large if it is about to be. Nobody loses their place for that, even beyond
    /// their limit.
    pub fn prepare(&self, draft: &mut Draft, group: &mut Conversation) {
        if !self.is_large || group.has_log() {
            return;
        }
        let is_over = |(user, place): &(LoadedUser, CountedList)| {
            group.members.contains(user) && !draft.capacity.has_room(place)
        };
        if self.present.iter().any(is_over) {
            draft.meter.count(OVER_LIMIT_BYTES);
        }
        large_group::cross_over(draft, group);
    }

    /// Call [`Self::prepare`] first.
    pub fn admit(self, draft: &mut Draft, group: &mut Conversation, role: Role, actor: &Actor) {
        let (by, mut joining) = (actor.user.as_ref(), Vec::new());
        // Nobody may leave a managed group, so nobody may stay out of one either.
        let has_limit = self.is_large && group.info.as_ref().is_none_or(|info| !info.managed);
        for (Candidate { user, place, .. }, is_invited) in self.newcomers {
            let is_full =
                place.is_some_and(|(list, _)| has_limit && !draft.capacity.has_room(&list));
            match (is_full, is_invited) {
                (true, true) => {}
                (true, false) => invite(draft, group, &user, role, by),
                (false, _) => {
                    if is_invited {
                        draft.write(tables::invitations(&user).at(group.id).delete());
                    }
                    joining.push(user.name());
                }
            }
        }
        roster::join(draft, group, &joining, role, by, self.choice);
        for (user, until) in self.timeouts {
            super::restricted::time_out(draft, group, &user, until);
        }
        for (actor, user) in
            by.iter().flat_map(|actor| self.strangers.iter().map(move |user| (actor, user)))
        {
            draft.write(tables::reached(actor, user).put(&()).expiring(draft.expiry_from_now()));
        }
    }
}

fn invite(draft: &mut Draft, group: &Conversation, user: &UserId, role: Role, by: Option<&UserId>) {
    let (id, by) = (draft.next_id(), by.cloned());
    let row = tables::invitations(user).at(group.id).put(&Invitation { id, role, by: by.clone() });
    draft.write(row.expiring(draft.expiry(id)));
    let event = Event::Invited { conversation: group.id, by };
    draft.deliver(id, Recipients::Users([user.clone()].into()), event, None);
}
