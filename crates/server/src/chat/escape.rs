//! Escapes other users' text, so that it cannot control the terminal or imitate the chat's output.

/// C0, DEL, C1, the Unicode line breaks and the bidi controls.
fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

fn escape_with(text: &str, replacement: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            safe.push_str(&replacement(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

pub fn text(text: &str) -> String {
    escape_with(text, |character| character.escape_default().to_string())
}

/// Quotes a name that has spaces or unusual punctuation, so that it is clear where the name ends.
pub fn name(name: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "._-+@|".contains(character);
    if name.chars().all(is_plain) {
        return name.to_owned();
    }
    format!("\"{}\"", text(&name.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// Escapes JSON onto one line, without changing its value.
pub fn json(json: &str) -> String {
    escape_with(json, |character| match character {
        // In valid JSON these three occur only between tokens, and the others only in strings.
        '\t' | '\n' | '\r' => " ".to_owned(),
        _ => format!("\\u{:04x}", u32::from(character)),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn controls_are_shown_and_the_rest_is_left_alone() {
        assert_eq!(text("a\n\r\x1b[2J\x7f\u{9b}\u{202e}"), r"a\n\r\u{1b}[2J\u{7f}\u{9b}\u{202e}");
        let ordinary = "C:\\dir \"é\" 名前 שלום 👩\u{200d}💻";
        assert_eq!(text(ordinary), ordinary);
    }

    #[test]
    fn a_name_cannot_pass_for_a_status_line_or_another_sender() {
        assert_eq!(["auth0|5f", "a.b@c.d", "名前"].map(name), ["auth0|5f", "a.b@c.d", "名前"]);
        assert_eq!(name("* bob is offline"), r#""* bob is offline""#);
        assert_eq!(name("x\": hi\n"), r#""x\": hi\n""#);
    }

    #[test]
    fn json_keeps_its_value() {
        let raw = "{\r\n\t\"a\u{85}\": \"\x7f\u{2028}\\n\u{2066}\"}";
        let safe = json(raw);
        assert!(safe.chars().all(|character| matches!(character, ' '..='~')), "{safe}");
        let parse = |text| serde_json::from_str::<Value>(text).unwrap();
        assert_eq!(parse(&safe), parse(raw));
    }
}
