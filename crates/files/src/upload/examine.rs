//! The last step of an upload: removes location data, and gives a picture its thumbnail.

use tidings_bus::messages::limiter::Debt;
use tidings_media::{Failure, Format, Inspection, Preview, SNIFF_BYTES, Task};
use tidings_protocol::{Error, ErrorCode};
use tidings_schema::{
    attachment::Destination,
    file::{Contents, Picture, Thumbnail},
};

use super::writer::Writer;
use crate::{content_type, service::Files};

/// What a file is taken to be.
#[derive(Debug, PartialEq)]
struct Kind {
    content_type: String,
    is_picture: bool,
}

fn may_be_picture(claim: &str) -> bool {
    claim.is_empty() || claim.starts_with("image/")
}

/// The bytes decide among the types of picture. Any other claim is kept, which lets a sender pass a
/// picture as a plain file.
fn kind_of(claim: &str, format: Option<Format>, is_avatar: bool) -> Result<Kind, Failure> {
    let may_be_picture = may_be_picture(claim) || is_avatar;
    let claimed =
        Format::named(content_type::essence(claim)).filter(|format| format.is_decodable());
    let kind =
        |content_type: &str, is_picture| Ok(Kind { content_type: content_type.into(), is_picture });
    match (format, claimed) {
        (Some(format), _) if may_be_picture && format.is_decodable() => {
            kind(format.content_type(), true)
        }
        _ if is_avatar => {
            Err(Failure::Broken("an avatar must be a JPEG, PNG, GIF or WebP picture".into()))
        }
        (Some(format @ (Format::Heif | Format::Avif)), _) if may_be_picture => {
            kind(format.content_type(), false)
        }
        (_, Some(claimed)) => {
            Err(Failure::Broken(format!("this is no picture of type {}", claimed.content_type())))
        }
        _ if claim.is_empty() => {
            kind(format.map_or(content_type::UNKNOWN, Format::content_type), false)
        }
        _ => kind(claim, false),
    }
}

/// The writer has all of the file. A refused one is removed, so that it cannot be made to cost its
/// decoding again and again.
pub async fn examine(files: &Files, writer: &mut Writer<'_>) -> Result<(), Error> {
    let start = writer.read(0..SNIFF_BYTES as u64).await?;
    let refusal = match inspect(files, writer, Format::of(&start)).await {
        Ok((content_type, inspection)) => {
            return complete(files, writer, content_type, inspection).await;
        }
        Err(Failure::Unavailable(why)) => return Err(ErrorCode::Unavailable.because(why)),
        Err(Failure::Broken(why)) => ErrorCode::BadRequest.because(why),
        Err(Failure::TooLarge(why)) => ErrorCode::TooLarge.because(why),
    };
    let refusal = match writer.upload().attachment.destination {
        Destination::Conversation(_)
            if may_be_picture(&writer.upload().file.contents.content_type) =>
        {
            Error {
                message: format!(
                    "{}; with the type {} it is sent as a plain file",
                    refusal.message,
                    content_type::UNKNOWN
                ),
                ..refusal
            }
        }
        _ => refusal,
    };
    files.metrics.refused.inc();
    files.discard(writer.upload()).await.and(Err(refusal))
}

async fn inspect(
    files: &Files,
    writer: &Writer<'_>,
    format: Option<Format>,
) -> Result<(String, Inspection), Failure> {
    let (upload, blanks_location) = (writer.upload(), !files.settings.keeps_location);
    let is_avatar = matches!(upload.attachment.destination, Destination::Profile(_));
    let Kind { content_type, is_picture } =
        kind_of(&upload.file.contents.content_type, format, is_avatar)?;
    let Some(format) = format.filter(|_| blanks_location || is_picture) else {
        return Ok((content_type, Inspection { patches: Vec::new(), preview: None }));
    };
    let task = Task { format, size: upload.file.size, blanks_location, makes_preview: is_picture };
    let _turn = match &upload.attachment.owner {
        Some(owner) => Some(files.turns.wait(owner).await),
        None => None,
    };
    let read = |range| async move { writer.read(range).await.map_err(|error| error.message) };
    Ok((content_type, files.settings.inspector.inspect(task, read).await?))
}

async fn complete(
    files: &Files,
    writer: &mut Writer<'_>,
    content_type: String,
    inspection: Inspection,
) -> Result<(), Error> {
    writer.patch(&inspection.patches).await?;
    let mut contents = Contents { content_type, ..Contents::default() };
    if let Some(Preview { width, height, thumbnail, placeholder }) = inspection.preview {
        let content_type =
            Format::of(&thumbnail).map_or(content_type::UNKNOWN, Format::content_type).into();
        let piece = writer.write_piece(thumbnail.into()).await?;
        contents.thumbnail = Some(Thumbnail { piece, content_type });
        contents.picture = Some(Picture { width, height, placeholder: placeholder.into() });
        if let Some(owner) = &writer.upload().attachment.owner {
            files.limiter.owe(owner, Debt { bytes: piece.bytes.into(), reach: 0 });
        }
    }
    writer.commit(contents).await?;
    files.metrics.uploads.inc();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_correct_only_a_claim_to_be_a_picture() {
        let kind = |claim, format| {
            kind_of(claim, format, false).ok().map(|kind| (kind.content_type, kind.is_picture))
        };
        let is = |content_type: &str, is_picture| Some((content_type.to_owned(), is_picture));
        assert_eq!(kind("image/jpeg", Some(Format::Png)), is("image/png", true));
        assert_eq!(kind("", Some(Format::Jpeg)), is("image/jpeg", true));
        assert_eq!(kind("image/jpeg", Some(Format::Avif)), is("image/avif", false));
        assert_eq!(
            kind(content_type::UNKNOWN, Some(Format::Jpeg)),
            is(content_type::UNKNOWN, false)
        );
        assert_eq!(kind("audio/mp4", Some(Format::Mp4)), is("audio/mp4", false));
        assert_eq!(kind("image/svg+xml", None), is("image/svg+xml", false));
        assert_eq!(kind("", None), is(content_type::UNKNOWN, false));
        assert_eq!(kind("image/png", None), None);
        assert!(kind_of("image/heic", Some(Format::Heif), true).is_err());
    }
}
