//! Emoji by the names that chat services give them.

use std::sync::LazyLock;

use emojis::{Emoji, SkinTone};
use foldhash::HashMap;

/// Slack's names that are neither GitHub's nor Unicode's.
const ALIASES: [(&str, &str); 16] = [
    ("simple_smile", "🙂"),
    ("the_horns", "🤘"),
    ("hugging_face", "🤗"),
    ("robot_face", "🤖"),
    ("unicorn_face", "🦄"),
    ("face_palm", "🤦"),
    ("white_frowning_face", "☹️"),
    ("spock_hand", "🖖"),
    ("i_love_you_hand_sign", "🤟"),
    ("large_green_circle", "🟢"),
    ("large_yellow_circle", "🟡"),
    ("large_orange_circle", "🟠"),
    ("large_purple_circle", "🟣"),
    ("octagonal_sign", "🛑"),
    ("sports_medal", "🏅"),
    ("thumbsup_all", "👍"),
];

static BY_UNICODE_NAME: LazyLock<HashMap<String, &Emoji>> = LazyLock::new(|| {
    emojis::iter().map(|one| (one.name().replace([' ', '-'], "_"), one)).collect()
});

/// `name` has no colons around it, and may end in a tone, as `wave::skin-tone-3` does.
pub fn named(name: &str) -> Option<&'static str> {
    let (name, tone) = name.split_once("::skin-tone-").unwrap_or((name, ""));
    let plain = emojis::get_by_shortcode(name).or_else(|| flag(name)).or_else(|| {
        let name = name.replace('-', "_");
        let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
        alias.and_then(|(_, emoji)| emojis::get(emoji)).or(BY_UNICODE_NAME.get(&name).copied())
    })?;
    let tone = match tone {
        "2" => SkinTone::Light,
        "3" => SkinTone::MediumLight,
        "4" => SkinTone::Medium,
        "5" => SkinTone::MediumDark,
        "6" => SkinTone::Dark,
        _ => SkinTone::Default,
    };
    Some(plain.with_skin_tone(tone).unwrap_or(plain).as_str())
}

fn flag(name: &str) -> Option<&'static Emoji> {
    let letter = |letter: char| char::from_u32(u32::from('🇦') - u32::from('a') + u32::from(letter));
    emojis::get(&name.strip_prefix("flag-")?.chars().map(letter).collect::<Option<String>>()?)
}

/// The emoji of this name. A team's own emoji stays a name between colons.
pub fn reaction(name: &str) -> String {
    named(name).map_or_else(|| format!(":{name}:"), str::to_owned)
}
