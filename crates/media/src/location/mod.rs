//! Finds the location data in a file, and gives the patches that blank it.
//!
//! No parser here may give up quietly. A metadata block that cannot be understood is blanked whole, and the part of a
//! container that cannot be walked is searched for signatures.

mod boxes;
mod editor;
mod exif;
mod fields;
mod gif;
mod iptc;
mod items;
mod jpeg;
mod keys;
mod movie;
mod names;
mod photoshop;
mod png;
mod salvage;
mod samples;
mod samsung;
mod webp;
mod xmp;

use editor::Editor;

use crate::{format::Format, inspection::Failure, patch::Patch, source::Source};

pub fn patches(format: Format, source: &mut dyn Source) -> Result<Vec<Patch>, Failure> {
    let file = 0..source.size();
    let mut editor = Editor::new(source);
    match format {
        Format::Jpeg => {
            jpeg::blank(&mut editor, file.clone());
            // Each maker of motion photos has its own way to say where the video is.
            movie::search(&mut editor, file);
        }
        Format::Png => png::blank(&mut editor),
        Format::Gif => gif::blank(&mut editor),
        Format::WebP => webp::blank(&mut editor),
        Format::Heif | Format::Avif => {
            movie::blank(&mut editor);
            movie::search(&mut editor, file);
        }
        Format::Mp4 | Format::QuickTime => movie::blank(&mut editor),
    }
    samsung::blank(&mut editor);
    editor.finish()
}
