//! Who may do what in a conversation. Lanes ask [`check`] before a write, and queries before a read.

use tidings_protocol::{Error, ErrorCode, Kind, ReachableBy, Role, UserId};

use crate::{
    record::{Membership, Settings},
    room::Exposure,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Read the title, data and size.
    Preview,
    /// Read the history.
    Read,
    /// Learn who else is in the conversation. A channel shows that only to its owners and admins.
    SeeMembers,
    /// Send `typing` or a signal.
    Type,
    /// Change one's own marks or preferences, which a block or a freeze does not prevent.
    ChangeOwnState,
    /// Send the message that starts a direct conversation, or that brings its other user back.
    StartDirect,
    Send,
    Edit,
    /// Delete a message, or take back a reaction. A timeout does not prevent this.
    Revise,
    React,
    Pin,
    Leave,
    /// Join or ask to join. The caller has checked that the user is invited, or the group allows it.
    Join,
    /// See the invite links, the requests to join, the restrictions and the reports.
    Oversee,
    /// Change the members, title or data, which takes at least this role.
    Manage(Role),
    /// Restrict users or resolve reports, which takes at least this role.
    Moderate(Role),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The app's backend or the server itself, acting as no user.
    System,
    /// The app's backend, acting as a user.
    Backend,
    Client,
}

/// Everything that a permission depends on. The caller has checked that the conversation exists.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    pub caller: Caller,
    pub kind: Kind,
    pub membership: Option<&'a Membership>,
    /// The request named a direct conversation by its other user, so it need not have started.
    pub names_peer: bool,
    /// The other user of a direct conversation has blocked the caller.
    pub is_blocked: bool,
    pub is_frozen: bool,
    /// Only [`Operation::Leave`] and [`Operation::Manage`] depend on this.
    pub is_managed: bool,
    /// It matters only without a membership.
    pub exposure: Exposure,
    /// Only typing, signals, sends and edits depend on this.
    pub only_admins_post: bool,
    /// Tells whether a timeout is over.
    pub now_ms: u64,
}

/// One error serves both a missing conversation and a hidden one, so that ids cannot be probed.
pub fn not_found() -> Error {
    ErrorCode::NotFound.because("no such conversation")
}

pub fn banned() -> Error {
    ErrorCode::Forbidden.because("you are banned from this conversation")
}

/// Returns the first refusal that applies.
pub fn check(operation: Operation, facts: &Facts) -> Result<(), Error> {
    if facts.caller == Caller::System {
        // The system needs no membership, but a direct conversation has nothing to manage.
        let manages = matches!(
            operation,
            Operation::Leave | Operation::Manage(_) | Operation::Oversee | Operation::Moderate(_)
        );
        return refuse_if(manages && facts.kind == Kind::Direct, NOT_IN_DIRECT);
    }
    match operation {
        Operation::Preview => facts.may_see(Exposure::Details),
        Operation::Read => facts.may_see(Exposure::Messages),
        Operation::Type | Operation::Send | Operation::Edit if facts.only_admins_post => {
            facts.may_write_as(Role::Admin)
        }
        Operation::SeeMembers => facts.may_see_members(),
        Operation::Type => {
            facts.may_see_members()?;
            facts.not_frozen()?;
            facts.not_timed_out()
        }
        Operation::ChangeOwnState => facts.member().map(drop),
        // A freeze outlasts an erasure, because what the other user kept may be evidence.
        Operation::StartDirect => {
            refuse_if(facts.is_blocked, BLOCKED).and_then(|()| facts.not_frozen())
        }
        Operation::Send if facts.kind == Kind::Channel => facts.may_write_as(Role::Admin),
        Operation::Pin if facts.kind != Kind::Direct => facts.may_write_as(Role::Admin),
        Operation::Send | Operation::Edit | Operation::React | Operation::Pin => {
            facts.may_write_as(Role::Member)
        }
        Operation::Revise => facts.has_role(Role::Member).and_then(|()| facts.not_frozen()),
        Operation::Moderate(role) => facts.has_role(role).and_then(|()| facts.not_timed_out()),
        Operation::Leave => {
            facts.has_role(Role::Member)?;
            refuse_if(facts.kind == Kind::Direct, NOT_IN_DIRECT)?;
            facts.not_managed()
        }
        Operation::Join => facts.not_frozen(),
        Operation::Oversee => facts.has_role(Role::Admin),
        Operation::Manage(role) => facts.may_write_as(role).and_then(|()| facts.not_managed()),
    }
}

