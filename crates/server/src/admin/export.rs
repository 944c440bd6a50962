//! `tidings user export`: prints the pages of an export as one, and saves its files.

use std::{fs, io, os::unix::fs::DirBuilderExt, path::Path};

use anyhow::{Context, ensure};
use serde_json::json;
use tempfile::NamedTempFile;
use tidings_protocol::{DownloadableFile, UserId, backend::Export, frame::encode, safe_file_name};

use super::AdminClient;
use crate::{exit, terminal::Progress};

/// With a `folder`, each page's files are saved before their URLs can expire.
pub fn export(server: &AdminClient, user: &UserId, folder: Option<&Path>) -> anyhow::Result<()> {
    let (mut all, mut unsaved, mut progress) = (Export::default(), 0, Progress::start());
    loop {
        let page: Export = server
            .post("api/user.export", &json!({"user": user, "page_token": all.next_page_token}))?;
        // Every field is named, so that a new one cannot be forgotten.
        let Export {
            profile,
            public_profile,
            conversations,
            messages,
            files,
            reactions,
            invitations,
            join_requests,
            threads,
            reports,
            next_page_token,
        } = page;
        all.profile = all.profile.or(profile);
        all.public_profile = all.public_profile.or(public_profile);
        all.conversations.extend(conversations);
        all.messages.extend(messages);
        if let Some(folder) = folder {
            for cause in files.iter().filter_map(|file| save(server, file, folder).err()) {
                exit::print_note(format!("warning: {cause:#}"));
                unsaved += 1;
            }
        }
        all.files.extend(files);
        all.reactions.extend(reactions);
        all.invitations.extend(invitations);
        all.join_requests.extend(join_requests);
        all.threads.extend(threads);
        all.reports.extend(reports);
        all.next_page_token = next_page_token;
        if all.next_page_token.is_none() {
            if folder.is_none() && !all.files.is_empty() {
                exit::print_note(
                    "The URLs of the user's files expire soon. To save the files, give --files DIR.",
                );
            }
            exit::print(encode(&all))?;
            ensure!(
                unsaved == 0,
                "{unsaved} files could not be saved; the rest of the export is complete"
            );
            return Ok(());
        }
        progress.show(|| {
            format!(
                "Read {} messages in {} conversations",
                all.messages.len(),
                all.conversations.len()
            )
        });
    }
}

fn save(
    server: &AdminClient,
    DownloadableFile { attachment, download }: &DownloadableFile,
    folder: &Path,
) -> anyhow::Result<()> {
    let path =
        folder.join(format!("{}-{}", attachment.attachment, safe_file_name(&attachment.name)));
    let save = || {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        io::copy(
            &mut server.send(download.url.trim_start_matches("/v1/"), None, None)?.into_reader(),
            &mut file,
        )?;
        file.persist(&path)?;
        anyhow::Ok(())
    };
    save().with_context(|| format!("cannot save {}", path.display()))
}
