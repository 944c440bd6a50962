//! The `suggestions` workload: how often `suggestion.list` finds a membership that was held out.

mod community;

use std::{
    collections::{BTreeSet, HashMap},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use serde_json::json;
use tidings_protocol::{
    ConversationId, Suggestion, SuggestionKind,
    answer::Created,
    limits::{DEFAULT_SUGGESTIONS, USERS_PER_REQUEST},
    request::SuggestionList,
};

use self::community::{Community, Member, Shape};
use crate::{
    connection,
    report::Report,
    requester::Requester,
    server::Server,
    timings::{Timings, milliseconds},
    wire::User,
};

const LEAST_RATIO: f64 = 1.5;
/// People are suggested only to time it, so one user in so many is enough.
const ASKS_FOR_PEOPLE_ONE_IN: usize = 5;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    shape: Shape,
    /// How many of the users ask for suggestions
    #[arg(long, default_value_t = 2000, value_parser = value_parser!(u32).range(1..))]
    asking: u32,
}

pub async fn run(Options { shape, asking }: &Options, server: &Server) -> Result<Report> {
    let (community, began) = (Community::generate(shape)?, Instant::now());
    let (rooms, asking) = (create_rooms(server, &community).await?, shape.users.min(*asking));
    let mut report = server.report("suggestions");
    report.add("users", shape.users);
    report.add("rooms", shape.rooms);
    report.add("largest_room", community.rooms.iter().map(Vec::len).max());
    report.add_rounded("seeding_seconds", began.elapsed().as_secs_f64());
    report.add("asking", asking);

    let connect = async |user| Requester::connect(server, user).await;
    let mut requesters = connection::open_all(asking, server.time_limit, connect).await?;
    let (mut hits, mut popular_hits, mut timings) = (0, 0, Timings::default());
    let before = server.process()?.cpu()?;
    for (requester, member) in requesters.iter_mut().zip(&community.users) {
        let (answer, time) =
            requester.time(SuggestionList::new(SuggestionKind::Conversations)).await?;
        timings.record(time);
        let suggested = check_rooms(&answer.suggestions, member, &rooms)?;
        hits += u32::from(suggested.contains(&member.held_out));
        let mut popular = community.popular(member).take(DEFAULT_SUGGESTIONS);
        popular_hits += u32::from(popular.any(|room| room == member.held_out));
    }
    report.add_rounded("rooms_cpu_ms", milliseconds((server.process()?.cpu()? - before) / asking));
    timings.report("rooms", &mut report)?;

    let mut timings = Timings::default();
    for (user, requester) in requesters.iter_mut().enumerate().step_by(ASKS_FOR_PEOPLE_ONE_IN) {
        let (answer, time) = requester.time(SuggestionList::new(SuggestionKind::Users)).await?;
        timings.record(time);
        check_people(&answer.suggestions, user, &community)?;
    }
    timings.report("people", &mut report)?;

    let percent = |hits: u32| 100.0 * f64::from(hits) / f64::from(asking);
    report.add_rounded("hit_percent", percent(hits));
    report.add_rounded("popularity_hit_percent", percent(popular_hits));
    ensure!(popular_hits > 0, "popularity never hit, so there is no ratio; raise --asking");
    report.add_rounded("hit_ratio", f64::from(hits) / f64::from(popular_hits));
    report.add_least_target("hit_ratio", LEAST_RATIO)?;
    Ok(report)
}

/// Gives each room's number. The system makes them, since an owner would be everybody's neighbour.
async fn create_rooms(
    server: &Server,
    community: &Community,
) -> Result<HashMap<ConversationId, u32>> {
    let backend = server.backend();
    let creations = (0..community.rooms.len()).map(|room| {
        json!({"members": [], "title": format!("Room {room}"), "join": "open", "listed": true})
    });
    let created: Vec<Created> = backend.gather("group.create", creations).await?;
    let additions = created.iter().zip(&community.rooms).flat_map(|(room, users)| {
        users.chunks(USERS_PER_REQUEST).map(|users| {
            let users = Vec::from_iter(users.iter().map(|user| User(*user).to_string()));
            json!({"conversation": room.conversation, "users": users})
        })
    });
    backend.call_all("member.add", additions).await?;
    Ok(created.iter().map(|room| room.conversation).zip(0..).collect())
}

/// Gives the numbers of the suggested rooms.
fn check_rooms(
    suggestions: &[Suggestion],
    member: &Member,
    rooms: &HashMap<ConversationId, u32>,
) -> Result<BTreeSet<u32>> {
    let numbers = suggestions.iter().map(|one| rooms.get(&one.conversation?).copied());
    let numbers: BTreeSet<_> =
        numbers.collect::<Option<_>>().context("an unknown room was suggested")?;
    ensure!(numbers.is_disjoint(&member.rooms), "a joined room was suggested");
    let expected = DEFAULT_SUGGESTIONS.min(rooms.len() - member.rooms.len());
    ensure!(
        numbers.len() == expected && suggestions.len() == expected,
        "the suggestions are not {expected} different rooms"
    );
    Ok(numbers)
}

fn check_people(suggestions: &[Suggestion], asker: usize, community: &Community) -> Result<()> {
    let own = &community.users[asker].rooms;
    let has_company = own.iter().any(|room| community.rooms[*room as usize].len() > 1);
    ensure!(!has_company || !suggestions.is_empty(), "nobody was suggested");
    for Suggestion { user, shared, .. } in suggestions {
        let user = User::of(user.as_ref().context("a suggestion has no user")?)?;
        let other = community.users.get(user.0 as usize).context("a stranger was suggested")?;
        let most = own.intersection(&other.rooms).count() as u64;
        ensure!(
            user.0 as usize != asker && shared.is_some_and(|shared| (1..=most).contains(&shared)),
            "{user} was suggested for {shared:?} shared rooms, and has {most}"
        );
    }
    Ok(())
}
