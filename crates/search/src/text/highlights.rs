//! Shows where a message has a query's words.

use std::ops::Range;

use tidings_protocol::search::{Highlight, HighlightPart};

use super::{content::Text, query::Query, words::fold_with_origins};

const MOST_TEXTS: usize = 10;
const EXCERPT_CHARACTERS: usize = 300;
/// How much of an excerpt comes before the first match.
const LEAD_CHARACTERS: usize = 40;

pub fn highlights(query: &Query, texts: Vec<Text>) -> Vec<Highlight> {
    let highlight = |Text { field, text }| {
        let matches = matches(query, &text);
        let shown = excerpt(&text, matches.first()?.start);
        Some(Highlight { field, parts: parts(&text, shown, &matches) })
    };
    texts.into_iter().filter_map(highlight).take(MOST_TEXTS).collect()
}

/// In order, and with those that touch joined.
fn matches(query: &Query, text: &str) -> Vec<Range<usize>> {
    let (folded, origins) = fold_with_origins(text);
    let source = |found: Range<usize>| {
        let word_from = |at| origins.partition_point(|origin| origin.folded_at < at);
        let words = &origins[word_from(found.start)..word_from(found.end)];
        Some(words.first()?.source.start..words.last()?.source.end)
    };
    let found = query.required.iter().flat_map(|phrase| phrase.find_in(&folded));
    let mut ranges = Vec::from_iter(found.filter_map(source));
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

fn excerpt(text: &str, first_match: usize) -> Range<usize> {
    let after = |start: usize| {
        let rest = text[start..].char_indices().nth(EXCERPT_CHARACTERS);
        rest.map_or(text.len(), |(at, _)| start + at)
    };
    if after(0) == text.len() {
        return 0..text.len();
    }
    let lead = text[..first_match].char_indices().nth_back(LEAD_CHARACTERS);
    let start = lead
        .map_or(0, |(at, _)| text[at..first_match].find(' ').map_or(at, |space| at + space + 1));
    start..after(start)
}

fn parts(text: &str, shown: Range<usize>, matches: &[Range<usize>]) -> Vec<HighlightPart> {
    let (mut parts, mut at) = (Vec::<HighlightPart>::new(), shown.start);
    let mut add = |text: &str, matched| match parts.last_mut() {
        _ if text.is_empty() => {}
        Some(last) if last.matched == matched => last.text.push_str(text),
        _ => parts.push(HighlightPart { text: text.into(), matched }),
    };
    add(if shown.start > 0 { "…" } else { "" }, false);
    for found in matches.iter().take_while(|found| found.start < shown.end) {
        add(&text[at..found.start], false);
        at = found.end.min(shown.end);
        add(&text[found.start..at], true);
    }
    add(&text[at..shown.end], false);
    add(if shown.end < text.len() { "…" } else { "" }, false);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(query: &str, text: &str) -> String {
        let texts = vec![Text { field: "body".into(), text: text.into() }];
        let parts = highlights(&Query::parse(query), texts).into_iter().flat_map(|one| one.parts);
        parts
            .map(|part| if part.matched { format!("[{}]", part.text) } else { part.text })
            .collect()
    }

    #[test]
    fn the_words_are_marked_as_they_were_written() {
        for (query, text, expected) in [
            ("cafe mul", "At Café Müller!", "At [Café] [Müller]!"),
            ("no -yes", "no no nothing", "[no] [no] nothing"),
            ("\"a b\" b", "a, b c a", "[a, b] c a"),
            ("开会 会议", "明天开会议程", "明天[开会议]程"),
            ("1", "½ <b>", "[½] <b>"),
            ("x", "y", ""),
        ] {
            assert_eq!(marked(query, text), expected);
        }
    }

    #[test]
    fn a_long_text_is_cut_round_its_first_match() {
        let excerpt = marked("hit", &format!("{0}hit {0}", "wörd ".repeat(100)));
        assert!(excerpt.starts_with("…wörd wörd ") && excerpt.ends_with('…'), "{excerpt}");
        assert_eq!((excerpt.matches("[hit]").count(), excerpt.chars().count()), (1, 304));
    }
}
