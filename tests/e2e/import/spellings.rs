//! Files as people really save them.

use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::*;

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_spelling_of_a_file_gives_the_same_history() {
    let server = Deployment::unlimited("");
    let spellings: [fn(&str) -> Vec<u8>; 9] = [
        |text| text.trim_end().into(),
        |text| format!("\u{feff}\r\n{}", text.replace('\n', "\r\n \r\n")).into(),
        |text| text.replace('\n', "\r").into(),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        gzipped,
        |text| slack::zipped("Export\\", &[("history.JSONL".into(), text.into())]),
        |text| {
            text.replace(r#""type":"message""#, r#""Type":" Message ""#)
                .replace(r#""bob""#, r#"" bob ""#)
                .into()
        },
        |text| text.replace(&minute(1).to_string(), r#""2021-01-01 02:01""#).into(),
    ];
    for (number, spell) in spellings.into_iter().enumerate() {
        let title = format!("chat {number}");
        let text = lines(&[group(&title, &["bob"]), message(&title, 1, "bob", " Grüße 👋\r\n")]);
        fs::write(server.file("input"), spell(&text)).unwrap();
        assert_eq!(
            server.cli("import input --json --time-zone +02:00").json()["problems"],
            json!([])
        );
        let stored = history(&server, "bob", &titled(&server, "bob", &title)).remove(0);
        let kept = json!([stored["from"], stored["at"], stored["body"]["text"]]);
        assert_eq!(kept, json!(["bob", minute(1), " Grüße 👋\r\n"]), "{title}");
    }
}

#[test]
fn users_whose_ids_look_alike_are_pointed_out() {
    let server = Deployment::start();
    let records = [
        group("team", &["bob", "zoë"]),
        message("team", 1, "Bob", ""),
        message("team", 2, "zoe\u{308}", ""),
    ];
    let problems = attempt(&server, &records, "--dry-run --json").json()["problems"].take();
    let problems = problems.as_array().unwrap();
    assert_eq!(
        json!([each(problems, "/line"), each(problems, "/field")]),
        json!([[2, 3], ["from", "from"]])
    );
}
