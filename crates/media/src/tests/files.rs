//! Small files of each format. Every location in them has the word `SECRET`, and other metadata has `KEPT`.

use std::io::{Cursor, Write};

use flate2::{Compression, write::ZlibEncoder};
use image::{DynamicImage, ImageFormat, RgbImage};

pub const XMP: &str = r#"<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" exif:GPSAreaInformation = 'a > SECRET' xmp:Label="KEPT">
<photoshop:City><!-- <a> --><rdf:Alt><rdf:li/><rdf:li>SECRET</rdf:li></rdf:Alt></photoshop:City>
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>"#;

pub fn be(number: usize) -> [u8; 4] {
    (number as u32).to_be_bytes()
}

pub fn le(number: usize) -> [u8; 4] {
    (number as u32).to_le_bytes()
}

pub fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

pub fn plain(format: ImageFormat) -> Vec<u8> {
    encode(
        RgbImage::from_fn(32, 24, |x, y| [(x * y * 7) as u8, (x * 8) as u8, (y * 10) as u8].into()),
        format,
    )
}

/// The link to the GPS directory is at `GPS_LINK`.
pub fn exif(orientation: u8) -> Vec<u8> {
    [
        b"MM\0*\0\0\0\x08\0\x03".as_slice(),
        b"\x01\x0f\0\x02\0\0\0\x06\0\0\0\x32",
        &[1, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0],
        b"\x88\x25\0\x04\0\0\0\x01\0\0\0\x38\0\0\0\0KEPT!\0",
        b"\0\x01\0\x12\0\x02\0\0\0\x07\0\0\0\x4a\0\0\0\0SECRET\0\0",
    ]
    .concat()
}
pub const GPS_LINK: usize = 42;

pub fn segment(marker: u8, parts: &[&[u8]]) -> Vec<u8> {
    let payload = parts.concat();
    [&[0xff, marker], &be(payload.len() + 2)[2..], &payload].concat()
}

pub fn with_segments(jpeg: &[u8], segments: &[Vec<u8>]) -> Vec<u8> {
    [&jpeg[..2], &segments.concat(), &jpeg[2..]].concat()
}

pub fn jpeg() -> Vec<u8> {
    let (head, tail) = XMP.as_bytes().split_at(XMP.find("GPSArea").unwrap() + 1);
    let extended = |offset, piece| {
        segment(
            0xe1,
            &[
                b"http://ns.adobe.com/xmp/extension/\0",
                &[b'A'; 32],
                &be(XMP.len()),
                &be(offset),
                piece,
            ],
        )
    };
    let segments = [
        segment(0xe1, &[b"Exif\0\0", &exif(6)]),
        segment(0xe1, &[b"http://ns.adobe.com/xap/1.0/\0", XMP.as_bytes()]),
        extended(head.len(), tail),
        extended(0, head),
        segment(0xed, &[b"Photoshop 3.0\08BIM\x04\x04\0\0", &be(20), b"\x1c\x02\x5a\0"]),
        segment(0xed, &[b"Photoshop 3.0\0\x06SECRET\x1c\x02\x05\0\x04KEPT"]),
    ];
    with_segments(&plain(ImageFormat::Jpeg), &segments)
}

/// A picture, a gain map, a video and Samsung's trailer.
pub fn motion_photo() -> Vec<u8> {
    let block = [b"\0\0\xa1\x0a".as_slice(), &le(8), b"MCC_DataSECRET"].concat();
    let directory =
        [b"SEFH".as_slice(), &le(107), &le(1), &block[..4], &le(block.len()), &le(block.len())]
            .concat();
    [&jpeg()[..], &jpeg(), &movie(b"mp42"), &block, &directory, &le(directory.len()), b"SEFT"]
        .concat()
}

pub fn chunk(kind: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let checked = [kind, &parts.concat()].concat();
    [&be(checked.len() - 4)[..], &checked, &crc32fast::hash(&checked).to_be_bytes()].concat()
}

pub fn with_chunks(png: &[u8], chunks: &[Vec<u8>]) -> Vec<u8> {
    [&png[..33], &chunks.concat(), &png[33..]].concat()
}

pub fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn png() -> Vec<u8> {
    let chunks = [
        chunk(b"eXIf", &[&exif(6)]),
        chunk(b"iTXt", &[b"XML:com.adobe.xmp\0\0\0\0\0", XMP.as_bytes()]),
        chunk(b"tEXt", &[b"exif:GPSLatitude\0SECRET"]),
    ];
    with_chunks(&plain(ImageFormat::Png), &chunks)
}

