//! Fills every table, and checks what each declares in `schema/src/catalog` against what an export,
//! an erasure, the deletion of conversations and retention really do to its rows.
//!
//! A new table fails here until `fill` writes to it.

use std::{collections::BTreeMap, fs::File};

use serde_json::{Value, json};
use tidings_protocol::{
    ConversationId, EventId, Kind, UserId,
    limits::{INBOX_MEMBERS, LARGE_GROUPS_PER_USER},
};
use tidings_schema::{
    backup::Reader,
    catalog::{Deletion, Lifetime, Mentions, OwnRows, RowKind, Table},
    format::{decode, encode},
    ids,
    record::{LargeGroup, Message},
    row::{Item, Key, Part, PartitionKey, Row},
    tables::{self, Timeline},
};

use crate::{
    conversations::{Chat, login, make_snapshots},
    support::{Deployment, PushService, Receiver, Socket, eventually, now_ms, registration},
    upgrades::data_migrations::write,
};

/// The user who is exported and erased.
const ERASED: &str = "the-erased-user";
const USERS: [&str; 3] = ["alice", "bob", ERASED];

/// The kinds whose declarations this test cannot check.
const UNCHECKED: [RowKind; 7] = [
    // Only a cluster has these, and backups leave them out.
    RowKind::StagedCommit,
    // It takes over a thousand failed webhooks in one lane to write one.
    RowKind::FailedWebhooks,
    // Likewise, and a name in it only expires.
    RowKind::NotificationPage,
    // Nothing writes these any more.
    RowKind::OldMember,
    RowKind::OldWebhookQueue,
    RowKind::OldWebhookProgress,
    RowKind::OldMessageIndex,
];

/// The fields of an export that come from no table.
const NOT_STORED: [&str; 2] = ["profile/user", "conversations/kind"];

#[test]
fn every_table_is_exported_erased_deleted_and_retained_as_it_declares() {
    let receiver = Receiver::start();
    let push = PushService::start();
    let mut server =
        push.add_to(receiver.for_webhooks("--stream-timeout 1h --push-after 0s")).start();
    let mut data = Data::default();

    let inviting = leave_invitations(&mut server);
    let mut sockets = USERS.map(|user| server.login_with(user, json!({"device": "phone"})));
    // Bob has no device, because counting his badge would fold his snapshots.
    for (socket, user) in sockets.iter_mut().zip(USERS).filter(|(_, user)| *user != "bob") {
        socket.ok("push.register", registration(user));
    }
    let mut doomed = fill(&server, &mut sockets, "doomed");
    doomed.push(inviting);
    fill(&server, &mut sockets, "kept");
    fill_profiles(&server, &mut sockets);
    data.wait_for_own(&server, RowKind::AnnouncedPresence);
    data.wait_for_own(&server, RowKind::Cursor);
    data.wait_for_own(&server, RowKind::PushOutcome);
    sockets.into_iter().for_each(Socket::close);
    data.wait_for_own(&server, RowKind::LastSeen);

    check_export(&server.api("user.export", json!({"user": ERASED})));
    server.api(
        "attachment.create",
        json!({"actor": ERASED, "to": "alice", "name": "unsent", "size": 1}),
    );

    for user in ["bob", ERASED] {
        make_snapshots(&server, user);
    }
    data.read(&server);

    server.api("user.erase", json!({"user": ERASED}));
    data.read(&server);
    let is_erased = || server.api("user.get", json!({"user": ERASED}))["erasing"] == false;
    eventually("the user is erased", is_erased);
    data.check(&server, "erasure", erasure_is_as_declared);

    for conversation in &doomed {
        server.api("conversation.delete", json!({"conversation": conversation}));
    }
    data.check(&server, "deletion", |kind, ever, now| {
        deletion_is_as_declared(kind, ever, now, &doomed)
    });

    let before = data.read(&server);
    server.stop();
    server.setup = server.setup.clone().flags("--history-retention 1s");
    server.start_again();
    data.check(&server, "retention", |kind, ever, now| {
        let before: Vec<_> = before.iter().filter(|row| row.kind == kind).collect();
        retention_is_as_declared(kind, ever, &before, now)
    });
}

