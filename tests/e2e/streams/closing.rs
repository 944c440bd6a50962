//! Finishing, stopping, abandoning and deleting an open message, and the webhooks that follow.

use serde_json::json;

use super::{Answer, assert_no_delta};
use crate::{
    conversations::{Chat, column, line, lines, login},
    support::{Receiver, Setup, assert_error, eventually},
};

#[test]
fn webhooks_tell_of_a_streamed_message_once_it_is_closed() {
    let receiver = Receiver::start();
    let server =
        receiver.for_webhooks("--webhook-events message,message.edited,message.stopped").start();
    let [mut bot, mut ann] = login(&server, ["bot", "ann"]);
    let chat = Chat::group(&mut bot, &["ann"]);
    let [mut finished, mut stopped, mut deleted] = [(); 3].map(|()| Answer::open(&chat, &mut bot));
    for answer in [&mut finished, &mut stopped, &mut deleted] {
        answer.append(&mut bot, "text");
    }
    let id = finished.stored(&mut ann)["id"].take();
    assert_eq!(server.admin("trace", json!({"id": id})).json()["seq"], 1);
    chat.say(&mut ann, "marker");
    assert_eq!(column(&receiver.wait("message", 1), "body"), ["marker"]);

    let finish = finished.with(json!({"body": {"text": "text", "sources": [1]}}));
    for _ in 0..2 {
        assert_eq!(bot.ok("message.finish", finish.clone())["rev"], 1);
        assert_eq!(ann.ok("message.stop", stopped.with(json!({})))["rev"], 1);
        assert_eq!(
            bot.ok("message.append", finished.with(json!({"offset": 0, "text": "text"})))["offset"],
            4
        );
    }
    chat.delete(&mut bot, 3);
    for (r#type, fields, code) in [
        ("message.finish", finished.with(json!({"body": "another"})), "conflict"),
        ("message.append", finished.next("more"), "conflict"),
        ("message.append", stopped.next("more"), "conflict"),
        ("message.finish", stopped.with(json!({})), "conflict"),
        ("message.append", deleted.next("more"), "not_found"),
    ] {
        assert_error(&bot.call(r#type, fields), code, Some("seq"));
    }
    assert_eq!(
        line(&chat.events(&mut bot, 9)[7]),
        "ends_stream=true message.edited seq=2 rev=1 body={text=text} stopped=requested"
    );

    let (whole, cut) = (
        "message seq=1 rev=1 from=bot body={sources=[1] text=text}",
        "message seq=2 rev=1 from=bot body={text=text} stopped=requested",
    );
    assert_eq!(lines(&receiver.wait("message.stopped", 1)), [cut]);
    let told = receiver.wait("message", 3);
    assert_eq!(
        lines(&told.into_iter().filter(|one| one["from"] == "bot").collect::<Vec<_>>()),
        [whole, cut]
    );
    assert_eq!(receiver.taken("message.edited").len(), 0);
    assert_no_delta(&mut server.login("ann"));
}

#[test]
fn an_abandoned_message_closes_by_itself_also_after_a_restart() {
    const TIMEOUT: &str = "TIDINGS_STREAM_TIMEOUT";
    let mut server = Setup::default().unlimited().env(TIMEOUT, "1h").start();
    let [mut bot] = login(&server, ["bot"]);
    let chat = Chat::direct(&mut bot, "ann", "hello");
    let [mut silent, alive] = [(); 2].map(|()| Answer::open(&chat, &mut bot));
    silent.append(&mut bot, "I think");
    server.kill();
    server.setup = server.setup.clone().env(TIMEOUT, "4s");
    server.start_again();

    let [mut bot] = login(&server, ["bot"]);
    eventually("the silent one is closed", || {
        bot.ok("message.append", alive.with(json!({"offset": 0, "text": ""})));
        silent.stored(&mut bot)["stopped"] == "abandoned"
    });
    assert_eq!(silent.stored(&mut bot)["body"]["text"], "I think");
    assert_eq!(alive.stored(&mut bot)["streaming"], true);
    assert_eq!(column(&chat.events(&mut bot, 2), "stopped"), ["abandoned", "abandoned"]);
}
