//! Makes a picture's thumbnail and placeholder.

mod decode;
mod jpeg;
mod picture;
mod shrink;

use image::{
    DynamicImage, ImageEncoder, ImageResult,
    codecs::{
        jpeg::JpegEncoder,
        png::{CompressionType, FilterType, PngEncoder},
    },
    metadata::Orientation,
};

use self::{picture::Picture, shrink::shrink};
use crate::{
    format::Format,
    inspection::{Failure, Preview},
    source::Source,
};

const THUMBNAIL_SIDE: u32 = 640;
const PLACEHOLDER_SIDE: u32 = 8;
const JPEG_QUALITY: u8 = 80;
/// The profiles of sRGB, Display P3 and Adobe RGB are well under this.
const MAX_PROFILE_BYTES: usize = 8 << 10;

pub fn make(format: Format, source: &mut dyn Source) -> Result<Preview, Failure> {
    let picture = decode::decode(format, source)?;
    let orientation = picture.orientation();
    let (width, height) = match orientation {
        Orientation::NoTransforms
        | Orientation::Rotate180
        | Orientation::FlipHorizontal
        | Orientation::FlipVertical => (picture.width, picture.height),
        _ => (picture.height, picture.width),
    };
    let mut thumbnail = shrink(&picture, THUMBNAIL_SIDE);
    thumbnail.apply_orientation(orientation);
    let placeholder = shrink(&Picture::from(thumbnail.clone()), PLACEHOLDER_SIDE);
    // A profile for grey or CMYK does not describe the thumbnail's RGB.
    let profile = picture
        .profile
        .filter(|icc| icc.len() <= MAX_PROFILE_BYTES && icc.get(16..20) == Some(b"RGB "));
    let failed = |_| Failure::Broken("no thumbnail can be made of the picture".into());
    Ok(Preview {
        width,
        height,
        thumbnail: if thumbnail.has_alpha() {
            png(&thumbnail, profile)
        } else {
            jpeg(&thumbnail, profile)
        }
        .map_err(failed)?,
        placeholder: png(&placeholder, None).map_err(failed)?,
    })
}

fn jpeg(image: &DynamicImage, profile: Option<Vec<u8>>) -> ImageResult<Vec<u8>> {
    let mut bytes = Vec::new();
    encode(image, profile, JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
    Ok(bytes)
}

fn png(image: &DynamicImage, profile: Option<Vec<u8>>) -> ImageResult<Vec<u8>> {
    let mut bytes = Vec::new();
    encode(
        image,
        profile,
        PngEncoder::new_with_quality(&mut bytes, CompressionType::Default, FilterType::Adaptive),
    )?;
    Ok(bytes)
}

fn encode(
    image: &DynamicImage,
    profile: Option<Vec<u8>>,
    mut encoder: impl ImageEncoder,
) -> ImageResult<()> {
    if let Some(profile) = profile {
        encoder.set_icc_profile(profile).map_err(image::ImageError::Unsupported)?;
    }
    encoder.write_image(image.as_bytes(), image.width(), image.height(), image.color().into())
}
