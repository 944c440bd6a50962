//! The rates as bars, each case to its own scale.

use std::fmt::{self, Write};

use super::series::{RATE, Series, short};
use crate::peers::Kind;

const LEFT: f64 = 100.0;
const LONGEST_BAR: f64 = 440.0;
const LINE: usize = 22;

pub fn draw(all: &[Series]) -> Result<String, fmt::Error> {
    let rates: Vec<_> = all.iter().filter(|series| series.figure == RATE[0]).collect();
    let (mut shapes, mut y) = (String::new(), 0);
    for case in rates.chunk_by(|a, b| a.case == b.case) {
        y += LINE + 8;
        writeln!(
            shapes,
            r#"<text x="10" y="{y}" font-weight="bold">{}: deliveries per second</text>"#,
            case[0].case
        )?;
        let scale = LONGEST_BAR
            / case.iter().flat_map(|series| &series.runs).fold(1.0, |most, run| run.max(most));
        for series in case {
            y += LINE;
            let colour = if series.server == Kind::Tidings.name() { "#0b6bcb" } else { "#b4bac2" };
            let [low, high] = [0, series.runs.len() - 1].map(|at| LEFT + series.runs[at] * scale);
            writeln!(shapes, r#"<text x="10" y="{y}">{}</text>"#, series.server)?;
            writeln!(
                shapes,
                r#"<rect x="{LEFT}" y="{}" width="{:.0}" height="16" fill="{colour}"/>"#,
                y - 13,
                series.median() * scale
            )?;
            writeln!(shapes, r#"<path d="M{low:.0} {}H{high:.0}" stroke="black"/>"#, y - 5)?;
            writeln!(
                shapes,
                r#"<text x="{:.0}" y="{y}">{}</text>"#,
                high + 6.0,
                short(series.median())
            )?;
        }
    }
    let frame = format!(r#"width="600" height="{}""#, y + LINE);
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {frame} font-family=\"sans-serif\" font-size=\"14\">\n<rect {frame} fill=\"white\"/>\n{shapes}</svg>\n"
    ))
}
