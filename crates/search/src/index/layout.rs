//! The fields of the index. Raise [`VERSION`] with any change to them, or to how words are folded.

use std::{fmt::Write, str::SplitTerminator, sync::Arc};

use tantivy::{
    IndexSettings, IndexSortByField, Order, SegmentReader, TantivyDocument, Term,
    columnar::ColumnValues,
    schema::{FAST, Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
    tokenizer::{Token, TokenStream, Tokenizer, TokenizerManager},
};
use tidings_protocol::search::Has;

use crate::{
    background,
    document::{ConversationKey, Document},
    text::words::{can_grow, words_and_gaps, words_of},
};

/// An index of another version is built again.
pub const VERSION: u32 = 1;

pub const WORDS: Field = Field::from_field_id(0);
/// The terms of [`Tag`]s.
pub const TAGS: Field = Field::from_field_id(1);
const COLUMNS: [&str; 4] = ["time", "conversation", "seq", "length"];
const FIRST_COLUMN: u32 = 2;
const TOKENIZER: &str = "folded";
/// A longer word is indexed by its start, so that encoded data does not swell the dictionary.
const TERM_BYTES: usize = 64;

/// What a message is filtered by.
#[derive(Clone, Copy)]
pub enum Tag {
    Conversation(ConversationKey),
    Sender(u64),
    Has(Has),
    /// A word's first letter. As a prefix it would stand for too many words.
    Initial(char),
}

impl Tag {
    pub fn term(self) -> Term {
        let mut text = String::new();
        self.write(&mut text);
        Term::from_field_text(TAGS, &text)
    }

    fn write(self, text: &mut String) {
        let _ = match self {
            Self::Conversation(key) => write!(text, "c{key:x}"),
            Self::Sender(key) => write!(text, "s{key:x}"),
            Self::Has(has) => write!(text, "h{}", has as u8),
            Self::Initial(letter) => return text.extend(['i', letter]),
        };
    }
}

/// A gap has a term too, so that a phrase takes no other word for one.
pub fn indexed_part(word: &str) -> &str {
    if word.is_empty() { " " } else { &word[..word.floor_char_boundary(TERM_BYTES)] }
}

/// False if other words may have the same term.
pub fn has_own_term(word: &str) -> bool {
    word.len() + char::MAX_LEN_UTF8 <= TERM_BYTES
}

pub fn word_term(word: &str) -> Term {
    Term::from_field_text(WORDS, indexed_part(word))
}

pub fn schema() -> Schema {
    let mut schema = Schema::builder();
    for (name, option) in
        [("words", IndexRecordOption::WithFreqsAndPositions), ("tags", IndexRecordOption::Basic)]
    {
        let indexing = TextFieldIndexing::default().set_tokenizer(TOKENIZER).set_fieldnorms(false);
        let options =
            TextOptions::default().set_indexing_options(indexing.set_index_option(option));
        schema.add_text_field(name, options);
    }
    for name in COLUMNS {
        schema.add_u64_field(name, FAST);
    }
    schema.build()
}

/// Each segment has its newest message first, so a search for the newest stops early.
pub fn settings() -> IndexSettings {
    IndexSettings {
        sort_by_field: Some(IndexSortByField { field: COLUMNS[0].into(), order: Order::Desc }),
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    }
}

pub fn tokenizers() -> TokenizerManager {
    // tantivy asks for its default tokenizer even for a number.
    let tokenizers = TokenizerManager::default();
    tokenizers.register(TOKENIZER, FoldedWords::default());
    tokenizers
}

pub fn to_tantivy(document: &Document) -> TantivyDocument {
    let Document { conversation, seq, time, sender, has, words, length } = document;
    let spaced = words_of(words).filter(|word| can_grow(word));
    let mut initials = Vec::from_iter(spaced.filter_map(|word| word.chars().next()));
    initials.sort_unstable();
    initials.dedup();
    let tags = (initials.into_iter().map(Tag::Initial))
        .chain(has.iter().copied().map(Tag::Has))
        .chain(sender.map(Tag::Sender))
        .chain([Tag::Conversation(*conversation)]);
    let mut text = String::with_capacity(128);
    for tag in tags {
        tag.write(&mut text);
        text.push(' ');
    }
    let mut fields = TantivyDocument::with_capacity(words.len() + text.len() + 64);
    fields.add_text(WORDS, words);
    fields.add_text(TAGS, text);
    for (id, value) in (FIRST_COLUMN..).zip([*time, *conversation, *seq, (*length).into()]) {
        fields.add_u64(Field::from_field_id(id), value);
    }
    fields
}

/// A segment's numbers for each message.
pub struct Columns {
    pub time: Arc<dyn ColumnValues>,
    pub conversation: Arc<dyn ColumnValues>,
    pub seq: Arc<dyn ColumnValues>,
    pub length: Arc<dyn ColumnValues>,
}

impl Columns {
    pub fn open(segment: &SegmentReader) -> tantivy::Result<Self> {
        let [time, conversation, seq, length] =
            COLUMNS.map(|name| segment.fast_fields().column_first_or_default(name));
        Ok(Self { time: time?, conversation: conversation?, seq: seq?, length: length? })
    }
}

/// Splits text that is folded already.
#[derive(Clone, Default)]
struct FoldedWords(Token);

struct FoldedStream<'a> {
    words: SplitTerminator<'a, char>,
    token: &'a mut Token,
}

impl Tokenizer for FoldedWords {
    type TokenStream<'a> = FoldedStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> FoldedStream<'a> {
        // tantivy's indexing thread calls no other code of ours until it writes.
        background::give_way();
        self.0.reset();
        FoldedStream { words: words_and_gaps(text), token: &mut self.0 }
    }
}

impl TokenStream for FoldedStream<'_> {
    fn advance(&mut self) -> bool {
        let Some(word) = self.words.next() else { return false };
        self.token.position = self.token.position.wrapping_add(1);
        indexed_part(word).clone_into(&mut self.token.text);
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}
