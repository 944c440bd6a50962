//! Where a hit says that it matches.

use serde_json::Value;

use super::{query, search_until};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, Socket},
};

/// The text of the only hit, with its matches in brackets.
#[track_caller]
fn marked(socket: &mut Socket, text: &str) -> String {
    let hit = search_until(socket, query(text), |found| found.hits.len() == 1).hits.remove(0);
    let [highlight] = hit["highlights"].as_array().unwrap().as_slice() else { panic!("{hit}") };
    assert_eq!(highlight["field"], "body");
    let mark = |part: &Value| match (part["text"].as_str().unwrap(), part.get("matched")) {
        (text, Some(Value::Bool(true))) => format!("[{text}]"),
        (text, _) => text.to_owned(),
    };
    highlight["parts"].as_array().unwrap().iter().map(mark).collect()
}

#[test]
fn highlights_mark_the_words_as_they_were_written_and_cut_a_long_text() {
    let server = Deployment::unlimited("");
    let [mut alice] = login(&server, ["alice"]);
    let filler = "длинный текст ".repeat(40);
    let whole = format!("{} short", "é".repeat(294));
    let texts = [
        "<b>Tea</b> & more tea, then steam",
        "Große Straße, ＣＡＦＥ, re\u{301}sume\u{301}!",
        "明日の会議は🎉です",
        "red wine or white wine",
        &whole,
        &format!("{filler}middle {filler}"),
        &format!("start {filler}"),
    ];
    Chat::group(&mut alice, &[]).say_all(&mut alice, &texts);

    for (text, expected) in [
        ("tea", "<b>[Tea]</b> & more [tea], then steam"),
        ("steam -coffee", "<b>Tea</b> & more tea, then [steam]"),
        ("strasse", "Große [Straße], ＣＡＦＥ, re\u{301}sume\u{301}!"),
        ("resume cafe", "Große Straße, [ＣＡＦＥ], [re\u{301}sume\u{301}]!"),
        ("会議", "明日の[会議]は🎉です"),
        ("🎉", "明日の会議は[🎉]です"),
        ("short", &whole.replace("short", "[short]")),
    ] {
        assert_eq!(marked(&mut alice, text), expected);
    }
    let phrase = marked(&mut alice, "\"white wine\"").replace("] [", " ");
    assert_eq!(phrase, "red wine or [white wine]");

    let excerpt = marked(&mut alice, "middle");
    let inside = excerpt.strip_prefix('…').and_then(|rest| rest.strip_suffix('…')).unwrap();
    assert!(inside.contains(" [middle] ") && inside.chars().count() <= 302, "{excerpt}");
    assert!(texts[5].contains(&inside.replace(['[', ']'], "")), "{excerpt}");
    let excerpt = marked(&mut alice, "start");
    assert!(excerpt.starts_with("[start] ") && excerpt.ends_with('…'), "{excerpt}");
}