/// Enough members, with these, for a large group.
fn crowd_with(users: [&str; 2]) -> Vec<String> {
    let others = (2..INBOX_MEMBERS).map(|number| format!("other{number}"));
    others.chain(users.map(String::from)).collect()
}

/// Has the erased user be invited, and invite Bob. Returns the group of the first invitation.
fn leave_invitations(server: &mut Deployment) -> ConversationId {
    // These rows stand in for a thousand large groups, which would take too long to create.
    let mut full = Vec::new();
    for user in ["bob", ERASED].map(|user| user.parse().unwrap()) {
        let group = LargeGroup { since: EventId(1), hidden_seq: 0, is_chosen: false };
        let id = |number: usize| ids::named(Kind::Group, &[&number.to_be_bytes()]);
        let row = |number| tables::large_groups(&user).at(id(number)).put(&group);
        full.extend((0..LARGE_GROUPS_PER_USER).map(row));
    }
    let restart_with = |server: &mut Deployment, rows: &[Row]| {
        server.stop();
        write(server, rows);
        server.start_again();
    };
    restart_with(server, &full);
    let [mut group, _] = [("alice", ERASED), (ERASED, "alice")].map(|(actor, other)| {
        server.api("group.create", json!({"actor": actor, "members": crowd_with(["bob", other])}))
    });
    restart_with(server, &Vec::from_iter(full.into_iter().map(|row| row.key.delete())));
    serde_json::from_value(group["conversation"].take()).unwrap()
}

/// Has Bob and the erased user do the same in conversations of each kind, so that Bob's rows remain
/// after the erasure. Returns those of the conversations that outlive it.
fn fill(server: &Deployment, sockets: &mut [Socket; 3], title: &str) -> Vec<ConversationId> {
    let [alice, bob, erased] = sockets;
    let leaver = format!("leaver-{title}");
    let [mut leaving] = login(server, [&leaver]);
    let group =
        Chat::create(alice, "group", json!({"title": title, "members": ["bob", ERASED, leaver]}));
    let channel = Chat::channel(alice, title, [&mut *bob, &mut *erased]);
    let large = Chat::create(alice, "group", json!({"members": crowd_with(["bob", ERASED])}));
    large.appoint(alice, &[ERASED], "admin");
    large.ok(erased, "conversation.update", json!({"title": title}));
    for chat in [&group, &channel, &large] {
        chat.say_all(alice, &["first", "deleted"]);
        chat.delete(alice, 2);
    }
    for socket in [&mut *bob, &mut *erased] {
        group.ok(socket, "message.send", json!({"body": "draft", "key": "key"}));
        group.react(socket, 1, "+1", true);
        channel.react(socket, 1, "+1", true);
        large.say(socket, "hello");
        large.react(socket, 1, "+1", true);
        for chat in [&group, &channel, &large] {
            let preferences =
                json!({"pinned": true, "notify": "all", "private_data": {"draft": 1}});
            chat.ok(socket, "conversation.preferences", preferences);
        }
        large.ok(socket, "conversation.clear", json!({}));
    }
    fill_messages([&mut *alice, &mut *bob, &mut *erased], [&group, &large], &leaver);
    // An edit after a departure keeps the earlier revision, with its reactions.
    group.say(&mut leaving, "goodbye");
    group.remove(alice, &[&leaver]);
    group.edit(alice, 1, "edited");
    group.edit(bob, 3, "edited");
    group.edit(erased, 4, "edited");

    let left = Chat::group(alice, &[ERASED]);
    left.say(erased, "goodbye");
    left.remove(alice, &[ERASED]);
    let refusal = alice.call("member.role", left.with(json!({"users": [ERASED], "role": "admin"})));
    assert!(refusal.to_string().contains(ERASED), "{refusal}");
    let followed = Chat::channel(alice, title, [&mut *erased]);
    followed.unfollow(erased);

    let room = Chat::create(
        alice,
        "group",
        json!({"members": [], "title": title, "join": "request", "listed": true}),
    );
    for socket in [&mut *bob, &mut *erased] {
        room.ok(socket, "conversation.join", json!({}));
        channel.ok(socket, "suggestion.dismiss", json!({}));
    }
    for socket in [&mut *alice, &mut *erased] {
        large.ok(socket, "invite.create", json!({}));
    }

    let direct = Chat::direct(alice, &leaver, "hello");
    alice.ok("contact.add", json!({"user": leaver}));
    alice.ok("suggestion.dismiss", json!({"user": leaver}));
    let with_erased = Chat::direct(alice, ERASED, "hello");
    for (chat, socket) in [(&direct, &mut *alice), (&with_erased, &mut *erased)] {
        chat.ok(socket, "conversation.preferences", json!({"private_data": 1}));
    }
    let id = format!("imported-{title}");
    let records = [
        json!({"type": "conversation", "id": id, "members": USERS}),
        json!({"type": "message", "conversation": id, "id": 1, "at": now_ms(), "from": ERASED, "text": "old"}),
    ];
    crate::import::import(server, &records, "");
    let imported = server.api("group.create", json!({"external_id": id, "members": []}));
    let order = server.api("group.create", json!({"external_id": title, "members": ["bob"]}));
    let ids = [
        group.id,
        channel.id,
        large.id,
        room.id,
        direct.id,
        order["conversation"].clone(),
        imported["conversation"].clone(),
    ];
    ids.map(|id| serde_json::from_value(id).unwrap()).to_vec()
}

