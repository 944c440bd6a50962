//! What the server counts.

use anyhow::{Context, Result};

/// One reading of `/metrics`.
pub struct Metrics(pub String);

impl Metrics {
    /// The sum over all labels.
    pub fn get(&self, name: &str) -> Result<f64> {
        let values = self.series(name).map(|(_, value)| value);
        values.reduce(|sum, value| sum + value).with_context(|| format!("no metric named {name}"))
    }

    /// The sum over the series whose labels begin with these values. A series appears only once it
    /// has counted something, so having none is no error.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let has_all = |own: &str| {
            labels.iter().all(|(label, value)| own.contains(&format!(r#"{label}="{value}"#)))
        };
        self.series(name).filter(|(own, _)| has_all(own)).fold(0.0, |sum, (_, value)| sum + value)
    }

    /// The labels and the value of each.
    fn series(&self, name: &str) -> impl Iterator<Item = (&str, f64)> {
        let series = self.0.lines().filter_map(move |line| line.strip_prefix(name));
        series.filter(|rest| rest.starts_with([' ', '{'])).filter_map(|rest| {
            let (labels, value) = rest.rsplit_once(' ')?;
            Some((labels, value.parse().ok()?))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_is_summed_over_its_labels_and_a_missing_one_is_an_error() {
        let text = "# HELP rows 9\nrows{table=\"a b\"} 2\nrows{table=\"c\"} 3\nrows_x 7\nsent 1\n";
        let metrics = Metrics(text.into());
        assert_eq!((metrics.get("rows").unwrap(), metrics.get("sent").unwrap()), (5.0, 1.0));
        assert!(metrics.get("row").is_err());
        let sums = ["a", "c", "d"].map(|table| metrics.sum("rows", &[("table", table)]));
        assert_eq!(sums, [2.0, 3.0, 0.0]);
    }
}