/// Whether `user`, who has these settings, lets the caller start a direct conversation with them or
/// add them to a group. `is_contact` says whether they have the caller as a contact.
pub fn check_reachable(user: &UserId, settings: Settings, is_contact: bool) -> Result<(), Error> {
    if settings.reachable_by == ReachableBy::Contacts && !is_contact {
        return Err(ErrorCode::Forbidden.because(format!("only their contacts can reach {user:?}")));
    }
    Ok(())
}

const BLOCKED: &str = "this user has blocked you";
const FROZEN: &str = "this conversation is frozen";
const MANAGED: &str = "only the app's backend changes a managed group";
const NOT_FOLLOWING: &str = "you do not follow this channel";
const NOT_JOINED: &str = "you have not joined this group";
const NOT_IN_DIRECT: &str = "this cannot be done in a direct conversation";
const TIMED_OUT: &str = "you are timed out in this conversation";
const ONLY_ADMINS: &str = "only an owner or admin may do this";
const ONLY_OWNERS: &str = "only an owner may do this";

fn refuse_if(is_refused: bool, why: &str) -> Result<(), Error> {
    if is_refused { Err(ErrorCode::Forbidden.because(why)) } else { Ok(()) }
}

impl Facts<'_> {
    fn may_see(&self, needed: Exposure) -> Result<(), Error> {
        self.not_blocked()?;
        if self.exposure >= needed || self.names_peer { Ok(()) } else { self.member().map(drop) }
    }

    fn may_see_members(&self) -> Result<(), Error> {
        self.may_see(Exposure::Details)?;
        match self.kind {
            Kind::Direct => Ok(()),
            Kind::Group => self.member().map(drop),
            Kind::Channel => refuse_if(
                self.membership.is_none_or(|member| member.role < Role::Admin),
                ONLY_ADMINS,
            ),
        }
    }

    fn may_write_as(&self, role: Role) -> Result<(), Error> {
        self.has_role(role)?;
        self.not_frozen()?;
        self.not_timed_out()
    }

    fn not_timed_out(&self) -> Result<(), Error> {
        // It has no `retry_after_ms`, or clients would keep the message and send it afterwards.
        refuse_if(
            self.membership.is_some_and(|member| self.now_ms < member.timed_out_until),
            TIMED_OUT,
        )
    }

    fn has_role(&self, role: Role) -> Result<(), Error> {
        self.not_blocked()?;
        let why = match (self.kind, role) {
            (Kind::Direct, _) => NOT_IN_DIRECT,
            (_, Role::Owner) => ONLY_OWNERS,
            _ => ONLY_ADMINS,
        };
        refuse_if(self.member()?.role < role, why)
    }

    fn member(&self) -> Result<&Membership, Error> {
        self.membership.ok_or_else(|| match self.kind {
            _ if self.exposure == Exposure::Hidden => not_found(),
            Kind::Channel => ErrorCode::Forbidden.because(NOT_FOLLOWING),
            Kind::Direct | Kind::Group => ErrorCode::Forbidden.because(NOT_JOINED),
        })
    }

    /// A member whose peer was erased keeps the history, even if a new user of that name blocks them.
    fn not_blocked(&self) -> Result<(), Error> {
        let peer_was_erased = self.membership.is_some_and(|member| member.peer.is_none());
        refuse_if(self.is_blocked && !peer_was_erased, BLOCKED)
    }

    fn not_frozen(&self) -> Result<(), Error> {
        refuse_if(self.is_frozen, FROZEN)
    }

    fn not_managed(&self) -> Result<(), Error> {
        refuse_if(self.is_managed && self.caller == Caller::Client, MANAGED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPERATIONS: [Operation; 13] = [
        Operation::Read,
        Operation::SeeMembers,
        Operation::Type,
        Operation::ChangeOwnState,
        Operation::StartDirect,
        Operation::Send,
        Operation::Revise,
        Operation::Leave,
        Operation::Manage(Role::Admin),
        Operation::Manage(Role::Owner),
        Operation::React,
        Operation::Pin,
        Operation::Moderate(Role::Admin),
    ];

    /// A column for each of `OPERATIONS`. A dot allows it, and a word names the refusal.
    const TABLE: &str = "
        group stranger               | hidden hidden hidden hidden .      hidden hidden hidden  hidden  hidden  hidden hidden hidden
        group stranger listed        | join   join   join   join   .      join   join   join    join    join    join   join   join
        group stranger open          | .      join   join   join   .      join   join   join    join    join    join   join   join
        group member quiet           | .      .      admins .      .      admins .      .       admins  owners  .      admins admins
        group admin quiet            | .      .      .      .      .      .      .      .       .       owners  .      .      .
        group member                 | .      .      .      .      .      .      .      .       admins  owners  .      admins admins
        group admin                  | .      .      .      .      .      .      .      .       .       owners  .      .      .
        group owner                  | .      .      .      .      .      .      .      .       .       .       .      .      .
        group owner frozen           | .      .      frozen .      frozen frozen frozen .       frozen  frozen  frozen frozen .
        group member frozen managed  | .      .      frozen .      frozen frozen frozen managed admins  owners  frozen admins admins
        group owner managed          | .      .      .      .      .      .      .      managed managed managed .      .      .
        group owner managed backend  | .      .      .      .      .      .      .      .       .       .       .      .      .
        group system frozen managed  | .      .      .      .      .      .      .      .       .       .       .      .      .
        group member out             | .      .      out    .      .      out    .      .       admins  owners  out    admins admins
        group owner out              | .      .      out    .      .      out    .      .       out     out     out    out    out
        group member earlier         | .      .      .      .      .      .      .      .       admins  owners  .      admins admins
        channel stranger             | .      admins admins follow .      follow follow follow  follow  follow  follow follow follow
        channel member               | .      admins admins .      .      admins .      .       admins  owners  .      admins admins
        channel admin                | .      .      .      .      .      .      .      .       .       owners  .      .      .
        direct stranger              | hidden hidden hidden hidden .      hidden hidden hidden  hidden  hidden  hidden hidden hidden
        direct stranger named        | .      .      .      hidden .      hidden hidden hidden  hidden  hidden  hidden hidden hidden
        direct stranger blocked      | block  block  block  hidden block  block  block  block   block   block   block  block  block
        direct member                | .      .      .      .      .      .      .      direct  direct  direct  .      .      direct
        direct member blocked        | block  block  block  .      block  block  block  block   block   block   block  block  block
        direct member alone blocked  | .      .      .      .      block  .      .      direct  direct  direct  .      .      direct
        direct system                | .      .      .      .      .      .      .      direct  direct  direct  .      .      direct";

    fn expected(cell: &str) -> Result<(), Error> {
        let why = match cell {
            "." => return Ok(()),
            "hidden" => return Err(not_found()),
            "admins" => ONLY_ADMINS,
            "block" => BLOCKED,
            "direct" => NOT_IN_DIRECT,
            "follow" => NOT_FOLLOWING,
            "frozen" => FROZEN,
            "join" => NOT_JOINED,
            "managed" => MANAGED,
            "out" => TIMED_OUT,
            "owners" => ONLY_OWNERS,
            other => panic!("no refusal is called {other}"),
        };
        Err(ErrorCode::Forbidden.because(why))
    }

    fn named<T, const N: usize>(case: &str, choices: [(&str, T); N]) -> Option<T> {
        choices.into_iter().find_map(|(word, value)| case.contains(word).then_some(value))
    }

    #[test]
    fn each_operation_is_allowed_or_refused_as_the_table_says() {
        for (case, cells) in TABLE.lines().filter_map(|line| line.split_once('|')) {
            let kind = named(case, [("direct", Kind::Direct), ("channel", Kind::Channel)]);
            let roles = [("member", Role::Member), ("admin", Role::Admin), ("owner", Role::Owner)];
            let has_peer = kind == Some(Kind::Direct) && !case.contains("alone");
            let peer = has_peer.then(|| "bob".parse().unwrap());
            let timed_out_until = named(case, [(" out", 2), ("earlier", 1)]).unwrap_or(0);
            let membership = named(case, roles).map(|role| Membership {
                role,
                peer,
                timed_out_until,
                ..Membership::default()
            });
            let caller = named(case, [("system", Caller::System), ("backend", Caller::Backend)]);
            let facts = Facts {
                caller: caller.unwrap_or(Caller::Client),
                kind: kind.unwrap_or(Kind::Group),
                membership: membership.as_ref(),
                names_peer: case.contains("named"),
                is_blocked: case.contains("blocked"),
                is_frozen: case.contains("frozen"),
                now_ms: 1,
                is_managed: case.contains("managed"),
                exposure: named(
                    case,
                    [
                        ("channel", Exposure::Messages),
                        ("open", Exposure::Messages),
                        ("listed", Exposure::Details),
                    ],
                )
                .unwrap_or_default(),
                only_admins_post: case.contains("quiet"),
            };
            let cells: Vec<_> = cells.split_whitespace().map(expected).collect();
            assert_eq!(OPERATIONS.map(|operation| check(operation, &facts)), cells[..], "{case}");
        }
    }
}