/// Files, threads, mentions, pins, streams, reports and restrictions.
fn fill_messages([alice, bob, erased]: [&mut Socket; 3], [group, large]: [&Chat; 2], leaver: &str) {
    large.ok(alice, "message.send", json!({"body": "to all", "mentions": "all"}));
    group.say(alice, "to nobody");
    for socket in [&mut *bob, &mut *erased] {
        let file = group.ok(socket, "attachment.create", json!({"name": "empty", "size": 0}));
        group.ok(socket, "message.send", json!({"body": {}, "attachments": [file["attachment"]]}));
    }
    group.ok(alice, "message.pin", json!({"seq": 1}));
    for socket in [&mut *bob, &mut *erased] {
        let reply =
            json!({"body": "reply", "thread_seq": 1, "mentions": ["alice", "bob", ERASED, leaver]});
        group.ok(socket, "message.send", reply);
        group.ok(socket, "message.send", json!({"body": {}, "streaming": true}));
        for seq in [3, 4] {
            group.ok(socket, "message.report", json!({"seq": seq, "reason": "why"}));
        }
    }
    // Slow mode writes a row, and so does each restriction.
    large.ok(alice, "conversation.update", json!({"slow_mode_ms": 600_000}));
    large.say(bob, "slowly");
    large.ok(alice, "member.ban", json!({"users": ["mallory"]}));
    Chat::group(alice, &[]).ok(alice, "member.ban", json!({"users": [ERASED]}));
}

fn run(server: &Deployment, arguments: &str) {
    let finished = server.cli(arguments);
    assert_eq!(finished.code, Some(0), "{arguments}: {}", finished.stderr);
}

fn fill_profiles(server: &Deployment, sockets: &mut [Socket; 3]) {
    for (socket, user) in sockets.iter_mut().zip(USERS) {
        for other in USERS.into_iter().filter(|other| *other != user) {
            socket.ok("contact.add", json!({"user": other}));
            socket.ok("suggestion.dismiss", json!({"user": other}));
        }
        socket.ok("block.add", json!({"user": if user == "bob" { ERASED } else { "mallory" }}));
        socket.ok("settings.set", json!({"read_receipts": false, "reachable_by": "contacts"}));
        socket.ok("profile.set", json!({"name": "A name"}));
        socket.take_events(1);
        socket.ack();
    }
    run(server, "quota set --tier staff --burst 500");
    for user in ["bob", ERASED] {
        run(server, &format!("quota set {user} --burst 500"));
        run(server, &format!("quota assign {user} staff"));
    }
}

