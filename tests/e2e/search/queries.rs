//! What the words of a query match.

use serde_json::json;

use super::{assert_finds, query, restart, search, until_finds};
use crate::{
    conversations::{Chat, login},
    support::{Deployment, Socket, assert_error},
};

const TEXTS: [&str; 24] = [
    /* 0 */ "The budget meeting is on Friday",
    /* 1 */ "Meeting, budget: first draft",
    /* 2 */ "budget... meeting!",
    /* 3 */ "a draft of the first budget",
    /* 4 */ "We meet the budgets",
    /* 5 */ "Café Müller in der Straße",
    /* 6 */ "ＡＢＣ１２３ and xyz",
    /* 7 */ "send an e-mail with report.pdf",
    /* 8 */ "the pdf report went by mail, plan e",
    /* 9 */ "明日の会議は東京で行います",
    /* 10 */ "議会は京都にある",
    /* 11 */ "我们明天开会讨论iPhone预算",
    /* 12 */ "พรุ่งนี้มีประชุมที่กรุงเทพ",
    /* 13 */ "내일 학교에서 만나요",
    /* 14 */ "مَرْحَبًا بالعالم",
    /* 15 */ "party🎉time",
    /* 16 */ "ПРИВЕТ, мир",
    /* 17 */ "ΟΔΟΣ Αθηνάς",
    /* 18 */ "I run daily",
    /* 19 */ "ﾃｽﾄ",
    /* 20 */ "cafe\u{301} noir",
    /* 21 */ "नमस्ते दुनिया",
    /* 22 */ "Tiếng Việt",
    /* 23 */ "this OR that",
];

/// Each query, with the texts that it finds.
const CASES: &[(&str, &[usize])] = &[
    ("budget meeting", &[0, 1, 2]),
    ("meeting budget", &[0, 1, 2]),
    ("budget meet", &[0, 1, 2]),
    ("meet budget", &[4]),
    ("budg", &[0, 1, 2, 3, 4]),
    ("budg meeting", &[]),
    ("udget", &[]),
    ("budget unheard", &[]),
    ("\"budget meeting\"", &[0, 2]),
    ("“budget meeting”", &[0, 2]),
    ("«budget meeting»", &[0, 2]),
    ("「budget meeting」", &[0, 2]),
    ("\"meeting budget\"", &[1]),
    ("\"budget meeting\" friday", &[0]),
    ("\"budget friday\"", &[]),
    ("meeting -draft", &[0, 2]),
    ("-draft meeting", &[0, 2]),
    ("meeting -draft -friday", &[2]),
    ("draft -\"first draft\"", &[3]),
    ("draft -draft", &[]),
    ("-draft", &[]),
    ("e-mail", &[7]),
    ("report.pdf", &[7]),
    ("pdf report", &[7, 8]),
    ("cafe", &[5, 20]),
    ("CAFÉ", &[5, 20]),
    ("muller strasse", &[5]),
    ("straße", &[5]),
    ("abc123", &[6]),
    ("ＸＹＺ", &[6]),
    ("会議", &[9]),
    ("議会", &[10]),
    ("京", &[9, 10]),
    ("会", &[9, 10, 11]),
    ("東京で行", &[9]),
    ("東京都", &[]),
    ("東京 会議", &[9]),
    ("京 -東京", &[10]),
    ("预算", &[11]),
    ("iphone", &[11]),
    ("ประชุม", &[12]),
    ("กรุงเทพ", &[12]),
    ("학교", &[13]),
    ("교에", &[13]),
    ("교학", &[]),
    ("مرحبا", &[14]),
    ("بالعالم", &[14]),
    ("🎉", &[15]),
    ("🎈", &[]),
    ("привет", &[16]),
    ("οδος αθηνας", &[17]),
    ("ran", &[]),
    ("テスト", &[19]),
    ("दुनिया", &[21]),
    ("tieng viet", &[22]),
    ("friday OR daily", &[]),
    ("this OR", &[23]),
];

