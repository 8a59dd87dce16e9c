//! A measured number, and how numbers are printed.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure {
    what: String,
    value: f64,
    unit: String,
    /// The measurements that the value was worked out from.
    basis: String,
}

impl Figure {
    pub fn new(what: impl Into<String>, value: f64, unit: &str) -> Self {
        Self {
            what: what.into(),
            value,
            unit: unit.to_owned(),
            basis: String::new(),
        }
    }

    /// The ratio of two times in milliseconds.
    pub fn time_ratio(what: impl Into<String>, ms: f64, baseline_ms: f64) -> Self {
        let basis = format!("{} ms against {} ms", rounded(ms), rounded(baseline_ms));
        Self::new(what, ms / baseline_ms, "×").based_on(basis)
    }

    pub fn based_on(mut self, basis: String) -> Self {
        self.basis = basis;
        self
    }

    pub fn what(&self) -> &str {
        &self.what
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(format!("{} {}", rounded(self.value), self.unit).trim_end())?;
        match self.basis.as_str() {
            "" => Ok(()),
            basis => write!(out, " ({basis})"),
        }
    }
}

/// Three significant digits or all the whole ones, in groups of three.
pub fn rounded(value: f64) -> String {
    let size = value.abs();
    if size < 100.0 && size.fract() != 0.0 {
        let decimals = 1 + usize::from(size < 10.0) + usize::from(size < 1.0);
        return format!("{value:.decimals$}");
    }
    let mut digits = format!("{value:.0}");
    let mut at = digits.len();
    while at > 3 + usize::from(value < 0.0) {
        at -= 3;
        digits.insert(at, ',');
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_are_grouped() {
        assert_eq!(
            [0.98765, 4.0, 12.345, 123.4, 1234567.8].map(rounded),
            ["0.988", "4", "12.3", "123", "1,234,568"]
        );
    }
}