/// Its locations are not readable in its bytes.
pub fn png_with_encoded_text() -> Vec<u8> {
    let digits: String =
        [b"Exif\0\0", &exif(1)[..]].concat().iter().map(|byte| format!("{byte:02x}")).collect();
    let profile = format!("\nexif\n{:8}\n{digits}\n", digits.len() / 2);
    let chunks = [
        chunk(b"tEXt", &[b"Raw profile type exif\0", profile.as_bytes()]),
        chunk(b"zTXt", &[b"Raw profile type APP1\0\0", &deflate(profile.as_bytes())]),
        chunk(b"iTXt", &[b"XML:com.adobe.xmp\0\x01\0\0\0", &deflate(XMP.as_bytes())]),
        chunk(b"tEXt", &[b"Title\0KEPT"]),
    ];
    with_chunks(&plain(ImageFormat::Png), &chunks)
}

pub fn webp() -> Vec<u8> {
    let chunk =
        |kind: &[u8], data: &[u8]| [kind, &le(data.len()), data, &[0][..data.len() % 2]].concat();
    let header = chunk(b"VP8X", &[0x0c, 0, 0, 0, 31, 0, 0, 23, 0, 0]);
    let pixels = plain(ImageFormat::WebP).split_off(12);
    chunk(
        b"RIFF",
        &[
            b"WEBP".to_vec(),
            header,
            pixels,
            chunk(b"EXIF", &exif(6)),
            chunk(b"XMP ", XMP.as_bytes()),
        ]
        .concat(),
    )
}

pub fn gif() -> Vec<u8> {
    let gif = plain(ImageFormat::Gif);
    let ramp: Vec<u8> = (0..=255).rev().collect();
    [&gif[..gif.len() - 1], b"\x21\xff\x0bXMP DataXMP", XMP.as_bytes(), &[1], &ramp, b"\0;"]
        .concat()
}

pub fn atom(kind: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&be(body.len() + 8), kind, &body].concat()
}

fn large_atom(kind: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&be(1), kind, &be(0), &be(body.len() + 16), &body].concat()
}

fn handler(kind: &[u8]) -> Vec<u8> {
    atom(b"hdlr", &[&[0; 8], kind, &[0; 13]])
}

pub fn movie_header() -> Vec<u8> {
    atom(b"mvhd", &[&[0; 12], &be(1000), &be(1000), &[0; 80]])
}

/// Its movie box comes last, and both that and its media data have 64-bit sizes.
pub fn movie(brand: &[u8]) -> Vec<u8> {
    let start = atom(b"ftyp", &[brand, &be(0), brand]);
    let samples: [(&[u8], &[u8], &[u8]); 3] = [
        (b"gpmd", b"", b"DEVC\0\x04\0\x0aACCLc\x01\0\x04KEPTGPS5l\x14\0\x01SECRET.............."),
        (b"camm", b"", b"\0\0\x05\0SECRET.................."),
        (b"mebx", b"com.apple.quicktime.location.ISO6709", b"\0\0\0\x0e\0\0\0\x01SECRET"),
    ];
    let (mut media, mut tracks) = (Vec::new(), Vec::new());
    for (kind, description, sample) in samples {
        let table = [
            atom(
                b"stsd",
                &[&be(0), &be(1), &atom(kind, &[&be(0), &be(1), &atom(b"note", &[description])])],
            ),
            atom(b"stts", &[&be(0), &be(1), &be(2), &be(1)]),
            atom(b"stsc", &[&be(0), &be(1), &be(1), &be(2), &be(1)]),
            atom(b"stsz", &[&be(0), &be(0), &be(2), &be(sample.len()), &be(sample.len())]),
            atom(b"stco", &[&be(0), &be(1), &be(start.len() + 16 + media.len())]),
        ];
        media.extend(sample.repeat(2));
        let track = atom(
            b"mdia",
            &[&handler(b"meta"), &atom(b"minf", &[&atom(b"stbl", &[&table.concat()])])],
        );
        let place = atom(b"loci", &[b"\0\0\0\0\x15\xc7SECRET\0\0", &[1; 12], b"earth\0\0"]);
        tracks.extend(atom(b"trak", &[&track, &atom(b"udta", &[&place])]));
    }
    let key = |name: &str| atom(b"mdta", &[b"com.apple.quicktime.", name.as_bytes()]);
    let item = |number, value| atom(&be(number), &[&atom(b"data", &[&be(1), &be(0), value])]);
    let keys = atom(b"keys", &[&be(0), &be(2), &key("location.ISO6709"), &key("make")]);
    let list = atom(b"ilst", &[&item(1, b"+48.8584+002.2945/SECRET"), &item(2, b"KEPT")]);
    let meta = atom(b"meta", &[&handler(b"mdta"), &keys, &list]);
    let place = atom(b"\xa9xyz", &[b"\0\x18\x15\xc7+48.8584+002.2945/SECRET"]);
    let user_data = atom(b"udta", &[&place, &atom(b"XMP_", &[XMP.as_bytes()]), &be(0)]);
    let xmp = atom(
        b"uuid",
        &[&0xbe7acfcb_97a9_42e8_9c71_999491e3afac_u128.to_be_bytes(), XMP.as_bytes()],
    );
    let movie = large_atom(b"moov", &[&movie_header(), &tracks, &meta, &user_data]);
    [start, large_atom(b"mdat", &[&media]), xmp, movie].concat()
}

