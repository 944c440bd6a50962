//! How far the rounds of a measurement lie apart.

/// The lowest, the median and the highest of at least one value.
pub fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let last = values.len() - 1;
    [values[0], values[last / 2].midpoint(values[last.div_ceil(2)]), values[last]]
}