/// Every declared path must lead to something, and every field must have been declared.
fn check_export(export: &Value) {
    assert_eq!(export["profile"]["settings"]["reachable_by"], "contacts");
    let mut conversations = export["conversations"].as_array().unwrap().iter();
    let cleared = conversations.find(|one| one["membership"]["cleared_at"].is_u64()).unwrap();
    assert!(cleared["membership"]["pinned"] == true && cleared["membership"]["notify"] == "all");
    assert_eq!(cleared["private_data"], json!({"draft": 1}));

    let mut fields = Vec::new();
    for (name, value) in export.as_object().unwrap() {
        fields.extend(has_content(value).then(|| name.clone()));
        let objects = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let inner = objects.iter().filter_map(Value::as_object).flatten();
        let inner = inner.filter(|(_, value)| has_content(value));
        fields.extend(inner.map(|(inner, _)| format!("{name}/{inner}")));
    }
    let declared: Vec<_> = RowKind::ALL.iter().flat_map(|kind| kind.lifecycle().export).collect();
    for path in &declared {
        assert!(fields.iter().any(|field| field == **path), "the export lacks {path}: {export}");
    }
    for field in fields.iter().filter(|field| field.contains('/')) {
        let mut known = declared.iter().copied().chain(&NOT_STORED);
        assert!(known.any(|path| field.starts_with(path)), "no table declares {field}");
    }
}

fn device_of(user: &UserId) -> [u8; 16] {
    let token = ids::digest(&[registration(user)["token"].as_str().unwrap().as_bytes()]);
    ids::digest(&[user.as_bytes(), &token])
}

fn has_content(value: &Value) -> bool {
    ![json!(null), json!([]), json!({})].contains(value)
}

fn erasure_is_as_declared(kind: RowKind, ever: &[&Seen], now: &[&Seen]) -> bool {
    let own = Fate::of(ever, now, |row| row.is_own);
    let mentions = Fate::of(ever, now, |row| !row.is_own && row.contains(ERASED.as_bytes()));
    let own_holds = match kind.lifecycle().own {
        OwnRows::None => own == Fate::NeverThere,
        OwnRows::Swept(_) | OwnRows::SweptOverTime | OwnRows::WithUser | OwnRows::ByRule => {
            own == Fate::Gone
        }
        OwnRows::Kept => own == Fate::Kept,
    };
    own_holds
        && match kind.lifecycle().mentions {
            Mentions::None => mentions == Fate::NeverThere,
            Mentions::Removed => mentions == Fate::Gone,
            Mentions::Expire => mentions == Fate::Expiring,
            Mentions::Transient => matches!(mentions, Fate::NeverThere | Fate::Gone),
            Mentions::Kept => mentions == Fate::Kept,
        }
}

fn deletion_is_as_declared(
    kind: RowKind,
    ever: &[&Seen],
    now: &[&Seen],
    deleted: &[ConversationId],
) -> bool {
    let refers = |row: &Seen| {
        deleted.iter().any(|id| row.conversation == Some(*id) || row.contains(id.0.as_bytes()))
    };
    let fate = Fate::of(ever, now, refers);
    match kind.lifecycle().deletion {
        Deletion::None => fate == Fate::NeverThere,
        Deletion::Deleted => fate == Fate::Gone,
        Deletion::Expire => fate == Fate::Expiring,
        Deletion::Transient => matches!(fate, Fate::NeverThere | Fate::Gone),
        Deletion::Kept => fate == Fate::Kept,
    }
}

fn retention_is_as_declared(
    kind: RowKind,
    ever: &[&Seen],
    before: &[&Seen],
    now: &[&Seen],
) -> bool {
    let expiring = ever.iter().filter(|seen| seen.row.expires_at.is_some()).count();
    let remains = |old: &&Seen| now.iter().any(|new| new.row.key == old.row.key);
    match kind.lifecycle().retention {
        Lifetime::Forever => expiring == 0 && !before.is_empty() && before.iter().all(remains),
        Lifetime::History => expiring == 0 && !before.is_empty() && now.is_empty(),
        Lifetime::Expires => expiring == ever.len(),
        Lifetime::Transient => now.iter().all(|seen| seen.is_due_later()),
    }
}

