//! Narrow peaks, which a linear trend cannot follow, and which the decoder therefore takes for bursts.

use super::filter::Role;
use crate::data::rows;

/// In a longer series, something only a few rows wide is more likely a fault.
const MAX_ROW_COUNT: usize = 1024;
/// The inliers on each side of a run that belong to its flanks.
const FLANK_LENGTH: usize = 4;
/// No move exceeds these fractions of a flank's fall, on the gentler flank and on the steeper: for a top of
/// one row, and for a wider one.
const MAX_MOVE_FRACTIONS: [[f64; 2]; 2] = [[0.6, 0.8], [0.75, 0.95]];
/// The fraction of a peak's height by which its two neighbours are raised together.
const MIN_NEIGHBOR_FRACTION: f64 = 0.15;

/// Makes inliers of each run of outliers that tops a peak: its neighbours are raised too, and the readings
/// fall from it steadily on both sides.
pub(super) fn restore_peaks(y: &[f64], noise_sd: f64, roles: &mut [Role]) {
    if roles.len() > MAX_ROW_COUNT {
        return;
    }
    let outliers = rows::select_indices(roles.len(), |row| roles[row] == Role::Outlier);
    for run in outliers.chunk_by(|a, b| a + 1 == *b) {
        let (start, end) = (run[0] as usize, run[0] as usize + run.len());
        let is_inlier = |row: &usize| roles[*row] != Role::Outlier;
        let before: Vec<usize> = (0..start).rev().filter(is_inlier).take(FLANK_LENGTH).collect();
        let after: Vec<usize> = (end..roles.len()).filter(is_inlier).take(FLANK_LENGTH).collect();
        let (Some(&first), Some(&last)) = (before.last(), after.last()) else { continue };
        let base = y[first].midpoint(y[last]);
        let top = (start..end)
            .max_by(|&a, &b| (y[a] - base).abs().total_cmp(&(y[b] - base).abs()))
            .unwrap_or(start);
        let height = y[top] - base;
        let neighbor_rise = (y[before[0]] + y[after[0]] - 2.0 * base) * height.signum();
        let left = measure_flank(y, (start..=top).rev().chain(before), height);
        let right = measure_flank(y, (top..end).chain(after), height);
        let [max_gentle, max_steep] = MAX_MOVE_FRACTIONS[usize::from(run.len() > 1)];
        if neighbor_rise >= (MIN_NEIGHBOR_FRACTION * height.abs()).max(2.0 * noise_sd)
            && left.min(right) < max_gentle
            && left.max(right) < max_steep
        {
            roles[start..end].fill(Role::Inlier);
        }
    }
}

/// The largest move down a flank, as a fraction of the flank's whole fall. Infinite if it does not fall steadily.
fn measure_flank(y: &[f64], rows: impl Iterator<Item = usize> + Clone, height: f64) -> f64 {
    let falls = rows.clone().zip(rows.skip(1)).map(|(upper, lower)| (y[upper] - y[lower]) / height);
    let (min, max, total) =
        falls.fold((0f64, 0f64, 0.0), |(min, max, total), fall| (min.min(fall), max.max(fall), total + fall));
    if min > -2.0 * MIN_NEIGHBOR_FRACTION && total > 0.5 { max / total } else { f64::INFINITY }
}
