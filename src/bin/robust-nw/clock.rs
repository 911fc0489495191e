//! Resolves timestamps that only the order of the rows can settle.

/// Chooses between the two occurrences of a local time in the hour that repeats when daylight saving ends.
#[derive(Default)]
pub struct FoldResolver {
    previous: Option<f64>,
    /// Whether rows share timestamps, so that a repeated one does not imply the second occurrence.
    has_ties: bool,
}

impl FoldResolver {
    /// Returns `first`, or `first + fold_seconds` if the clock would otherwise stop or run backwards.
    pub fn resolve_time(&mut self, first: f64, fold_seconds: f64) -> f64 {
        if first.is_nan() {
            return first;
        }
        let second = first + fold_seconds;
        let is_second = self.previous.is_some_and(|previous| {
            first < previous && previous <= second || previous == first && !self.has_ties
        });
        self.has_ties |= fold_seconds == 0.0 && self.previous == Some(first);
        *self.previous.insert(if is_second { second } else { first })
    }
}
