//! Scales a picture down with a Catmull-Rom filter.
//!
//! `image`'s own resize neither weighs colors by their alpha, which leaves dark fringes, nor works on whole rows, which
//! the compiler vectorizes.

use image::{DynamicImage, Rgba, RgbaImage};

use super::picture::Picture;

/// Fits the picture into a square, and never enlarges it. The result has alpha only if some of it is transparent.
pub fn shrink(picture: &Picture, side: u32) -> DynamicImage {
    let scale = (f64::from(side) / f64::from(picture.width.max(picture.height))).min(1.0);
    let [width, height] =
        [picture.width, picture.height].map(|old| ((f64::from(old) * scale).round() as u32).max(1));
    let channels = picture.channels;
    let columns: Vec<_> = (0..width).map(|x| Taps::new(x, picture.width, width)).collect();
    let mut sums = vec![0.0; picture.width as usize * channels];
    let mut result = RgbaImage::new(width, height);
    for (y, pixels) in (0..).zip(result.rows_mut()) {
        let rows = Taps::new(y, picture.height, height);
        sums.fill(0.0);
        for (row, weight) in
            picture.samples[rows.first * sums.len()..].chunks_exact(sums.len()).zip(rows.weights)
        {
            match channels {
                2 => add_premultiplied::<2>(&mut sums, row, weight),
                4 => add_premultiplied::<4>(&mut sums, row, weight),
                _ => add(&mut sums, row, weight),
            }
        }
        for (pixel, column) in pixels.zip(&columns) {
            *pixel = match channels {
                1 => to_pixel(column.sum(&sums), |[grey]| [grey, grey, grey, 255.0]),
                2 => to_pixel(column.sum(&sums), |[grey, alpha]| [grey, grey, grey, alpha]),
                3 => to_pixel(column.sum(&sums), |[red, green, blue]| [red, green, blue, 255.0]),
                _ => to_pixel(column.sum(&sums), |rgba| rgba),
            };
        }
    }
    let is_opaque = result.pixels().all(|pixel| pixel[3] == u8::MAX);
    let result = DynamicImage::from(result);
    if is_opaque { result.into_rgb8().into() } else { result }
}

/// The old rows or columns that make up a new one.
struct Taps {
    first: usize,
    weights: Vec<f32>,
}

impl Taps {
    fn new(index: u32, old: u32, new: u32) -> Self {
        if old == new {
            return Self { first: index as usize, weights: vec![1.0] };
        }
        let ratio = f64::from(old) / f64::from(new);
        let center = (f64::from(index) + 0.5) * ratio;
        let taps = (center - 2.0 * ratio).round() as usize
            ..((center + 2.0 * ratio).round() as usize).min(old as usize);
        let weight = |tap: usize| catmull_rom((tap as f64 + 0.5 - center).abs() / ratio);
        let total: f64 = taps.clone().map(weight).sum();
        Self { first: taps.start, weights: taps.map(|tap| (weight(tap) / total) as f32).collect() }
    }

    fn sum<const CHANNELS: usize>(&self, row: &[f32]) -> [f32; CHANNELS] {
        let mut sum = [0.0; CHANNELS];
        for (pixel, weight) in row.as_chunks::<CHANNELS>().0[self.first..].iter().zip(&self.weights)
        {
            sum.iter_mut().zip(pixel).for_each(|(sum, sample)| *sum += sample * weight);
        }
        sum
    }
}

fn catmull_rom(distance: f64) -> f64 {
    match distance {
        ..1.0 => (1.5 * distance - 2.5) * distance * distance + 1.0,
        ..2.0 => ((2.5 - 0.5 * distance) * distance - 4.0) * distance + 2.0,
        _ => 0.0,
    }
}

fn add(sums: &mut [f32], row: &[u8], weight: f32) {
    for (sum, sample) in sums.iter_mut().zip(row) {
        *sum += f32::from(*sample) * weight;
    }
}

fn add_premultiplied<const CHANNELS: usize>(sums: &mut [f32], row: &[u8], weight: f32) {
    for (sum, pixel) in
        sums.as_chunks_mut::<CHANNELS>().0.iter_mut().zip(row.as_chunks::<CHANNELS>().0)
    {
        let alpha = f32::from(pixel[CHANNELS - 1]) * weight;
        add(&mut sum[..CHANNELS - 1], pixel, alpha / 255.0);
        sum[CHANNELS - 1] += alpha;
    }
}

fn to_pixel<const CHANNELS: usize>(
    sum: [f32; CHANNELS],
    spread: impl Fn([f32; CHANNELS]) -> [f32; 4],
) -> Rgba<u8> {
    let [red, green, blue, alpha] = spread(sum);
    let gain = if alpha < 0.5 { 0.0 } else { 255.0 / alpha };
    Rgba([red * gain, green * gain, blue * gain, alpha].map(|sample| (sample + 0.5) as u8))
}