/// What has become of some rows.
#[derive(PartialEq)]
enum Fate {
    NeverThere,
    Gone,
    Expiring,
    Kept,
}

impl Fate {
    fn of(ever: &[&Seen], now: &[&Seen], is_chosen: impl Fn(&Seen) -> bool) -> Self {
        let left: Vec<_> = now.iter().filter(|row| is_chosen(row)).collect();
        if !ever.iter().any(|row| is_chosen(row)) {
            Self::NeverThere
        } else if left.is_empty() {
            Self::Gone
        } else if left.iter().all(|seen| seen.row.expires_at.is_some()) {
            Self::Expiring
        } else {
            Self::Kept
        }
    }
}

/// A stored row, and whose it is.
#[derive(Clone)]
struct Seen {
    row: Row,
    kind: RowKind,
    /// Whether its key is made from the erased user's name.
    is_own: bool,
    /// The conversation that its key is a digest of.
    conversation: Option<ConversationId>,
}

impl Seen {
    /// An upload leaves jobs for the time of its expiry.
    fn is_due_later(&self) -> bool {
        let is_later = |place| tables::file_job_due_ms(place) > now_ms() + 3_600_000;
        self.kind == RowKind::FileJob
            && Item::from_part(self.row.key.item.clone()).is_some_and(is_later)
    }

    fn contains(&self, bytes: &[u8]) -> bool {
        encode(&self.row).windows(bytes.len()).any(|window| window == bytes)
    }
}

#[derive(Default)]
struct Data {
    /// Every version of every row that was ever read.
    ever: BTreeMap<(Key, Vec<u8>), Seen>,
    /// What each key that is a digest was made from.
    digests: BTreeMap<PartitionKey, (RowKind, Option<UserId>, ConversationId)>,
}

impl Data {
    /// Reads all rows, through a backup.
    fn read(&mut self, server: &Deployment) -> Vec<Seen> {
        run(server, "backup rows --without-files --force");
        let (mut reader, _) = Reader::open(File::open(server.file("rows")).unwrap()).unwrap();
        let mut rows = BTreeMap::new();
        while let Some(page) = reader.content().unwrap() {
            rows.extend(page.into_rows().into_iter().map(|row| (row.key.clone(), row)));
        }
        rows.retain(|_, row| row.value.is_some());
        let messages = rows.values().filter(|row| row.key.partition.table == Table::Messages);
        messages.for_each(|row| self.learn_digests(row));
        let now: Vec<_> = rows.into_values().map(|row| self.classify(row)).collect();
        let version = |row: &Row| (row.key.clone(), row.value.as_deref().unwrap().to_vec());
        self.ever.extend(now.iter().map(|seen| (version(&seen.row), seen.clone())));
        now
    }

    fn learn_digests(&mut self, row: &Row) {
        let id = ConversationId::from_part(row.key.partition.owner.clone()).unwrap();
        let seq = u64::from_part(row.key.item.clone()).unwrap();
        let message: Message = decode(row.value.as_deref().unwrap()).unwrap();
        let sender = message.from.user();
        let mut learn = |partition, kind, user: Option<&UserId>| {
            self.digests.entry(partition).or_insert((kind, user.cloned(), id));
        };
        learn(tables::revisions(id, seq).key, RowKind::Revision, sender);
        learn(tables::reaction_index(id, seq, 0).key.partition, RowKind::ReactionIndex, None);
        learn(tables::thread(id, seq).key, RowKind::Reply, None);
        learn(tables::stream(id, seq).key.partition, RowKind::Stream, None);
        learn(tables::open_reports(id, seq).key.partition, RowKind::OpenReports, None);
        if let Some(key) = message.import_key {
            learn(key.slot().key.partition, RowKind::ImportKey, None);
            let members = USERS.map(|user| user.parse().ok());
            for member in members.iter().map(Option::as_ref).chain([None]) {
                let stamp = tidings_schema::import::stamp(id, member);
                learn(stamp.key.partition, RowKind::ImportStamp, None);
            }
        }
        if let Some(key) = &message.key {
            let slot = tables::sent_key(ids::sent_key(id, sender, key));
            learn(slot.key.partition, RowKind::SentKey, sender);
        }
        for user in USERS.map(|user| user.parse::<UserId>().unwrap()) {
            let slot = tables::reactions(id, seq, &user);
            learn(slot.key.partition, RowKind::OwnReactions, Some(&user));
        }
    }

