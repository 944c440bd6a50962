//! Invite links and their codes.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, Error, ErrorCode, EventId, UserId};

use crate::IdParts;

/// Crockford's base 32, which lacks the letters that are easily taken for digits.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
/// That makes 70 bits.
const CODE_LETTERS: usize = 14;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct InviteCode([u8; CODE_LETTERS]);

impl InviteCode {
    pub fn from_random(bytes: [u8; CODE_LETTERS]) -> Self {
        Self(bytes.map(|byte| ALPHABET[usize::from(byte) % ALPHABET.len()]))
    }

    /// There is no `Display`, so that a code cannot reach a log by accident.
    pub fn text(&self) -> String {
        self.0.iter().copied().map(char::from).collect()
    }
}

/// One error serves every code that does not work, so that it tells a guesser nothing.
pub fn no_such_invite() -> Error {
    ErrorCode::NotFound.because("this invite link is wrong, expired, used up or revoked").at("code")
}

/// Reads a code as people type it: in either case, with spaces or dashes, and with `O` for zero.
impl FromStr for InviteCode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let letters = text.chars().filter(|letter| !letter.is_whitespace() && *letter != '-');
        let letters = letters.map(|letter| match letter.to_ascii_lowercase() {
            'o' => Some(b'0'),
            'i' | 'l' => Some(b'1'),
            other => u8::try_from(other).ok().filter(|byte| ALPHABET.contains(byte)),
        });
        let letters: Option<Vec<u8>> = letters.take(CODE_LETTERS + 1).collect();
        letters.and_then(|letters| letters.try_into().ok()).map(Self).ok_or_else(no_such_invite)
    }
}

impl fmt::Debug for InviteCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("InviteCode")
    }
}

/// A conversation's invite links, oldest first, in one row that is overwritten.
pub type Invites = Vec<Invite>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invite {
    pub id: EventId,
    pub code: InviteCode,
    /// The link ends when this user stops being an owner or admin.
    pub by: Option<UserId>,
    pub expires_at: Option<u64>,
    pub max_uses: Option<u64>,
    pub uses: u64,
}

impl Invite {
    pub fn has_expired(&self, now_ms: u64) -> bool {
        self.expires_at.is_some_and(|at| at <= now_ms)
    }

    pub fn is_used_up(&self) -> bool {
        self.max_uses.is_some_and(|most| self.uses >= most)
    }

    pub fn works(&self, now_ms: u64) -> bool {
        !self.has_expired(now_ms) && !self.is_used_up()
    }

    pub fn to_wire(
        self,
        conversation: ConversationId,
        url: Option<&InviteUrl>,
    ) -> tidings_protocol::Invite {
        let Self { id, code, by, expires_at, max_uses, uses } = self;
        let (code, url, at) = (code.text(), url.map(|url| url.to(code)), id.unix_ms());
        tidings_protocol::Invite { code, url, conversation, by, at, expires_at, max_uses, uses }
    }
}

const PLACEHOLDER: &str = "{code}";

/// The app's page for invite links.
#[derive(Clone, Debug)]
pub struct InviteUrl(String);

impl InviteUrl {
    pub fn to(&self, code: InviteCode) -> String {
        self.0.replace(PLACEHOLDER, &code.text())
    }
}

/// Without `{code}`, the code goes at the end.
impl FromStr for InviteUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let has_start = text.split_once("://").is_some_and(|(scheme, rest)| {
            scheme.starts_with(|first: char| first.is_ascii_alphabetic()) && !rest.is_empty()
        });
        if !(has_start || text.starts_with('/'))
            || !text.bytes().all(|byte| byte.is_ascii_graphic())
        {
            return Err(
                "expected a URL in ASCII without spaces, such as https://app.example.com/join/{code}",
            );
        }
        Ok(Self(match text {
            _ if text.contains(PLACEHOLDER) => text.to_owned(),
            _ if text.contains(['{', '}']) => return Err("the only placeholder is {code}"),
            _ if text.ends_with(['/', '=', '#']) => format!("{text}{PLACEHOLDER}"),
            _ if text.contains('?') => return Err("put {code} where the code belongs"),
            _ => format!("{text}/{PLACEHOLDER}"),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_read_as_people_type_it() {
        let code: InviteCode = "01abcdefghjkmn".parse().unwrap();
        for typed in ["01ABCDEFGHJKMN", " Ol-abcd-efgh jkmn\r\n", "oIabcdefghjkmn"] {
            assert_eq!(typed.parse(), Ok(code), "{typed}");
        }
        for wrong in ["", "01abcdefghjkm", "01abcdefghjkmnp", "01abcdefghjkmu", "01abcdefghjkmš"] {
            assert!(wrong.parse::<InviteCode>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn the_code_goes_in_its_placeholder_or_at_the_end() {
        let link = |url: &str| {
            url.parse::<InviteUrl>().map(|url| url.to("00000000000000".parse().unwrap()))
        };
        assert_eq!(
            link("https://a.test/j/{code}?x=1").unwrap(),
            "https://a.test/j/00000000000000?x=1"
        );
        assert_eq!(link("https://a.test/j").unwrap(), "https://a.test/j/00000000000000");
        assert_eq!(link("app://join?c=").unwrap(), "app://join?c=00000000000000");
        for wrong in
            ["", "a.test/j", "https://a.test/{CODE}", "https://a.test/a b", "https://a.test/?x=1"]
        {
            assert!(link(wrong).is_err(), "{wrong}");
        }
    }
}
