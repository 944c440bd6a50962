//! Flips a bit in, truncates and removes each kind of file of a cleanly stopped data folder.
//!
//! Every time, the server serves everything or names the damage, gives no wrong answer in silence,
//! and deletes nothing that was intact.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use tidings_schema::tables::Table;

use super::{contents, copy, flip, noise, restart_and_flush};
use crate::support::{
    API_KEY, Deployment, JWT_SECRET, Node, Setup, eventually, get, run, tidings, token,
};

const ROUNDS: usize = 200;
const THREADS: usize = 2;

/// Each kind of file, as a path in which `*` is any one name. `N` is the table of messages.
const KINDS: [&str; 23] = [
    "format",
    "lock",
    "state",
    "compacted",
    "jwt-secret",
    "api-key",
    "*.seen",
    "files/owner",
    "commits/*",
    "commits/*",
    "commits/*",
    "tables/version",
    "tables/lock",
    "tables/0.jnl",
    "tables/keyspaces/0/current",
    "tables/keyspaces/0/v*",
    "tables/keyspaces/0/tables/*",
    "tables/keyspaces/*/current",
    "tables/keyspaces/*/v*",
    "tables/keyspaces/*/tables/*",
    "tables/keyspaces/*/tables/*",
    "tables/keyspaces/N/tables/*",
    "tables/keyspaces/N/tables/*",
];

fn is_of_kind(file: &Path, kind: &str) -> bool {
    let kind = kind.replace('N', &(Table::Messages as usize + 1).to_string());
    let names = file.iter().map(|name| name.to_str().unwrap());
    let matches = |(name, pattern): (&str, &str)| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    };
    names.clone().count() == kind.split('/').count() && names.zip(kind.split('/')).all(matches)
}

/// A list leaves out a conversation's last message if that is damaged.
fn with_previews(mut answer: Value, whole: &Option<Value>) -> Value {
    let entries = answer.get_mut("conversations").and_then(Value::as_array_mut);
    for (at, entry) in entries.into_iter().flatten().enumerate() {
        let last = &whole.as_ref().unwrap()["conversations"][at]["last"];
        if entry["last"].is_null() && !last.is_null() {
            entry["last"] = last.clone();
        }
    }
    answer
}

struct Original {
    server: Deployment,
    /// Requests of the backend API that between them read all that was written.
    reads: Vec<(&'static str, Value)>,
    /// From before the first message.
    cursor: String,
}

/// Half of its data is in the tables, and half in the log.
fn original() -> Original {
    let mut server = Setup::default().unlimited().start();
    fs::write(server.data().join("jwt-secret"), JWT_SECRET).unwrap();
    fs::write(server.data().join("api-key"), API_KEY).unwrap();
    server.setup = server.setup.clone().without_keys();
    let (cursor, mut reads) = (server.login("bob").cursor(), Vec::new());
    for half in ["tables", "log"] {
        let mut alice = server.login("alice");
        let group = alice.ok("group.create", json!({"members": ["bob", "carol"], "title": half}));
        let channel = alice.ok("channel.create", json!({"title": half}));
        let [group, channel] =
            [group, channel].map(|one| json!({"conversation": one["conversation"]}));
        server.login("bob").ok("channel.follow", channel.clone());
        for target in [json!({"to": "bob"}), json!({"to": half}), group, channel] {
            let with = |more: Value| {
                let fields = target.as_object().unwrap().iter().chain(more.as_object().unwrap());
                Value::Object(fields.map(|(name, value)| (name.clone(), value.clone())).collect())
            };
            let sent = alice
                .all_ok("message.send", (0..12).map(|seed| with(json!({"body": noise(seed)}))));
            alice.ok("message.delete", with(json!({"seq": sent[0]["seq"]})));
            reads.push(("message.list", with(json!({"actor": "alice", "limit": 200}))));
        }
        alice.ok("contact.add", json!({"user": half}));
        server.api("user.ban", json!({"user": format!("banned in the {half}")}));
        reads.push(("user.get", json!({"user": format!("banned in the {half}")})));
        if half == "tables" {
            restart_and_flush(&mut server);
        }
    }
    for actor in ["alice", "bob", "carol"] {
        reads.extend(
            ["conversation.list", "contact.list"].map(|read| (read, json!({"actor": actor}))),
        );
    }
    server.stop();
    Original { server, reads, cursor }
}

impl Original {
    /// A node that listens, or else what it said as it refused.
    fn start(&self, data: &Path) -> Result<Node, String> {
        let (mut node, mut serve) = (Node::reserve(), self.server.setup.serve());
        serve.arg("--data").arg(data);
        node.spawn(serve);
        eventually("the server listens or ends", || {
            !node.process().is_running() || node.process().stdout().contains("Admin:")
        });
        if node.process().is_running() {
            return Ok(node);
        }
        let refusal = node.process().wait();
        assert!(matches!(refusal.code, Some(1 | 2)), "{refusal:?}");
        Err(refusal.stderr)
    }

