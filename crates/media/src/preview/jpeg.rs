//! Decodes a JPEG.
//!
//! `image` uses the same decoder, but only in its lenient mode, which takes half a file for a whole picture.

use zune_jpeg::{
    JpegDecoder,
    errors::DecodeErrors,
    zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions},
};

use super::picture::{self, Picture};
use crate::{inspection::Failure, source::Source};

/// No picture within the limit on pixels is this large, so the rest is trailing data.
const MAX_BYTES: u64 = 400 << 20;
const END_MARKER: &[u8] = b"\xff\xd9";

pub fn decode(source: &mut dyn Source) -> Result<Picture, Failure> {
    let file = source.read(0..MAX_BYTES);
    if let Some(picture) = decode_whole(&file)? {
        return Ok(picture);
    }
    // Browsers do without the end marker. It is all that is missing if more data would not change the pixels.
    let with = |more: &[u8]| {
        decode_whole(&[&file, more, END_MARKER].concat())?.ok_or_else(picture::damaged)
    };
    let checksum = crc32fast::hash(&with(&[0x55; 64])?.samples);
    Some(with(&[])?)
        .filter(|picture| crc32fast::hash(&picture.samples) == checksum)
        .ok_or_else(picture::damaged)
}

/// Gives `None` if the file ends before its end marker.
fn decode_whole(file: &[u8]) -> Result<Option<Picture>, Failure> {
    // Cameras are careless with headers, so only the scans are read strictly.
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(failure)?;
    let info = decoder.info().ok_or_else(picture::damaged)?;
    let (width, height) = (info.width.into(), info.height.into());
    picture::check_size(width, height)?;
    let (exif, profile) = (decoder.exif().cloned(), decoder.icc_profile());
    let color = decoder
        .input_colorspace()
        .filter(|color| *color == ColorSpace::Luma)
        .unwrap_or(ColorSpace::RGB);
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(color));
    let mut samples = vec![0; width as usize * height as usize * color.num_components()];
    // What follows the last row does not matter. Samsung's panoramas have a trailer in place of the end marker.
    if let Err(error) = decoder.decode_into(&mut samples)
        && decoder.decoded_scanlines() != Some(height as usize)
    {
        return if error.is_recoverable_eof() { Ok(None) } else { Err(failure(error)) };
    }
    Ok(Some(Picture { width, height, channels: color.num_components(), samples, exif, profile }))
}

fn failure(error: DecodeErrors) -> Failure {
    match error {
        DecodeErrors::Unsupported(_) => picture::unsupported(),
        _ => picture::damaged(),
    }
}