    fn classify(&self, row: Row) -> Seen {
        let (erased, Key { partition, item }): (UserId, _) = (ERASED.parse().unwrap(), &row.key);
        if let Some((kind, user, conversation)) = self.digests.get(partition) {
            let is_own = user.as_ref() == Some(&erased);
            return Seen { row, kind: *kind, is_own, conversation: Some(*conversation) };
        }
        let kind = match (partition.table, partition.table.row_kinds()) {
            (_, [only]) => *only,
            (Table::Checkpoints, _) => RowKind::Checkpoint,
            (Table::Memberships, _) => match partition.bucket {
                0 | 1 => RowKind::Membership,
                2 => RowKind::WrittenIn,
                3 => RowKind::LargeGroup,
                4 => RowKind::PrivateData,
                5 => RowKind::OwnJoinRequest,
                6 => RowKind::Dismissal,
                7 => RowKind::DismissalMirror,
                _ => RowKind::ContactMirror,
            },
            (Table::Timelines, _) => {
                [RowKind::MentionEntry, RowKind::FollowEntry, RowKind::ReportEntry]
                    [(partition.bucket % Timeline::BUCKETS) as usize]
            }
            (Table::Reports, _) => RowKind::Report,
            (Table::FileJobs, _) => {
                [RowKind::FileJob, RowKind::FileJobsDone][partition.bucket as usize]
            }
            // The random digests of sends without a key end up here too.
            (Table::SentKeys, _) => RowKind::Outcomes,
            (table, _) => panic!("the test cannot tell the kinds of {table:?} apart: {row:?}"),
        };
        let name = [&partition.owner, item].into_iter().find(|part| matches!(part, Part::Text(_)));
        let is_own_device = partition.owner == Part::Id(device_of(&erased));
        let is_own = name == Some(&erased.clone().into())
            || is_own_device
            || row.key == tables::access(&erased).key;
        // These keys hold only the start of a conversation's id.
        let is_in = |id: &ConversationId| matches!(item, Part::Id(place) if tables::place(*id, tables::seq_of(*place)) == *place);
        let conversation = self.digests.values().map(|(.., id)| *id).find(is_in);
        Seen { row, kind, is_own, conversation }
    }

    /// For the rows that are written a while after their cause.
    fn wait_for_own(&mut self, server: &Deployment, kind: RowKind) {
        eventually(&format!("the user has a row of the kind {kind:?}"), || {
            self.read(server).iter().any(|row| row.kind == kind && row.is_own)
        });
    }

    /// Waits until the background work is done and every kind of row is as it declares.
    fn check(
        &mut self,
        server: &Deployment,
        what: &str,
        holds: impl Fn(RowKind, &[&Seen], &[&Seen]) -> bool,
    ) {
        let mut reported = Vec::new();
        eventually(&format!("{what} has done what each table declares"), || {
            let now = self.read(server);
            let is_wrong = |kind: &&RowKind| {
                let ever: Vec<_> = self.ever.values().filter(|row| row.kind == **kind).collect();
                assert!(!ever.is_empty(), "the scenario writes no row of the kind {kind:?}");
                let now: Vec<_> = now.iter().filter(|row| row.kind == **kind).collect();
                !holds(**kind, &ever, &now)
            };
            let checked = RowKind::ALL.iter().filter(|kind| !UNCHECKED.contains(kind));
            let wrong: Vec<_> = checked.filter(is_wrong).collect();
            if wrong != reported {
                eprintln!("not as declared for {what}: {wrong:?}");
                reported = wrong;
            }
            reported.is_empty()
        });
    }
}
