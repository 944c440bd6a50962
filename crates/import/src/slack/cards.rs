//! The text of what a message shows besides its own: a bot's blocks and cards, and shared messages.

use serde_json::Value;

use super::records::Message;

/// All of a message's text, still in Slack's markup.
pub fn full_text(message: &Message) -> String {
    let mut lines = Vec::from_iter(message.text.clone().filter(|text| !text.is_empty()));
    // A person's blocks only repeat the text, but a bot's text may be a mere summary of its blocks.
    add_blocks(message.blocks.as_ref(), &mut lines);
    for card in message.attachments.iter().flatten() {
        add_card(card, &mut lines);
    }
    lines.dedup();
    lines.join("\n")
}

fn text<'a>(value: &'a Value, field: &str) -> Option<&'a str> {
    value[field].as_str().filter(|text| !text.is_empty())
}

fn items<'a>(value: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> {
    value[field].as_array().into_iter().flatten()
}

fn add_blocks(blocks: Option<&Value>, lines: &mut Vec<String>) {
    for block in blocks.and_then(Value::as_array).into_iter().flatten() {
        if matches!(text(block, "type"), Some("section" | "header" | "context")) {
            let parts = [&block["text"]]
                .into_iter()
                .chain(items(block, "fields"))
                .chain(items(block, "elements"));
            lines.extend(parts.filter_map(|part| text(part, "text")).map(String::from));
        }
    }
}

fn add_card(card: &Value, lines: &mut Vec<String>) {
    if card["is_share"] == true {
        let author = text(card, "author_name").map(|name| format!("{name}: ")).unwrap_or_default();
        return lines.extend(text(card, "text").map(|text| format!("&gt; {author}{text}")));
    }
    // The preview of a link is not its sender's words.
    if text(card, "from_url").or(text(card, "original_url")).is_some() {
        return;
    }
    let before = lines.len();
    lines.extend(text(card, "pretext").map(String::from));
    lines.extend(text(card, "title").map(|title| match text(card, "title_link") {
        Some(link) => format!("<{link}|{title}>"),
        None => title.into(),
    }));
    lines.extend(text(card, "text").map(String::from));
    for field in items(card, "fields") {
        let parts = Vec::from_iter(text(field, "title").into_iter().chain(text(field, "value")));
        lines.push(parts.join(": "));
    }
    add_blocks(card.get("blocks"), lines);
    if lines.len() == before {
        lines.extend(text(card, "fallback").map(String::from));
    }
}