/// Its Exif is in two extents of the media data, and its XMP is in the `idat` box.
pub fn heif(brand: &[u8]) -> Vec<u8> {
    let start = atom(b"ftyp", &[brand, &be(0), b"mif1", brand]);
    let exif = [&be(6)[..], b"Exif\0\0", &exif(6)].concat();
    let (head, tail) = exif.split_at(exif.len() - 5);
    let entry = |id, kind| atom(b"infe", &[&[2, 0, 0, 0, 0, id, 0, 0], kind]);
    let entries =
        [entry(1, b"hvc1\0"), entry(2, b"Exif\0"), entry(3, b"mime\0application/rdf+xml\0")]
            .concat();
    let meta = |media: usize| {
        let places = [
            &[1, 0, 0, 0, 0x44, 0, 0, 3][..],
            &[&[0, 1, 0, 0, 0, 0, 0, 1][..], &be(media + head.len()), &be(6)].concat(),
            &[
                &[0, 2, 0, 0, 0, 0, 0, 2][..],
                &be(media),
                &be(head.len()),
                &be(media + head.len() + 6),
                &be(5),
            ]
            .concat(),
            &[&[0, 3, 0, 1, 0, 0, 0, 1][..], &be(0), &be(XMP.len())].concat(),
        ];
        let boxes = [
            handler(b"pict"),
            atom(b"pitm", &[&[0, 0, 0, 0, 0, 1]]),
            atom(b"iinf", &[&[0, 0, 0, 0, 0, 3], &entries]),
            atom(b"iloc", &places),
            atom(b"idat", &[XMP.as_bytes()]),
        ];
        atom(b"meta", &[&be(0), &boxes.concat()])
    };
    let meta = meta(start.len() + meta(0).len() + 8);
    [start, meta, atom(b"mdat", &[head, b"PIXELS", tail])].concat()
}

pub fn heif_without_metadata() -> Vec<u8> {
    let start = atom(b"ftyp", &[b"heic", &be(0), b"mif1heic"]);
    let meta = |media| {
        let boxes = [
            handler(b"pict"),
            atom(b"pitm", &[&[0, 0, 0, 0, 0, 1]]),
            atom(
                b"iinf",
                &[&[0, 0, 0, 0, 0, 1], &atom(b"infe", &[&[2, 0, 0, 0, 0, 1, 0, 0], b"hvc1\0"])],
            ),
            // Exiftool 12 garbles the file at random unless a box that is not empty lies between `iinf` and `iloc`.
            atom(b"iprp", &[&atom(b"ipco", &[&atom(b"ispe", &[&be(0), &be(32), &be(24)])])]),
            atom(b"iloc", &[&[0, 0, 0, 0, 0x44, 0, 0, 1, 0, 1, 0, 0, 0, 1], &be(media), &be(6)]),
        ];
        atom(b"meta", &[&be(0), &boxes.concat()])
    };
    let meta = meta(start.len() + meta(0).len() + 8);
    [start, meta, atom(b"mdat", &[b"PIXELS"])].concat()
}

pub fn all() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("photo.jpg", jpeg()),
        ("motion.jpg", motion_photo()),
        ("photo.png", png()),
        ("photo.webp", webp()),
        ("photo.gif", gif()),
        ("photo.heic", heif(b"heic")),
        ("photo.avif", heif(b"avif")),
        ("motion.heic", [heif(b"heic"), atom(b"mpvd", &[&movie(b"mp42")])].concat()),
        ("video.mp4", movie(b"isom")),
        ("video.mov", movie(b"qt  ")),
    ]
}
