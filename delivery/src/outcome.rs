//! What a lane answers to a command.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    ConversationId, Error, ErrorCode, EventId, UserId,
    answer::{self, Marked, Sent},
    frame::encode,
};
use tidings_schema::{
    access::Access,
    format::Since,
    invite::{Invite, InviteUrl},
    record::{Profile, Settings},
};

/// One entry for each command of a submission that has been decided.
pub type Outcomes = Vec<Result<Outcome, Refusal>>;

/// Outcomes and refusals are stored by position for a few minutes, so add variants at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Done,
    Sent(Sent),
    Revised(u64),
    Marked(Marked),
    Created(ConversationId),
    /// A group was found or created by its `external_id`.
    Found {
        conversation: ConversationId,
        is_new: bool,
    },
    Settings(Settings),
    Access(Access),
    /// The work is not finished: submit the command again for the next step.
    More,
    Joined(answer::Joined),
    Invite(ConversationId, Box<Invite>),
    Profile(UserId, Box<Profile>),
    /// The length of the text so far.
    Appended(u64),
    Reported(EventId),
    /// How many reports were resolved.
    Resolved(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub code: ErrorCode,
    pub message: String,
    pub field: Option<String>,
    #[serde(with = "Since::<2>")]
    pub retry_after_ms: Option<u64>,
}

impl From<Error> for Refusal {
    fn from(Error { code, message, field, retry_after_ms }: Error) -> Self {
        Self { code, message, field, retry_after_ms }
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { code, message, field, retry_after_ms }: Refusal) -> Self {
        Self { code, message, field, retry_after_ms }
    }
}

/// The JSON object that a client gets for an outcome.
pub fn answer(outcome: Outcome, invite_url: Option<&InviteUrl>) -> String {
    match outcome {
        Outcome::Done | Outcome::More | Outcome::Access(_) => encode(&answer::Done {}),
        Outcome::Sent(sent) => encode(&sent),
        Outcome::Joined(joined) => encode(&joined),
        Outcome::Invite(conversation, invite) => encode(&invite.to_wire(conversation, invite_url)),
        Outcome::Profile(user, profile) => {
            encode(&answer::CurrentProfile { profile: profile.to_wire(user) })
        }
        Outcome::Revised(rev) => encode(&answer::Revised { rev }),
        Outcome::Appended(offset) => encode(&answer::Appended { offset }),
        Outcome::Reported(report) => encode(&answer::Reported { report }),
        Outcome::Resolved(resolved) => encode(&answer::Resolved { resolved }),
        Outcome::Marked(marked) => encode(&marked),
        Outcome::Created(conversation) => encode(&answer::Created { conversation, created: None }),
        Outcome::Found { conversation, is_new } => {
            encode(&answer::Created { conversation, created: Some(is_new) })
        }
        Outcome::Settings(settings) => {
            encode(&answer::CurrentSettings { settings: settings.to_wire() })
        }
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use tidings_protocol::{
        Action, EventId, History, Kind, PresenceState, Quota, Role, Visibility, event::MemberChange,
    };
    use tidings_schema::{
        format::{decode, encode},
        ids,
    };

    use super::*;

    fn by_position<T: DeserializeOwned + std::fmt::Debug>() -> String {
        let all = (0..16).map_while(|position| decode::<T>(&[1, position]).ok());
        let names = all.map(|one| format!("{one:?}")).filter(|name| name != "Unknown");
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn wire_types_that_are_stored_keep_their_positions() {
        for (now, released) in [
            (by_position::<Kind>(), "Direct Group Channel"),
            (by_position::<Role>(), "Member Admin Owner"),
            (by_position::<History>(), "Joined All"),
            (by_position::<MemberChange>(), "Added Removed Role"),
            (by_position::<PresenceState>(), "Offline Away Online"),
            (by_position::<Visibility>(), "Everyone Contacts Nobody"),
            (
                by_position::<Action>(),
                "Send Connect Read Presence Update Create Membership React Receipt Typing",
            ),
            (
                by_position::<ErrorCode>(),
                "BadRequest Unauthorized Forbidden NotFound Conflict TooLarge LimitReached \
                 RateLimited Unavailable",
            ),
        ] {
            assert!(now.starts_with(released), "{now}");
        }
        let conversation = ids::named(Kind::Group, &[]);
        let sent = Outcome::Sent(Sent { id: EventId(7), conversation, seq: 8, at: 9 });
        assert_eq!(
            encode(&sent),
            [&[1, 1, 7, 16], &conversation.0.as_bytes()[..], &[8, 9]].concat()
        );
        let marked = Outcome::Marked(Marked { delivered_seq: 8, read_seq: 7 });
        assert_eq!(encode(&marked)[..], [1, 3, 8, 7]);
        assert_eq!(encode(&Quota::per_second(2, 3))[..], *b"\x01\x032/s\x03");
    }
}
