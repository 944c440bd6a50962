//! Thumbnails and placeholders.

use image::{
    GenericImageView, GrayImage, ImageBuffer, ImageFormat, Luma, Rgb, RgbImage, RgbaImage,
};
use memchr::memmem;

use super::{contains, files};
use crate::{Failure, Format, Preview};

fn preview(file: &[u8]) -> Result<Preview, Failure> {
    crate::preview::make(Format::of(file).unwrap(), &mut &*file)
}

fn thumbnail(file: &[u8]) -> RgbaImage {
    image::load_from_memory(&preview(file).unwrap().thumbnail).unwrap().into()
}

#[test]
fn every_orientation_is_applied() {
    let stored = RgbImage::from_fn(32, 16, |x, y| Rgb([if x < 8 && y < 8 { 255 } else { 0 }; 3]));
    let stored = files::encode(stored, ImageFormat::Jpeg);
    let white_corners = [(0, 0), (31, 0), (31, 15), (0, 15), (0, 0), (15, 0), (15, 31), (0, 31)];
    for (orientation, (x, y)) in (1..).zip(white_corners) {
        let file = files::with_segments(
            &stored,
            &[files::segment(0xe1, &[b"Exif\0\0", &files::exif(orientation)])],
        );
        let (found, thumbnail) = (preview(&file).unwrap(), thumbnail(&file));
        let size = if orientation < 5 { (32, 16) } else { (16, 32) };
        assert_eq!(((found.width, found.height), thumbnail.dimensions()), (size, size));
        assert!(thumbnail[(x, y)][0] > 240, "orientation {orientation}");
        assert_eq!(
            image::load_from_memory(&found.placeholder).unwrap().dimensions(),
            (size.0 / 4, size.1 / 4)
        );
        assert!(!contains(&found.thumbnail, "Exif"));
    }
}

#[test]
fn fine_stripes_become_an_even_grey() {
    let stripes = GrayImage::from_fn(2001, 1, |x, _| Luma([(x % 2 * 255) as u8]));
    let thumbnail = thumbnail(&files::encode(stripes, ImageFormat::Png));
    assert_eq!(thumbnail.dimensions(), (640, 1));
    (8..632).for_each(|x| {
        assert!(thumbnail[(x, 0)][0].abs_diff(128) < 10, "{x}: {:?}", thumbnail[(x, 0)])
    });
}

#[test]
fn transparency_leaves_no_dark_fringe() {
    let dots = RgbaImage::from_fn(1000, 6, |x, _| if x % 7 < 3 { [255; 4] } else { [0; 4] }.into());
    let thumbnail = thumbnail(&files::encode(dots, ImageFormat::Png));
    assert!(thumbnail.pixels().any(|pixel| (1..255).contains(&pixel[3])));
    assert!(thumbnail.pixels().all(|pixel| pixel[3] == 0 || pixel[0] == 255));
}

#[test]
fn an_opaque_picture_gets_a_jpeg() {
    let deep = ImageBuffer::from_pixel(9, 9, image::Rgba([0x8000_u16, 0x8000, 0x8000, 0xffff]));
    let file = files::encode(deep, ImageFormat::Png);
    assert_eq!(Format::of(&preview(&file).unwrap().thumbnail), Some(Format::Jpeg));
    assert_eq!(thumbnail(&file)[(4, 4)].0, [128, 128, 128, 255]);
}

#[test]
fn a_placeholder_of_noise_is_small() {
    let noise =
        RgbaImage::from_fn(8, 8, |x, y| crc32fast::hash(&[x as u8, y as u8]).to_be_bytes().into());
    assert!(preview(&files::encode(noise, ImageFormat::Png)).unwrap().placeholder.len() < 400);
}

#[test]
fn only_a_small_rgb_profile_is_kept() {
    for (space, length, is_kept) in
        [(b"RGB ", 500, true), (b"CMYK", 500, false), (b"RGB ", 20_000, false)]
    {
        let profile =
            files::segment(0xe2, &[b"ICC_PROFILE\0\x01\x01", &[0; 16], space, &vec![0; length]]);
        let file = files::with_segments(&files::plain(ImageFormat::Jpeg), &[profile]);
        assert_eq!(contains(&preview(&file).unwrap().thumbnail, "ICC_PROFILE"), is_kept);
    }
}

#[test]
fn a_cut_picture_is_broken() {
    for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Gif, ImageFormat::WebP] {
        let file = files::plain(format);
        for length in [20, file.len() / 2, file.len() - 40] {
            for end in [b"".as_slice(), b"\xff\xd9"] {
                let cut = [&file[..length], end].concat();
                assert!(
                    matches!(preview(&cut), Err(Failure::Broken(_))),
                    "{format:?} of {length} bytes"
                );
            }
        }
    }
}

#[test]
fn a_progressive_jpeg_may_lack_its_end_marker_but_no_pixels() {
    // The one scan has two bits for each of 256 blocks.
    let file = [
        b"\xff\xd8".to_vec(),
        files::segment(0xdb, &[&[0], &[8; 64]]),
        files::segment(0xc2, &[&[8, 0, 128, 0, 128, 1, 1, 0x11, 0]]),
        files::segment(0xc4, &[&[0, 1], &[0; 15], &[1]]),
        files::segment(0xda, &[&[1, 1, 0, 0, 0, 0]]),
        vec![0b0100_0100; 64],
    ]
    .concat();
    assert_eq!(preview(&file).unwrap().width, 128);
    assert!(matches!(preview(&file[..file.len() - 32]), Err(Failure::Broken(_))));
}

#[test]
fn the_faults_of_real_cameras_are_accepted() {
    let file = files::plain(ImageFormat::Jpeg);
    let (body, end) = file.split_at(file.len() - 2);
    let scan = memmem::find(&file, b"\xff\xda").unwrap();
    let trailer: Vec<u8> =
        (0..3000_u32).map(|index| crc32fast::hash(&index.to_be_bytes()) as u8).collect();
    let cases = [
        body.to_vec(),
        [&file, &trailer[..]].concat(),
        [body, &trailer].concat(),
        [body, &[0; 100], end].concat(),
        [&file[..scan], &[0; 9], &file[scan..]].concat(),
        // Samsung's phones write zeros for the scan's spectral range.
        [&file[..scan + 11], &[0; 3], &file[scan + 14..]].concat(),
    ];
    for (index, case) in cases.iter().enumerate() {
        let thumbnail = |file| preview(file).map(|found| found.thumbnail);
        assert_eq!(
            thumbnail(case).map(|found| Ok(found) == thumbnail(&file)),
            Ok(true),
            "case {index}"
        );
    }
}

#[test]
fn a_bomb_is_refused_by_its_header() {
    let mut jpeg = files::plain(ImageFormat::Jpeg);
    let frame = memmem::find(&jpeg, b"\xff\xc0").unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[16_000_u16.to_be_bytes(); 2].concat());
    let mut png = files::plain(ImageFormat::Png);
    png.splice(
        8..33,
        files::chunk(b"IHDR", &[&files::be(16_000), &files::be(16_000), &[8, 2, 0, 0, 0]]),
    );
    let mut gif = files::plain(ImageFormat::Gif);
    gif[6..10].copy_from_slice(&[16_000_u16.to_le_bytes(); 2].concat());
    let mut webp = files::plain(ImageFormat::WebP);
    webp[21..25].copy_from_slice(&files::le(15_999 << 14 | 15_999));
    for file in [jpeg, png, gif, webp] {
        assert!(
            matches!(preview(&file), Err(Failure::TooLarge(text)) if text.contains("16000 by 16000"))
        );
    }
}
