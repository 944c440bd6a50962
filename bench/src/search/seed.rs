//! Who writes each stored message to whom, and sending them all.

use anyhow::Result;
use clap::value_parser;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tidings_protocol::{Json, request::MessageSend};

use super::corpus::{Corpus, FEWEST_WORDS, USUAL_WORDS};
use crate::{connection, requester::Requester, server::Server, storage::Storage, wire::User};

/// The user who searches.
pub const READER: User = User(0);
/// Few enough that no writer gets far ahead, which keeps the conversations interleaved.
const SENDS_AT_ONCE: usize = 16;
/// With more, a small cluster would take many seconds to answer each.
const SENDS_AT_ONCE_IN_A_CLUSTER: usize = 2;

/// Every writer has a direct conversation with every recipient, and the reader is one recipient.
#[derive(Clone, Copy, Debug, PartialEq, clap::Args, Serialize, Deserialize)]
pub struct Plan {
    /// Stored in all conversations together
    #[arg(long, default_value_t = 10_000_000, value_parser = value_parser!(u64).range(1..))]
    pub messages: u64,
    /// In all, and a multiple of --readable. With as many, the user can read every message
    #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u32).range(1..))]
    pub conversations: u32,
    /// The conversations of the user who searches
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    pub readable: u32,
    /// The size of the vocabulary
    #[arg(long, default_value_t = USUAL_WORDS)]
    #[arg(value_parser = value_parser!(u32).range(FEWEST_WORDS..))]
    pub words: u32,
}

impl Plan {
    fn recipients(&self) -> u32 {
        self.conversations / self.readable
    }

    pub fn writer(&self, number: u64) -> User {
        User(self.recipients() + (number % u64::from(self.readable)) as u32)
    }

    /// Each writer goes round the recipients, and starts at a different one than the last writer.
    pub fn recipient(&self, number: u64) -> User {
        let writers = u64::from(self.readable);
        User(((number / writers + number % writers) % u64::from(self.recipients())) as u32)
    }

    /// Real sends feed the index through the change log, so it is laid out as a live server's is.
    pub async fn send_all(&self, corpus: &Corpus, server: &Server) -> Result<()> {
        let connect = async |User(at)| Requester::connect(server, self.writer(at.into())).await;
        let writers = connection::open_all(self.readable, server.time_limit, connect).await?;
        let at_once = match server.storage {
            Storage::Folder(_) => SENDS_AT_ONCE,
            Storage::Cluster { .. } => SENDS_AT_ONCE_IN_A_CLUSTER,
        };
        let send = |number| {
            let to = Some(self.recipient(number).id()?);
            Ok(MessageSend { to, ..MessageSend::new(Json::parse(corpus.body(number))?) })
        };
        let write = async |(first, mut writer): (u64, Requester)| {
            let mut numbers = (first..self.messages).step_by(self.readable as usize).peekable();
            while numbers.peek().is_some() {
                writer.call_all(numbers.by_ref().take(at_once).map(send)).await?;
            }
            anyhow::Ok(())
        };
        try_join_all((0..).zip(writers).map(write)).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_first_messages_open_every_conversation_once() {
        let plan = Plan { messages: 24, conversations: 24, readable: 6, words: 0 };
        let pairs = (0..24).map(|number| (plan.writer(number), plan.recipient(number)));
        let pairs = HashSet::<_>::from_iter(pairs);
        assert_eq!(pairs.len(), 24);
        assert_eq!(pairs.iter().filter(|(_, recipient)| *recipient == READER).count(), 6);
    }
}
