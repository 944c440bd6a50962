//! Turns Slack's markup into plain text. `*bold*`, `_italic_` and code stay as they were typed.

use tidings_protocol::{Mentions, UserId};

use crate::emoji;

const LONGEST_EMOJI_NAME: usize = 100;

/// What the ids in a text stand for.
pub trait Names {
    fn user(&mut self, id: &str) -> Option<UserId>;
    fn channel(&self, id: &str) -> Option<&str>;
}

#[derive(Default)]
pub struct Converted {
    pub text: String,
    pub mentions: Option<Mentions>,
}

pub fn unescaped(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// A mention becomes `@` and the user's id, as the web chat writes it.
pub fn convert(mut rest: &str, names: &mut impl Names) -> Converted {
    let (mut converted, mut is_code) = (Converted::default(), false);
    while let Some((plain, after)) = rest.split_once('<')
        && let Some((tag, after)) = after.split_once('>')
    {
        converted.add_plain(plain, &mut is_code);
        converted.add_tag(tag, names);
        rest = after;
    }
    converted.add_plain(rest, &mut is_code);
    converted
}

impl Converted {
    fn add_plain(&mut self, text: &str, is_code: &mut bool) {
        for part in unescaped(text).split_inclusive('`') {
            if *is_code {
                self.text += part
            } else {
                self.add_with_emoji(part)
            }
            *is_code ^= part.ends_with('`');
        }
    }

    fn add_with_emoji(&mut self, mut rest: &str) {
        while let Some((before, after)) = rest.split_once(':') {
            self.text += before;
            // The colons of 10:100:20 and of std::x::y begin no emoji.
            let is_within_word =
                self.text.ends_with(|last: char| last.is_ascii_alphanumeric() || last == ':');
            let window = &after[..after.floor_char_boundary(LONGEST_EMOJI_NAME)];
            let found = window.find(':').filter(|_| !is_within_word).and_then(|end| {
                let tone = "::skin-tone-";
                let end = if after[end..].starts_with(tone) { end + tone.len() + 1 } else { end };
                Some((emoji::named(after.get(..end)?)?, after[end..].strip_prefix(':')?))
            });
            let shown;
            (shown, rest) = found.unwrap_or((":", after));
            self.text += shown;
        }
        self.text += rest;
    }

    fn add_tag(&mut self, tag: &str, names: &mut impl Names) {
        let (target, label) = tag.split_once('|').unwrap_or((tag, ""));
        let (target, label) = (unescaped(target), unescaped(label));
        let label_or =
            |other: &str| if label.is_empty() { other.to_owned() } else { label.clone() };
        let shown = match target.split_at_checked(1) {
            Some(("@", id)) => match names.user(id) {
                Some(user) => self.mention(user),
                None => format!("@{}", label_or(id)),
            },
            Some(("#", id)) => {
                format!("#{}", names.channel(id).map_or_else(|| label_or(id), String::from))
            }
            Some(("!", "channel" | "everyone" | "group")) => {
                self.mentions = Some(Mentions::All);
                "@all".into()
            }
            Some(("!", "here")) => "@here".into(),
            Some(("!", command)) => {
                label_or(&format!("@{}", command.trim_start_matches("subteam^")))
            }
            _ if label.is_empty() => target.trim_start_matches("mailto:").into(),
            // Slack has made a link of what was typed.
            _ if target.strip_suffix(&label).is_some_and(|start| start.ends_with(':')) => label,
            _ if target == label
                || target.strip_suffix(&label).is_some_and(|start| start.ends_with("://")) =>
            {
                target
            }
            _ => format!("{label} ({target})"),
        };
        self.text += &shown;
    }

    fn mention(&mut self, user: UserId) -> String {
        let shown = format!("@{}", &*user);
        if let Mentions::Users(users) = self.mentions.get_or_insert(Mentions::Users(Vec::new()))
            && users.len() <= tidings_protocol::limits::MENTIONS
            && !users.contains(&user)
        {
            users.push(user);
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Known;

    impl Names for Known {
        fn user(&mut self, id: &str) -> Option<UserId> {
            id.to_lowercase().parse().ok()
        }

        fn channel(&self, id: &str) -> Option<&str> {
            (id == "C1").then_some("general")
        }
    }

    #[test]
    fn markup_becomes_plain_text() {
        for (markup, plain) in [
            ("<@U1> <@U2|old> in <#C1|> or <#C2|gone>", "@u1 @u2 in #general or #gone"),
            (
                "<https://a.example/?x=1&amp;y=:smile:|the page>",
                "the page (https://a.example/?x=1&y=:smile:)",
            ),
            (
                "<http://a.example|a.example> <mailto:a@b.example|a@b.example>",
                "http://a.example a@b.example",
            ),
            ("&lt;@U1&gt; &amp;lt; a < b", "<@U1> &lt; a < b"),
            ("<!here> <!subteam^S1|@ops> <!date^1^{date}|Feb 18>", "@here @ops Feb 18"),
            (
                ":+1::skin-tone-4::tada: :thinking_face: :flag-de: :our-logo:",
                "👍🏽🎉 🤔 🇩🇪 :our-logo:",
            ),
            (
                "10:100:20 a::x::b `:tada:` ```\n:tada:\n``` :tada:",
                "10:100:20 a::x::b `:tada:` ```\n:tada:\n``` 🎉",
            ),
            ("<> <é> :wave::skin-tone-é :", " é :wave::skin-tone-é :"),
        ] {
            assert_eq!(convert(markup, &mut Known).text, plain);
        }
    }

    #[test]
    fn mentions_are_collected_once() {
        let users = ["u1", "u2"].into_iter().flat_map(str::parse).collect();
        assert_eq!(convert("<@U1><@U2><@U1>", &mut Known).mentions, Some(Mentions::Users(users)));
        assert_eq!(convert("<!channel> <@U1>", &mut Known).mentions, Some(Mentions::All));
    }
}
