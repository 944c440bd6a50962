//! The cases that a run must cover to pass.

use std::collections::BTreeMap;

use tidings_protocol::{event::Event, request::Request};

const REFUSALS: &[(&str, &[&str])] = &[
    ("message.send", &["not_found", "forbidden", "conflict", "bad_request", "rate_limited"]),
    ("message.list", &["not_found"]),
    ("message.get", &["not_found"]),
    ("message.search", &["not_found"]),
    ("message.edit", &["not_found", "forbidden", "conflict"]),
    ("message.delete", &["not_found", "forbidden"]),
    ("message.react", &["not_found", "forbidden"]),
    ("receipt.mark", &["not_found", "forbidden", "bad_request"]),
    ("typing", &["not_found", "forbidden"]),
    ("conversation.get", &["not_found"]),
    ("conversation.watch", &["not_found"]),
    ("conversation.mute", &["not_found"]),
    ("conversation.preferences", &["not_found"]),
    ("conversation.mark_unread", &["not_found"]),
    ("conversation.update", &["not_found", "forbidden"]),
    ("group.create", &["conflict"]),
    ("member.add", &["not_found", "forbidden"]),
    ("member.remove", &["not_found", "forbidden"]),
    ("member.role", &["not_found", "forbidden", "conflict"]),
    ("member.list", &["not_found", "forbidden"]),
    ("channel.create", &["conflict"]),
    ("channel.follow", &["not_found"]),
    ("channel.unfollow", &["not_found"]),
    ("thread.follow", &["not_found", "bad_request"]),
    ("message.pin", &["not_found", "forbidden"]),
    ("message.append", &["not_found", "forbidden", "conflict"]),
    ("message.finish", &["not_found", "forbidden", "conflict"]),
    ("message.stop", &["not_found", "conflict"]),
    ("message.report", &["not_found"]),
    ("report.list", &["forbidden"]),
    ("report.resolve", &["forbidden"]),
    ("member.timeout", &["forbidden"]),
    ("member.ban", &["forbidden"]),
    ("member.unban", &["forbidden"]),
    ("restriction.list", &["forbidden"]),
];

const SITUATIONS: &[&str] = &[
    "resumed cursor",
    "resumed device",
    "resumed now",
    "restart",
    "succession",
    "frame typing",
    "event message without its body",
    "event message.edited without its body",
    "send behind",
    "page with changes",
    "page with more on both sides",
    "search with a hit",
    "reached by a contact",
    "out of reach",
    "large: live crossing",
    "large: resumed crossing",
    "large: span over the crossing",
    "large: join",
    "large: departure",
    "large: role",
    AFTER_A_CROWD,
    "large: hidden edit",
    "large: hidden reaction",
    "large: event message",
    "large: event message.edited",
    "large: event message.deleted",
    "large: event reaction",
    "large: event receipt",
    "large: event conversation.updated",
    "large: event conversation.unread",
    "large: event conversation.cleared",
    "some mention_total",
    "some unread_threads",
    "reply behind",
    "reply to a deleted root",
    "reply to a hidden root",
    "reply to one who unfollowed",
    "follower by another's reply",
    "deletion of a reply",
    "mention of a blocker",
    "mention read in its thread",
    "edit of the mentions",
    "deletion of a pinned message",
    "frame signal",
    "frame message.delta",
    "delta with all so far",
    "append that repeats",
    "append that overlaps",
    "stop of another's message",
    "deletion of an open message",
    "replay without an earlier edit",
    "replay without a stream's end",
    "report that repeats",
    "report resolved",
    "refused by a timeout",
    "refused by a ban",
    "join under a timeout",
    "add of a banned user",
    "large: mention of all",
    "large: mention of all refused",
    "large: frame message.delta",
    "large: event thread.updated",
    "large: event thread.marked",
    "large: event message.pinned",
    "large: event report",
    "large: event member.restricted",
];

/// Each must have had more than one page. The first two are the kinds of `message.list`.
const PAGED: [&str; 7] = [
    "thread_seq",
    "top_level",
    "thread.list",
    "mention.list",
    "pin.list",
    "report.list",
    "restriction.list",
];

/// A group keeps its crowd until these have been covered.
pub const IN_A_CROWD: [&str; 3] = ["crowd: join", "crowd: departure", "crowd: reaction"];
pub const AFTER_A_CROWD: &str = "large: join after a crowd";

/// An invitation takes a user who is in 1,000 large groups, so it has tests of its own.
const FOR_INVITATIONS: [&str; 2] = ["conversation.join", "conversation.invited"];

/// The model has no profiles or rooms. `places` has their tests.
const FOR_PEOPLE_AND_PLACES: [&str; 7] = [
    "occupancy.",
    "join_request",
    "invite.",
    "directory.",
    "suggestion.",
    "profile.",
    "user.suggest",
];

/// It has no files or push devices either. `files` and `push` have their tests.
fn is_modelled(name: &str) -> bool {
    !name.starts_with("attachment.")
        && !name.starts_with("push.")
        && !FOR_INVITATIONS.contains(&name)
        && !FOR_PEOPLE_AND_PLACES.iter().any(|start| name.starts_with(start))
}

/// The model has clients only.
const FROM_THE_BACKEND: [&str; 2] = ["conversation.frozen", "conversation.deleted"];

pub fn missing(covered: &BTreeMap<String, usize>) -> Vec<String> {
    let requests =
        Request::TYPES.iter().filter(|name| !["hello", "ack"].contains(name) && is_modelled(name));
    let refusals = REFUSALS
        .iter()
        .flat_map(|(name, codes)| codes.iter().map(move |code| format!("{name} {code}")));
    requests
        .map(|name| format!("{name} ok"))
        .chain(refusals)
        .chain(PAGED.map(|list| format!("{list} with pages")))
        .chain(
            Event::TYPES
                .iter()
                .filter(|name| !FROM_THE_BACKEND.contains(name) && is_modelled(name))
                .map(|name| format!("event {name}")),
        )
        .chain(SITUATIONS.iter().chain(&IN_A_CROWD).map(|situation| situation.to_string()))
        .filter(|wanted| !covered.contains_key(wanted))
        .collect()
}
