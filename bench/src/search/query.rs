//! The kinds of query. Each query is taken from a stored message, which its answer must account for.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use rand::{RngExt, rngs::SmallRng, seq::IndexedRandom};
use serde::Deserialize;
use tidings_protocol::{
    event::Message,
    limits::DEFAULT_PAGE_ITEMS,
    request::MessageSearch,
    search::{SearchOrder, SearchResults},
};

use super::{
    corpus::{Corpus, Text, Word},
    seed::{Plan, READER},
};
use crate::wire::User;

/// The words of the first ranks are "common".
const COMMON: usize = 10;
/// The messages that are tried for one query before giving up.
const ATTEMPTS: u32 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Rare,
    Common,
    TwoWords,
    Prefix,
    Phrase,
    CommonPhrase,
    Chinese,
    Exclusion,
    From,
    Conversation,
    Relevance,
    CommonRelevance,
}

pub const KINDS: [(Kind, &str); 12] = [
    (Kind::Rare, "rare"),
    (Kind::Common, "common"),
    (Kind::TwoWords, "two_words"),
    (Kind::Prefix, "prefix"),
    (Kind::Phrase, "phrase"),
    (Kind::CommonPhrase, "common_phrase"),
    (Kind::Chinese, "chinese"),
    (Kind::Exclusion, "exclusion"),
    (Kind::From, "from"),
    (Kind::Conversation, "conversation"),
    (Kind::Relevance, "relevance"),
    (Kind::CommonRelevance, "common_relevance"),
];

/// One condition on a text.
enum Term {
    Whole(String),
    /// The last word of a query.
    Start(String),
    Without(String),
    Phrase(String),
    Characters(String),
}

impl Term {
    fn typed(&self) -> String {
        match self {
            Self::Whole(text) | Self::Start(text) | Self::Characters(text) => text.clone(),
            Self::Without(word) => format!("-{word}"),
            Self::Phrase(words) => format!("\"{words}\""),
        }
    }

    fn holds_for(&self, text: &str) -> bool {
        let has = |part: String| format!(" {text} ").contains(&part);
        match self {
            Self::Whole(words) | Self::Phrase(words) => has(format!(" {words} ")),
            Self::Start(letters) => has(format!(" {letters}")),
            Self::Without(word) => !has(format!(" {word} ")),
            Self::Characters(characters) => text.contains(characters),
        }
    }
}

pub struct Query<'a> {
    corpus: &'a Corpus,
    plan: &'a Plan,
    kind: Kind,
    terms: Vec<Term>,
    /// The number of the message that it is taken from.
    source: u64,
}

#[derive(Deserialize)]
struct Body {
    text: String,
    number: u64,
}

impl<'a> Query<'a> {
    pub fn choose(
        kind: Kind,
        corpus: &'a Corpus,
        plan: &'a Plan,
        random: &mut SmallRng,
    ) -> Result<Self> {
        // It is chosen first, or the short phrases, which are easier to find, would prevail.
        let length = random.random_range(2..=3);
        let found = (0..ATTEMPTS).find_map(|_| {
            let source = random.random_range(..plan.messages);
            let text = (plan.recipient(source) == READER).then(|| corpus.text(source))?;
            let terms = terms(kind, &text, length, corpus, random)?;
            Some(Self { corpus, plan, kind, terms, source })
        });
        found.context("no message suits this kind of query; raise --messages")
    }

    pub fn request(&self) -> Result<MessageSearch> {
        let typed = Vec::from_iter(self.terms.iter().map(Term::typed)).join(" ");
        let writer = self.plan.writer(self.source).id()?;
        Ok(MessageSearch {
            from: (self.kind == Kind::From).then(|| writer.clone()),
            to: (self.kind == Kind::Conversation).then_some(writer),
            sort: self.is_by_relevance().then_some(SearchOrder::Relevance),
            ..MessageSearch::new(typed)
        })
    }

    fn is_by_relevance(&self) -> bool {
        matches!(self.kind, Kind::Relevance | Kind::CommonRelevance)
    }

    pub fn check(&self, answer: &SearchResults) -> Result<()> {
        ensure!(!answer.incomplete, "the answer is incomplete");
        let hits = &answer.messages;
        let numbers = hits.iter().map(|hit| self.check_hit(&hit.message));
        let numbers = numbers.collect::<Result<HashSet<_>>>()?;
        ensure!(numbers.len() == hits.len(), "a message is found twice");
        ensure!(hits.iter().all(|hit| !hit.highlights.is_empty()), "a hit has no highlight");
        let is_full = hits.len() == DEFAULT_PAGE_ITEMS;
        ensure!(is_full || answer.next_page_token.is_none(), "a short page is not the last");
        let mut is_due = answer.next_page_token.is_none();
        if !self.is_by_relevance() {
            ensure!(hits.is_sorted_by(|a, b| a.message.at >= b.message.at), "it is out of order");
            // Only within a conversation do the numbers tell which message is the older.
            let writer = self.plan.writer(self.source);
            is_due |= numbers.iter().any(|n| *n < self.source && self.plan.writer(*n) == writer);
        }
        ensure!(!is_due || numbers.contains(&self.source), "message {} is missing", self.source);
        Ok(())
    }