    /// `None` where the server says that it cannot give the answer.
    fn answers(&self, node: &Node) -> Vec<Option<Value>> {
        eventually("the node is ready", || get(node.address(), "/readyz", &[]).status == 200);
        let api = |(read, fields): &(&str, Value)| {
            let response = node.api(read, &fields.to_string());
            (response.status != 503).then(|| response.json())
        };
        let mut bob = crate::support::Socket::open(node.address());
        let hello = bob.call("hello", json!({"token": token("bob"), "cursor": self.cursor}));
        let events = (hello["type"] == "ok").then(|| {
            bob.notice("synced");
            let events = bob.events.drain(..).map(|mut event| {
                event.as_object_mut().unwrap().remove("cursor");
                event
            });
            Value::from_iter(events)
        });
        let events = events.filter(|_| !bob.frame_types.iter().any(|r#type| r#type == "reset"));
        self.reads.iter().map(api).chain([events]).collect()
    }

    /// Returns what came of it.
    fn harm(&self, round: usize, whole: &[Option<Value>]) -> &'static str {
        let (folder, mut random) =
            (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(round as u64));
        let data = folder.path().join("data");
        copy(&self.server.data(), &data);
        let (intact, kind) = (contents(&data), KINDS[round % KINDS.len()]);
        let files =
            intact.keys().filter(|file| is_of_kind(file.strip_prefix(&data).unwrap(), kind));
        let file: PathBuf = (*files.collect::<Vec<_>>().choose(&mut random).unwrap()).clone();
        let length = intact[&file].len();
        match (round / KINDS.len() % 3, length) {
            // An empty file has no bit to flip and nothing to cut off.
            (0 | 1, 0) => fs::write(&file, [1]).unwrap(),
            (0, _) => flip(&file, random.random_range(0..8 * length)),
            (1, _) => fs::write(&file, &intact[&file][..random.random_range(0..length)]).unwrap(),
            _ => fs::remove_file(&file).unwrap(),
        }
        println!("round {round} harms {}", file.display());
        let harmed = contents(&data);
        // A message may give the folder and the name apart.
        let names_it = |text: &str| {
            [file.parent().unwrap().as_os_str(), file.file_name().unwrap()]
                .iter()
                .all(|part| text.contains(part.to_str().unwrap()))
        };

        let check = run(tidings()
            .args(["check", "--save"])
            .arg(folder.path().join("saved"))
            .arg("--data")
            .arg(&data));
        let outcome = match self.start(&data) {
            Err(refusal) => {
                assert!(names_it(&refusal), "round {round}: {refusal}");
                let is_key = ["jwt-secret", "api-key"].contains(&kind);
                assert!(is_key || contents(&data) == harmed, "round {round} changed the folder");
                assert!(is_key || check.code == Some(1), "round {round}: {check:?}");
                "refused"
            }
            Ok(node) if ["jwt-secret", "api-key"].contains(&kind) => {
                assert!(names_it(&node.output()), "round {round}: {}", node.output());
                "named"
            }
            Ok(node) => {
                let answers = self.answers(&node);
                if answers == whole {
                    "served"
                } else {
                    let health = node.health()["problems"].to_string();
                    assert!(
                        names_it(&health) && names_it(&check.stdout),
                        "round {round}: {health} {check:?}"
                    );
                    let is_right = |(answer, whole): (&Option<Value>, &Option<Value>)| {
                        answer
                            .clone()
                            .is_none_or(|answer| Some(with_previews(answer, whole)) == *whole)
                    };
                    assert!(
                        answers.iter().zip(whole).all(is_right),
                        "round {round} gave a wrong answer"
                    );
                    "named"
                }
            }
        };
        if folder.path().join("saved").exists() {
            let saved =
                run(tidings().args(["restore", "--check"]).arg(folder.path().join("saved")));
            assert_eq!(saved.code, Some(0), "round {round}: {saved:?}");
        }
        if outcome != "served" {
            fs::write(&file, &intact[&file]).unwrap();
            let mended = self.start(&data).unwrap();
            assert!(self.answers(&mended) == whole, "round {round} lost what was intact");
        }
        outcome
    }
}

#[test]
fn the_server_serves_everything_or_names_the_damage() {
    let original = original();
    let copied = original.server.file("copy");
    copy(&original.server.data(), &copied);
    let whole = original.answers(&original.start(&copied).unwrap());
    assert!(
        whole.iter().all(|answer| answer.as_ref().is_some_and(|one| one["code"].is_null())),
        "{whole:?}"
    );
    for file in contents(&original.server.data()).keys() {
        let file = file.strip_prefix(original.server.data()).unwrap();
        // The index is derived, and `search::lifecycle` damages it.
        let is_listed = file.starts_with("search") || KINDS.iter().any(|it| is_of_kind(file, it));
        assert!(is_listed, "{file:?} is of no listed kind");
    }

    let outcomes: Vec<_> = thread::scope(|scope| {
        let (original, whole) = (&original, &whole);
        let share = move |first| {
            Vec::from_iter(
                (first..ROUNDS).step_by(THREADS).map(|round| original.harm(round, whole)),
            )
        };
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    for outcome in ["served", "named", "refused"] {
        let count = outcomes.iter().filter(|one| **one == outcome).count();
        println!("{outcome}: {count}");
        assert!(count > 0, "no round was {outcome}");
    }
}
