//! Random uploads, forwards, deletions and crashes, against a model of which files must exist.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use super::{assert_gone, assert_serves, forward, noise, share, start, wait_until_stored};
use crate::conversations::{Chat, login};

const STEPS: usize = 120;

#[test]
fn exactly_the_files_of_the_remaining_messages_are_served_and_stored() {
    let (mut server, mut random) = (start(""), StdRng::seed_from_u64(1));
    let [mut alice] = login(&server, ["alice"]);
    let mut chats = Vec::from([(); 4].map(|()| Chat::group(&mut alice, &[])));
    // Each file has a size of its own, which stands for it.
    let mut live = Vec::<(Value, usize)>::new();
    for step in 1..=STEPS {
        let (chat, some) =
            (random.random_range(0..chats.len()), random.random_range(0..live.len().max(1)));
        let mut gone = Vec::new();
        match random.random_range(0..20) {
            0 => {
                let old = std::mem::replace(&mut chats[chat], Chat::group(&mut alice, &[]));
                server.api("conversation.delete", old.with(json!({})));
                gone.extend(live.extract_if(.., |(file, _)| file["conversation"] == old.id));
            }
            1..=6 if !live.is_empty() => {
                gone.push(live.swap_remove(some));
                alice.ok("message.delete", gone[0].0.clone());
            }
            7..=13 if !live.is_empty() => {
                live.push((forward(&mut alice, &live[some].0, &chats[chat]), live[some].1))
            }
            _ => live.push((share(&server, &mut alice, &chats[chat], &noise(step)), step)),
        }
        gone.iter().for_each(|(file, _)| assert_gone(&server, &file["url"]));
        if step == STEPS / 2 {
            server.kill_and_restart();
            [alice] = login(&server, ["alice"]);
        }
    }
    let sizes = BTreeSet::from_iter(live.iter().map(|(_, size)| *size));
    assert!(
        1 < sizes.len() && sizes.len() < live.len(),
        "some files are left, and some are shared"
    );
    wait_until_stored(&server, sizes.iter().sum());
    live.iter().for_each(|(file, size)| assert_serves(&server, file, &noise(*size)));
    chats.iter().for_each(|chat| drop(server.api("conversation.delete", chat.with(json!({})))));
    wait_until_stored(&server, 0);
}
