//! Requests that are safe to repeat, and so can outlast a rate limit or a lost connection.

use tidings_protocol::{
    ConversationId, Name,
    request::{Call, ChannelCreate, GroupCreate},
};

use crate::{Client, Error, backoff::Backoff, mailbox::Mailbox, names::new_key};

impl Mailbox {
    pub async fn request_patiently<C: Call + Clone>(&self, call: C) -> Result<C::Answer, Error> {
        let mut backoff = Backoff::REQUEST;
        loop {
            let error = match self.request(call.clone()).await {
                Err(error) if error.is_retryable() && self.end.get().is_none() => error,
                outcome => return outcome,
            };
            match error {
                Error::Refused(refusal) => {
                    tokio::time::sleep(backoff.after_refusal(&refusal, rand::random())).await;
                }
                // The next request waits for a connection.
                Error::Interrupted | Error::TimedOut => {}
                other => return Err(other),
            }
        }
    }
}

impl Client {
    /// Like [`request`](Self::request), but waits out rate limits and outages for as long as the
    /// client runs. The request may take effect twice, so use it for reads, marks and the like.
    pub async fn request_patiently<C: Call + Clone>(&self, call: C) -> Result<C::Answer, Error> {
        self.mailbox().request_patiently(call).await
    }

    /// Creates one group however often the request has to be written. Set `key` yourself to make
    /// that hold across runs of the app.
    pub async fn create_group(&self, mut group: GroupCreate) -> Result<ConversationId, Error> {
        ensure_key(&mut group.key)?;
        Ok(self.request_patiently(group).await?.conversation)
    }

    /// Creates one channel, as [`create_group`](Self::create_group) does a group.
    pub async fn create_channel(
        &self,
        mut channel: ChannelCreate,
    ) -> Result<ConversationId, Error> {
        ensure_key(&mut channel.key)?;
        Ok(self.request_patiently(channel).await?.conversation)
    }
}

fn ensure_key(key: &mut Option<Name>) -> Result<(), Error> {
    *key = Some(key.take().map_or_else(new_key, Ok)?);
    Ok(())
}