#[track_caller]
fn check_cases(bob: &mut Socket) {
    // A conversation is indexed in order, so the last text stands for all.
    until_finds(bob, query("that"), &[TEXTS[23]]);
    let wrong = CASES.iter().filter_map(|(text, wanted)| {
        let found = search(bob, query(text));
        let is_right = found.texts().into_iter().eq(wanted.iter().rev().map(|at| TEXTS[*at]));
        (!is_right).then(|| format!("{text} finds {:?}", found.texts()))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

#[test]
fn words_prefixes_phrases_and_exclusions_work_in_every_script_before_and_after_a_restart() {
    let mut server = Deployment::unlimited("");
    let [mut alice, mut bob] = login(&server, ["alice", "bob"]);
    Chat::group(&mut alice, &["bob"]).say_all(&mut alice, &TEXTS);
    check_cases(&mut bob);
    drop((alice, bob));
    restart(&mut server, "");
    check_cases(&mut server.login("bob"));
}

#[test]
fn a_joined_word_is_found_behind_thousands_of_messages_that_have_its_parts() {
    let mut server = Deployment::unlimited("");
    let [mut alice] = login(&server, ["alice"]);
    let texts = std::iter::once("see report.pdf").chain(["the pdf of the report"; 2500]);
    alice.all_ok("message.send", texts.map(|text| json!({"to": "bob", "body": text})));
    alice.ok("message.send", json!({"to": "bob", "body": "last"}));
    until_finds(&mut alice, query("last"), &["last"]);
    drop(alice);
    restart(&mut server, "");
    let mut alice = server.login("alice");
    for text in ["report.pdf", "report.p", "\"report pd"] {
        until_finds(&mut alice, query(text), &["see report.pdf"]);
    }
}

#[test]
fn any_text_within_the_size_limit_is_a_query() {
    let server = Deployment::unlimited("");
    let [mut alice] = login(&server, ["alice"]);
    let long = "x".repeat(1023);
    let odd = ["\0 \u{202e}\u{200d}\u{301} \u{fdfa} \u{10ffff}", &format!("{long}y"), "a needle"];
    Chat::group(&mut alice, &[]).say_all(&mut alice, &odd);
    until_finds(&mut alice, query("needle"), &["a needle"]);

    #[rustfmt::skip]
    let without_words = [
        "", " ", "\"", "\"\"", "\" \"", "-", "--", "-\"", "- -", "*", "?", "\\", "(", ")]}", ".*",
        "「", "»«", "\0", "\n\t", "\u{301}", "\u{200d}", "\u{fe0f}", "%", "'; --",
    ];
    for text in without_words {
        assert_finds(&mut alice, query(text), &[]);
    }
    #[rustfmt::skip]
    let with_the_word = [
        "\"needle", "needle\"", "(needle", "needle*", "+needle", "needle~", "/needle/", "needle -",
        "needle \"\"", "\0needle", "  needle  ", &"needle ".repeat(146),
    ];
    for text in with_the_word {
        assert_finds(&mut alice, query(text), &["a needle"]);
    }
    let many_words = String::from_iter((0..200).map(|number| format!("w{number} ")));
    for text in ["body:needle", "n.*e", &many_words, &"語".repeat(341), &"\u{fdfa}".repeat(341)] {
        assert_finds(&mut alice, query(text), &[]);
    }

    // A long word is matched to its end.
    assert_finds(&mut alice, query(odd[1]), &[odd[1]]);
    assert_finds(&mut alice, query(&format!("{long}z")), &[]);
    for too_long in [format!("{long}yz"), "語".repeat(342)] {
        assert_error(&alice.call("message.search", query(&too_long)), "too_large", Some("query"));
    }
    assert_error(&alice.call("message.search", json!({})), "bad_request", Some("query"));
}