    /// Gives the message's number.
    fn check_hit(&self, message: &Message) -> Result<u64> {
        let body = message.body.as_ref().context("a hit has no body")?.text();
        let Body { text, number } = serde_json::from_str(body)?;
        let writer = User::of(message.from.as_ref().context("a hit has no sender")?)?;
        let is_as_sent = body == self.corpus.body(number) && writer == self.plan.writer(number);
        ensure!(is_as_sent, "message {number} is changed");
        ensure!(self.plan.recipient(number) == READER, "message {number} is not the user's");
        let is_narrowed = matches!(self.kind, Kind::From | Kind::Conversation);
        let passes = !is_narrowed || writer == self.plan.writer(self.source);
        ensure!(passes, "message {number} does not pass the filter");
        ensure!(self.terms.iter().all(|term| term.holds_for(&text)), "{text:?} does not match");
        Ok(number)
    }
}

/// Terms that hold for the text, if it suits the kind. A phrase has `length` words.
fn terms(
    kind: Kind,
    text: &Text<'_>,
    length: usize,
    corpus: &Corpus,
    random: &mut SmallRng,
) -> Option<Vec<Term>> {
    if text.is_chinese != (kind == Kind::Chinese) {
        return None;
    }
    let (vocabulary, word) = (&corpus.latin.words, *text.words.choose(random)?);
    let start = Term::Start(word.letters.into());
    let is_common = |word: &Word<'_>| word.rank < COMMON;
    let mut run = |length| text.words[random.random_range(..text.words.len())..].get(..length);
    Some(match kind {
        Kind::Rare => (word.rank >= vocabulary.len() / 10).then(|| vec![start])?,
        Kind::Common | Kind::CommonRelevance => is_common(&word).then(|| vec![start])?,
        Kind::From | Kind::Conversation => vec![start],
        Kind::TwoWords | Kind::Relevance => {
            let other = text.words.choose(random).filter(|other| other.rank != word.rank)?;
            vec![Term::Whole(other.letters.into()), start]
        }
        Kind::Prefix => vec![Term::Start(word.letters.get(..random.random_range(1..=3))?.into())],
        Kind::Phrase => vec![Term::Phrase(text.join(run(length)?))],
        Kind::CommonPhrase => {
            let words = run(length).filter(|words| words.iter().all(is_common))?;
            vec![Term::Phrase(text.join(words))]
        }
        Kind::Chinese => vec![Term::Characters(text.join(run(length - 1)?))],
        Kind::Exclusion => {
            let without = Term::Without(vocabulary[..COMMON].choose(random)?.clone());
            without.holds_for(&text.join(&text.words)).then(|| vec![without, start])?
        }
    })
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use serde_json::json;

    use super::*;

    const PLAN: Plan = Plan { messages: 2000, conversations: 4, readable: 2, words: 1000 };

    fn answer(corpus: &Corpus, numbers: &[u64]) -> SearchResults {
        let hits = numbers.iter().map(|number| {
            let fields = json!({
                "id": "1", "conversation": "884a4521-52d3-8f04-8cc0-51df8f708afc", "seq": 1,
                "at": 1, "from": PLAN.writer(*number).to_string(), "body": "BODY",
                "highlights": [{"field": "body.text", "parts": []}],
            });
            fields.to_string().replace(r#""BODY""#, &corpus.body(*number))
        });
        let text = format!(r#"{{"messages":[{}]}}"#, Vec::from_iter(hits).join(","));
        serde_json::from_str(&text).unwrap()
    }

    #[test]
    fn an_answer_needs_the_source_once_and_nothing_that_does_not_match() {
        let (corpus, mut random) = (Corpus::new(PLAN.words).unwrap(), SmallRng::seed_from_u64(0));
        for (kind, name) in KINDS {
            let query = Query::choose(kind, &corpus, &PLAN, &mut random).unwrap();
            let source = query.source;
            let stray = (0..).find(|number| {
                let text = corpus.text(*number);
                let fails = |term: &Term| !term.holds_for(&text.join(&text.words));
                PLAN.recipient(*number) == READER && query.terms.iter().any(fails)
            });
            let cases = [&[source][..], &[], &[source, source], &[source, stray.unwrap()]];
            let passed = cases.map(|numbers| query.check(&answer(&corpus, numbers)).is_ok());
            assert_eq!(passed, [true, false, false, false], "{name}");
        }
    }
}
