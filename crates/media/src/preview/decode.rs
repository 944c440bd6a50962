//! Decodes a picture, or the first frame of an animation.

use image::{
    ImageDecoder, ImageError, Limits,
    codecs::{gif::GifDecoder, png::PngDecoder, webp::WebPDecoder},
};

use super::{
    jpeg,
    picture::{self, Picture},
};
use crate::{
    confinement::MEMORY_BYTES,
    format::Format,
    inspection::Failure,
    source::{Reader, Source},
};

pub fn decode(format: Format, source: &mut dyn Source) -> Result<Picture, Failure> {
    match format {
        Format::Jpeg => jpeg::decode(source),
        Format::Png => {
            // This decoder sizes its buffers before it tells the dimensions.
            if let [b'I', b'H', b'D', b'R', a, b, c, d, e, f, g, h] = source.read(12..24)[..] {
                picture::check_size(
                    u32::from_be_bytes([a, b, c, d]),
                    u32::from_be_bytes([e, f, g, h]),
                )?;
            }
            read(PngDecoder::new(Reader::new(source)).map_err(failure)?)
        }
        Format::Gif => read(GifDecoder::new(Reader::new(source)).map_err(failure)?),
        Format::WebP => read(WebPDecoder::new(Reader::new(source)).map_err(failure)?),
        Format::Heif | Format::Avif | Format::Mp4 | Format::QuickTime => {
            Err(picture::unsupported())
        }
    }
}

fn read(mut decoder: impl ImageDecoder) -> Result<Picture, Failure> {
    let (width, height) = decoder.dimensions();
    picture::check_size(width, height)?;
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MEMORY_BYTES);
    decoder.set_limits(limits).map_err(failure)?;
    // Broken metadata does not keep a browser from showing the picture.
    let (exif, profile) =
        (decoder.exif_metadata().ok().flatten(), decoder.icc_profile().ok().flatten());
    let color = decoder.color_type();
    let mut samples = vec![0; decoder.total_bytes() as usize];
    decoder.read_image(&mut samples).map_err(failure)?;
    if color.bytes_per_pixel() > color.channel_count() {
        narrow(&mut samples);
    }
    Ok(Picture { width, height, channels: color.channel_count().into(), samples, exif, profile })
}

/// Goes from 16 bits to 8 in place, since a copy of the largest picture would not fit in memory.
fn narrow(samples: &mut Vec<u8>) {
    let count = samples.len() / 2;
    for index in 0..count {
        samples[index] =
            (u16::from_ne_bytes([samples[2 * index], samples[2 * index + 1]]) >> 8) as u8;
    }
    samples.truncate(count);
}

fn failure(error: ImageError) -> Failure {
    match error {
        ImageError::Limits(_) => {
            Failure::TooLarge("the picture needs too much memory to decode".into())
        }
        ImageError::Unsupported(_) => picture::unsupported(),
        _ => picture::damaged(),
    }
}
