//! Random texts, revisions and changes of membership, with every search compared to a plain scan.
//! `TIDINGS_TEST_SEED=7` or `TIDINGS_TEST_SEED=1..40` picks other runs.

mod chat;
mod language;

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use self::{
    chat::{Chat, Kind, USERS},
    language::{Query, Reading, Text},
};
use super::{Found, assert_resumed, restart, search, search_until};
use crate::{
    conversations::login,
    model::seeds,
    support::{Deployment, Socket},
};

/// The index is then written and merged many times in a run.
const FLAGS: &str = "--compact-every 1s";
const ROUNDS: usize = 6;
const CHANGES_PER_ROUND: usize = 70;
const SEARCHES_PER_ROUND: usize = 30;

/// Messages, each as the index of its chat and its `seq`.
type Places = BTreeSet<(usize, usize)>;

/// A request, and what the scan makes of it.
struct Case {
    request: Value,
    must_find: Places,
    may_find: Places,
}

impl Case {
    fn about(text: &Text, user: &str, chats: &[Chat], random: &mut StdRng) -> Self {
        let query = Query::about(text, random);
        let only = Some(random.random_range(0..chats.len()))
            .filter(|at| chats[*at].has_member(user) && random.random_bool(0.3));
        let from = USERS.choose(random).filter(|_| random.random_bool(0.15));
        let scan = |reading| {
            let mut places = Places::new();
            for (at, chat) in chats.iter().enumerate() {
                for (seq, message) in chat.readable(user) {
                    if only.is_none_or(|only| only == at)
                        && from.is_none_or(|from| *from == message.from)
                        && message.text.as_ref().is_some_and(|text| query.matches(text, reading))
                    {
                        places.insert((at, seq));
                    }
                }
            }
            places
        };
        let request = json!({
            "query": query.typed, "conversation": only.map(|at| &chats[at].id), "from": from,
            "sort": (["newest", "relevance"].choose(random)), "limit": ([3, 10, 200].choose(random)),
        });
        Self { request, must_find: scan(Reading::Strict), may_find: scan(Reading::Loose) }
    }

    /// Asserts that no hit is wrong or repeated, and says whether none is missing.
    #[track_caller]
    fn check(&self, found: &Found, chats: &[Chat]) -> bool {
        let mut places = Places::new();
        for hit in &found.hits {
            let chat = chats.iter().position(|chat| chat.id == hit["conversation"]).unwrap();
            let place = (chat, hit["seq"].as_u64().unwrap() as usize);
            assert!(self.may_find.contains(&place), "{} finds {hit}", self.request);
            assert!(places.insert(place), "{} repeats {hit}", self.request);
        }
        places.is_superset(&self.must_find)
    }
}

fn run(seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let mut server = Deployment::unlimited(FLAGS);
    let [alice, bob, carol, dave] = USERS;
    let groups = [Kind::Group("joined"), Kind::Group("all")].repeat(2);
    let shared = groups.into_iter().chain([Kind::Channel]).map(|kind| (kind, [alice, bob]));
    let direct = [[alice, bob], [carol, dave], [bob, carol]].map(|users| (Kind::Direct, users));
    let mut chats = Vec::from_iter(
        shared.chain(direct).map(|(kind, users)| Chat::create(&server, kind, users)),
    );
    let mut sockets: Vec<Socket> = login(&server, USERS).into();
    let (mut taken_back, mut hits) = (0, 0);

    for round in 1..=ROUNDS {
        for _ in 0..CHANGES_PER_ROUND {
            let (user, chat) =
                (random.random_range(0..USERS.len()), random.random_range(0..chats.len()));
            if let Some(old) = chats[chat].change(&server, USERS[user], &mut random) {
                // The index has not had time to follow, and must give no wrong hit even so.
                let case = Case::about(&old, USERS[user], &chats, &mut random);
                sockets[user].barrier();
                case.check(&search(&mut sockets[user], case.request.clone()), &chats);
                taken_back += 1;
            }
        }
        if round == ROUNDS / 2 {
            // The earlier rounds' messages can then be found only in the files.
            sockets.clear();
            restart(&mut server, FLAGS);
            sockets = login(&server, USERS).into();
        }
        sockets.iter_mut().for_each(Socket::barrier);
        for _ in 0..SEARCHES_PER_ROUND {
            let user = random.random_range(0..USERS.len());
            let case = Case::about(&Text::random(&mut random), USERS[user], &chats, &mut random);
            search_until(&mut sockets[user], case.request.clone(), |found| {
                case.check(found, &chats)
            });
            hits += case.must_find.len();
        }
        if round == ROUNDS / 2 {
            assert_resumed(&server, CHANGES_PER_ROUND as u64);
        }
    }
    assert!(taken_back >= 30 && hits >= 200, "only {taken_back} taken back, and {hits} hits");
}

#[test]
fn every_search_agrees_with_a_plain_scan() {
    for seed in seeds() {
        println!("TIDINGS_TEST_SEED={seed}");
        run(seed);
    }
}
