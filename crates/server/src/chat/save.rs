//! `/save`: finds a message of the open conversation, and saves its files.

use tidings_client::{Client, Error, MessageFile};
use tidings_protocol::{
    limits::PAGE_ITEMS,
    request::{MessageGet, MessageList},
};

use super::{command::SaveFiles, conversation::Destination, output::Output};

/// Gives an outcome for each file, since one can fail after others are saved.
pub async fn save(
    client: Client,
    destination: Destination,
    line: u64,
    SaveFiles { seq, folder }: SaveFiles,
) -> Vec<Result<Output, Error>> {
    let files = match find(&client, &destination, seq).await {
        Ok(files) => files,
        Err(error) => return vec![Err(error)],
    };
    let mut outcomes = Vec::new();
    for file in files {
        let saved = client.save_in(&file, &folder).await;
        let (seq, size) = (file.seq, file.attachment.size);
        outcomes.push(saved.map(|path| Output::Saved {
            line,
            seq,
            size,
            path: path.display().to_string(),
        }));
    }
    outcomes
}

/// It asks the server, so that it also finds what an earlier run of the chat printed.
async fn find(
    client: &Client,
    destination: &Destination,
    seq: Option<u64>,
) -> Result<Vec<MessageFile>, Error> {
    let (to, conversation) = destination.address();
    let (messages, if_none) = match seq {
        Some(seq) => {
            let get = MessageGet { seqs: vec![seq], to, conversation };
            (client.request_patiently(get).await?.messages, format!("#{seq} has no file"))
        }
        None => {
            let limit = Some(PAGE_ITEMS);
            let list = MessageList { to, conversation, limit, ..MessageList::new() };
            (client.request_patiently(list).await?.messages, "no recent message has a file".into())
        }
    };
    let found = messages.iter().rev().map(MessageFile::all_of).find(|files| !files.is_empty());
    found.ok_or_else(|| Error::Invalid(if_none + " in this conversation"))
}
