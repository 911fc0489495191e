//! Means over a fixed number of rows on each side.

use crate::parallel;

#[derive(Clone, Debug)]
pub(crate) struct WindowMeans {
    pub half_window: usize,
    /// The sum of each run of `half_window` padded values, divided by the length of two runs.
    runs: Vec<f64>,
}

impl WindowMeans {
    /// There must be at least three `values`.
    pub fn new(values: &[f64], half_window: usize) -> Self {
        let (len, half_window) = (values.len(), half_window.min((values.len() - 1) / 2));
        // The padding is the next values inwards, which slides a window that would overhang an end.
        let padded = [
            &values[half_window + 1..=2 * half_window],
            values,
            &values[len - 1 - 2 * half_window..len - 1 - half_window],
        ]
        .concat();
        // Runs are doubled while they can be. A running total would lose the small values after a huge one.
        let (fraction, odd_length) = (0.5 / half_window as f64, half_window >> half_window.trailing_zeros());
        let mut runs = parallel::map_values(&padded, |value| fraction * value);
        for shift in 1..odd_length {
            runs = parallel::map_pairs(&runs, &padded[shift..], |run, value| run + fraction * value);
        }
        for doublings in 0..half_window.trailing_zeros() {
            runs =
                parallel::map_pairs(&runs, &runs[odd_length << doublings..], |first, second| first + second);
        }
        Self { half_window, runs }
    }

    /// The mean around each value, without it.
    pub fn compute_around_each(&self) -> Vec<f64> {
        parallel::map_pairs(&self.runs, &self.runs[self.half_window + 1..], |before, after| before + after)
    }

    /// The mean around a point that comes after `index` values.
    pub fn compute_between(&self, index: usize) -> f64 {
        self.runs[index] + self.runs[index + self.half_window]
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn means_match_nearest_other_values() {
        let values = Vec::from_fn(80, |row| if row == 30 { 1e90 } else { (row * row % 17) as f64 });
        for half_window in [1, 7, 12] {
            for (row, actual) in
                WindowMeans::new(&values, half_window).compute_around_each().into_iter().enumerate()
            {
                let mut others: Vec<usize> = (0..values.len()).filter(|&other| other != row).collect();
                others.sort_by_key(|other| other.abs_diff(row));
                let total: f64 = others[..2 * half_window].iter().map(|&other| values[other]).sum();
                assert_relative_eq!(actual, total / (2 * half_window) as f64, max_relative = 1e-12);
            }
        }
    }
}
