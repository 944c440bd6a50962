//! A workload's figures, for people and for scripts.

use anyhow::{Context, Result};
use serde::{Serialize, Serializer};
use serde_json::Value;

pub const KIB: f64 = 1024.0;
pub const MIB: f64 = KIB * KIB;
/// The target for a large case divided by its small one.
pub const MOST_RATIO: f64 = 2.0;

/// Named values in the order added. A name carries its unit, and is the same in both forms.
#[derive(Default)]
pub struct Report(Vec<(String, Value)>);

impl Report {
    pub fn add(&mut self, name: &str, value: impl Into<Value>) {
        self.0.push((name.to_owned(), value.into()));
    }

    /// Keeps two decimals, and none from a thousand on.
    pub fn add_rounded(&mut self, name: &str, value: f64) {
        if value.abs() >= 1000.0 {
            self.add(name, value.round() as i64);
        } else {
            self.add(name, (value * 100.0).round() / 100.0);
        }
    }

    /// Adds `NAME_ratio`: the second case's `NAME_CASE_ms` divided by the first's.
    pub fn add_ratio(&mut self, name: &str, cases: [&str; 2]) -> Result<()> {
        let [first, second] = cases.map(|case| self.number(&format!("{name}_{case}_ms")));
        let (first, second) = first.zip(second).with_context(|| format!("{name} has no times"))?;
        self.add_rounded(&format!("{name}_ratio"), second / first);
        Ok(())
    }

    /// Puts `NAME_target` after a figure, saying whether it is met. A miss does not fail the run.
    pub fn add_target(&mut self, name: &str, most: f64) -> Result<()> {
        self.add_verdict(name, &format!("at most {most}"), |value| value <= most)
    }

    /// The same for a figure that should be high.
    pub fn add_least_target(&mut self, name: &str, least: f64) -> Result<()> {
        self.add_verdict(name, &format!("at least {least}"), |value| value >= least)
    }

    fn add_verdict(
        &mut self,
        name: &str,
        target: &str,
        is_met: impl Fn(f64) -> bool,
    ) -> Result<()> {
        let place = self.0.iter().position(|(own, _)| own == name);
        let (place, value) =
            place.zip(self.number(name)).with_context(|| format!("no figure is named {name}"))?;
        let verdict = format!("{target}: {}", if is_met(value) { "met" } else { "MISSED" });
        self.0.insert(place + 1, (format!("{name}_target"), verdict.into()));
        Ok(())
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.0.iter().find(|(own, _)| own == name)?.1.as_f64()
    }

    pub fn table(&self) -> String {
        let width = self.0.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        let lines = self.0.iter().map(|(name, value)| {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            format!("{:width$} {value:>10}", name.replace('_', " "))
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_show_the_same_figures_in_order() {
        let mut report = Report::default();
        report.add("workload", "idle");
        report.add_rounded("rate", 15_000.6);
        report.add_rounded("p50_ms", 1.234);
        let json = serde_json::to_string(&report).unwrap();
        assert_eq!(json, r#"{"workload":"idle","rate":15001,"p50_ms":1.23}"#);
        assert_eq!(report.table(), "workload       idle\nrate          15001\np50 ms         1.23");
    }

    #[test]
    fn a_target_follows_its_figure_and_says_whether_it_is_met() {
        let mut report = Report::default();
        report.add("a_x_ms", 2);
        report.add("a_y_ms", 5);
        report.add_ratio("a", ["x", "y"]).unwrap();
        report.add_target("a_x_ms", 2.0).unwrap();
        report.add_target("a_ratio", 2.0).unwrap();
        let expected = concat!(
            r#"{"a_x_ms":2,"a_x_ms_target":"at most 2: met","a_y_ms":5,"#,
            r#""a_ratio":2.5,"a_ratio_target":"at most 2: MISSED"}"#
        );
        assert_eq!(serde_json::to_string(&report).unwrap(), expected);
        assert!(report.add_target("b", 2.0).is_err());
    }
}
