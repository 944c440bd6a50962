//! The lines of input that are not done yet. Their results come in the order typed.

use std::collections::VecDeque;

use anyhow::ensure;
use futures_util::future::{self, BoxFuture, FutureExt};
use serde_json::{Value, json};
use tidings_client::{Client, Error, NewFile};
use tidings_protocol::{Json, limits::BODY_BYTES};

use super::{
    command::{Command, SendFile},
    conversation::CurrentConversation,
    input::Line,
    output::Output,
    save::save,
};

/// Input is not read while this many lines wait for the server's answer.
const MAX_PENDING_LINES: usize = 1000;

type Work = BoxFuture<'static, Vec<Result<Output, Error>>>;

struct Pending {
    line: u64,
    is_save: bool,
    /// A send goes on in the client by itself. A save begins once the earlier lines are done.
    work: Work,
}

#[derive(Default)]
pub struct PendingLines {
    queue: VecDeque<Pending>,
    failed_sends: usize,
    failed_saves: usize,
}

impl PendingLines {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.queue.len() < MAX_PENDING_LINES
    }

    /// Returns what to print at once.
    pub fn start(
        &mut self,
        client: &Client,
        current: &CurrentConversation,
        Line { number: line, text }: Line,
        obeys_commands: bool,
    ) -> Option<Output> {
        let command = text.as_deref().filter(|_| obeys_commands).and_then(Command::parse);
        let (is_save, mut begun) = (matches!(command, Some(Command::Save(_))), None);
        let work = match command {
            None => text
                .ok_or_else(too_long)
                .and_then(|text| Ok(send(current, line, body(&json!({"text": text}))?, None))),
            Some(Command::Send(asked)) => asked.map_err(Error::Invalid).and_then(|asked| {
                let (body, file) = message_with(asked)?;
                begun =
                    Some(Output::Uploading { line, name: file.name().into(), size: file.size() });
                Ok(send(current, line, body, Some(file)))
            }),
            Some(Command::Save(asked)) => asked
                .map(|asked| save(client.clone(), current.destination.clone(), line, asked).boxed())
                .map_err(Error::Invalid),
        };
        match work {
            Ok(work) => self.queue.push_back(Pending { line, is_save, work }),
            // A mistake is shown at once, and not behind a long upload.
            Err(error) => return self.outputs(line, is_save, vec![Err(error)]).pop(),
        }
        begun
    }

    /// Removes the oldest line once it is done, and returns what to print. It is safe to cancel.
    pub async fn next_done(&mut self) -> Vec<Output> {
        let Some(Pending { line, is_save, work }) = self.queue.front_mut() else {
            return future::pending().await;
        };
        let (line, is_save, outcomes) = (*line, *is_save, work.await);
        self.queue.pop_front();
        self.outputs(line, is_save, outcomes)
    }

    fn outputs(
        &mut self,
        line: u64,
        is_save: bool,
        outcomes: Vec<Result<Output, Error>>,
    ) -> Vec<Output> {
        let failed = if is_save { &mut self.failed_saves } else { &mut self.failed_sends };
        *failed += usize::from(outcomes.iter().any(Result::is_err));
        let output = |outcome: Result<Output, Error>| match outcome {
            Ok(output) => Some(output),
            // The client has ended, which is reported once rather than for each line.
            Err(Error::Closed | Error::ClosedByServer { .. }) => None,
            Err(error) if is_save => Some(Output::Unsaved { line, message: error.to_string() }),
            Err(error) => Some(Output::Error { line: Some(line), message: error.to_string() }),
        };
        outcomes.into_iter().filter_map(output).collect()
    }

    pub fn check_all_succeeded(&self) -> anyhow::Result<()> {
        let saves = self.queue.iter().filter(|pending| pending.is_save).count();
        let missing = self.failed_sends + self.queue.len() - saves;
        ensure!(missing == 0, "{missing} of your lines did not get the server's confirmation");
        let unsaved = self.failed_saves + saves;
        ensure!(unsaved == 0, "{unsaved} of your /save lines failed");
        Ok(())
    }
}

fn send(current: &CurrentConversation, line: u64, body: Json, file: Option<NewFile>) -> Work {
    let name = file.as_ref().map(|file| file.name().to_owned());
    let sending = current.send(body, file);
    sending.map(move |sent| vec![sent.map(|sent| Output::Sent { line, sent, file: name })]).boxed()
}

fn message_with(SendFile { path, caption, is_plain }: SendFile) -> Result<(Json, NewFile), Error> {
    let value = if caption.is_empty() { json!({}) } else { json!({"text": caption}) };
    let file = NewFile::from_path(path)?;
    Ok((body(&value)?, if is_plain { file.content_type("application/octet-stream") } else { file }))
}

fn body(value: &Value) -> Result<Json, Error> {
    Json::of(value).ok().filter(|body| body.text().len() <= BODY_BYTES).ok_or_else(too_long)
}

fn too_long() -> Error {
    Error::Invalid(format!("it is too long; a message takes at most {BODY_BYTES} bytes"))
}
