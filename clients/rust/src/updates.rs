//! The stream from which an app takes its updates, and so acknowledges them.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
    vec,
};

use futures_util::Stream;
use tidings_protocol::request::Ack;
use tokio::sync::{mpsc, watch};

use crate::{
    Client, Error, Update,
    update_queue::{Page, Progress},
};

const ACK_RETRY: Duration = Duration::from_millis(250);

/// The stream of [`Update`]s.
///
/// Asking for the next one says that the last is handled, and only then is it acknowledged. So do
/// not read ahead. An app that only sends can drop this; nothing is acknowledged then.
pub struct Updates {
    client: Client,
    pages: mpsc::UnboundedReceiver<Page>,
    progress: watch::Sender<Progress>,
    page: vec::IntoIter<Update>,
    page_cursor: Option<String>,
    timeout: Duration,
}

impl Updates {
    pub(crate) fn new(
        client: Client,
        pages: mpsc::UnboundedReceiver<Page>,
        progress: watch::Sender<Progress>,
        timeout: Duration,
    ) -> Self {
        Self { client, pages, progress, page: Default::default(), page_cursor: None, timeout }
    }

    /// The next update, or `None` after [`Update::Closed`]. Safe to cancel, as in `select!`.
    pub async fn next(&mut self) -> Option<Update> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    /// The next event that came in the same frame as the last one, without waiting.
    ///
    /// Events are acknowledged a whole frame at a time. Take these before [`close`](Self::close),
    /// or the next run gets the start of the frame again.
    pub fn next_in_frame(&mut self) -> Option<Update> {
        let update = self.page.next()?;
        self.client.mailbox().shown().note_update(&update);
        // Tells the task that the app is busy rather than stuck.
        self.progress.send_modify(|_| ());
        Some(update)
    }

    /// The cursor after the last whole frame taken, for [`Config::cursor`](crate::Config::cursor).
    pub fn cursor(&self) -> Option<String> {
        let finished = self.page_cursor.clone().filter(|_| self.page.len() == 0);
        finished.or_else(|| self.progress.borrow().handled.clone())
    }

    /// Acknowledges the updates taken, waits until the server has stored that, and ends the client.
    /// Sends that have no answer yet fail with [`Error::Closed`], so await them first.
    pub async fn close(mut self) -> Result<(), Error> {
        self.pages.close();
        self.finish_page();
        self.client.reconnect_now();
        let stored = tokio::time::timeout(self.timeout, self.store_cursor()).await;
        self.client.mailbox().stop().await;
        stored.unwrap_or(Err(Error::TimedOut))
    }

    async fn store_cursor(&self) -> Result<(), Error> {
        let Some(cursor) = self.cursor() else { return Ok(()) };
        loop {
            match self.client.request(Ack::new(cursor.clone())).await {
                Err(error) if error.is_retryable() && self.client.mailbox().end.get().is_none() => {
                    tokio::time::sleep(ACK_RETRY).await;
                }
                outcome => return outcome.map(drop),
            }
        }
    }

    /// Waits for the first update, and leaves it in the stream if it is `Connected`.
    pub(crate) async fn first_attempt(&mut self) -> Result<(), Error> {
        let page = self.pages.recv().await.ok_or(Error::Closed)?;
        self.open_page(page);
        match self.page.as_slice() {
            [Update::Disconnected { cause, .. } | Update::Closed(cause)] => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    fn open_page(&mut self, page: Page) {
        (self.page, self.page_cursor) = (page.updates.into_iter(), page.cursor);
        self.progress.send_modify(|progress| progress.taken_bytes += page.bytes);
    }

    fn finish_page(&mut self) {
        if let Some(cursor) = self.page_cursor.take_if(|_| self.page.len() == 0) {
            self.progress.send_modify(|progress| progress.handled = Some(cursor));
        }
    }
}

impl Stream for Updates {
    type Item = Update;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Update>> {
        loop {
            if let Some(update) = self.next_in_frame() {
                return Poll::Ready(Some(update));
            }
            self.finish_page();
            match ready!(self.pages.poll_recv(context)) {
                Some(page) => self.open_page(page),
                None => return Poll::Ready(None),
            }
        }
    }
}
