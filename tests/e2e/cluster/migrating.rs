//! `tidings migrate`.

use serde_json::json;

use super::harness::*;
use crate::support::{Keyspace, LANES, app::finish, assert_error, keys, run};

#[test]
#[ignore = "needs NATS and a database"]
fn migrate_creates_the_keyspace_once_and_its_lanes_stay_fixed() {
    let _machine = with_others();
    let cluster = Cluster::new(Keyspace::unused(), unlimited());
    let (name, migrate) = (&cluster.keyspace.name, |flags| run(&mut cluster.command(flags)));
    let first = migrate("migrate --json").json();
    assert!(first["applied"][0].as_str().unwrap().contains("tables"), "{first}");
    assert_eq!(
        migrate("migrate --json").json(),
        json!({"keyspace": name, "lanes": LANES, "applied": [], "journal_reset": false})
    );
    let said = migrate("migrate");
    assert_eq!(said.stdout, format!("The keyspace {name} is up to date, with {LANES} lanes.\n"));
    migrate("migrate --lanes 9").assert_failed(2, &format!("created with {LANES} lanes"));

    let cluster = cluster.with(&[ALL_ROLES]);
    assert_eq!(cluster[0].login("alice").say("bob", "first")["seq"], 1);
    assert_eq!(run(&mut cluster.command("migrate")).code, Some(0), "it is safe beside nodes");
    assert_eq!(cluster[0].login("alice").say("bob", "second")["seq"], 2);
}

#[test]
#[ignore = "needs NATS and a database"]
fn after_nats_has_lost_its_data_the_lanes_stop_until_the_journal_is_reset() {
    let _machine = with_others();
    let mut cluster = Cluster::start(unlimited(), &[ALL_ROLES]);
    let mut bob = cluster[0].login("bob");
    let first = cluster[0].login("alice").say("bob", "read");
    bob.exactly(1);
    cluster[0].login("alice").say("bob", "unread");
    let reset =
        |cluster: &Cluster| run(&mut cluster.command("migrate --reset-journal --force --json"));
    run(&mut cluster.command("migrate --reset-journal")).assert_failed(2, "--force");
    reset(&cluster).assert_failed(1, "stop them all");
    assert_eq!(cluster[0].login("alice").say("bob", "unharmed")["seq"], 3);

    cluster.stop(0);
    finish(cluster.keyspace.delete_streams()).unwrap();
    cluster.start_again(0, ALL_ROLES);
    cluster[0].wait_until_listening();
    until_unready(&cluster[0], "tidings migrate --reset-journal");
    let refusal = cluster[0].login("alice").call("message.send", json!({"to": "bob", "body": 1}));
    assert_error(&refusal, "unavailable", None);

    cluster.stop(0);
    assert_eq!(reset(&cluster).json()["journal_reset"], true);
    cluster.start_again(0, ALL_ROLES);
    cluster.wait_for_convergence();
    let mut alice = cluster[0].login("alice");
    assert_eq!(alice.say("bob", "read"), first);
    assert_eq!(alice.say("bob", "new")["seq"], 4);
    let mut bob = cluster[0].login_with("bob", json!({"cursor": bob.cursor()}));
    assert_eq!(keys(&bob.exactly(3)), ["unread", "unharmed", "new"]);
}
