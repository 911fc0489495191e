//! A real feature carries on from its neighbours. A suspect that does not is an outlier.

use super::scale::SurfaceDeviations;
use crate::data::kinds::Column;
use crate::data::rows::Rows;
use crate::sums::{NeighborSearch, Tree};
use crate::{parallel, stats};

/// A neighbour shares a row's residual if it has this fraction of it.
const MIN_SHARED_FRACTION: f64 = 0.3;
/// Readings agree only within this fraction of the residual, or two mild outliers would clear each other.
const MAX_DIFFERENCE_FRACTION: f64 = 0.2;
const NEIGHBOR_COUNT: usize = 8;
/// A trend may carry on for this many times the width of the good rows.
const MAX_TREND_WIDTHS: f64 = 30.0;
/// The minimum number of rows that show a steep end.
const MIN_RAMP_LENGTH: usize = 3;

/// The outliers among the ascending `suspects`, given every row's `expected` value.
///
/// On a ridge or by a cliff, a neighbour has about the same reading and is off its own plane in the
/// same way. One such good neighbour clears a suspect, and so does a majority of any kind.
pub(super) fn select_outliers(rows: &Rows, blur: &[f64], suspects: &[u32], expected: &[f64]) -> Vec<u32> {
    if suspects.is_empty() {
        return Vec::new();
    }
    let tree = Tree::new(rows, blur);
    let get_residual = |row: usize| rows.y[row] - expected[row];
    let is_outlier = |&suspect: &u32| {
        let (suspect, residual) = (suspect as usize, get_residual(suspect as usize));
        let point: Vec<f64> = rows.get_coords().iter_point(suspect).collect();
        let mut search = NeighborSearch::new(&tree, blur).with_label_distances();
        let nearest =
            search.find_rows(&point, NEIGHBOR_COUNT + 1).iter().map(|near| tree.get_source_index(near.1));
        let neighbors: Vec<usize> =
            nearest.filter(|&row| row != suspect && have_same_labels(rows, blur, suspect, row)).collect();
        let agrees = |&&row: &&usize| {
            get_residual(row) / residual >= MIN_SHARED_FRACTION
                && (rows.y[row] - rows.y[suspect]).abs() < MAX_DIFFERENCE_FRACTION * residual.abs()
        };
        let mut agreeing = neighbors.iter().filter(agrees);
        2 * agreeing.clone().count() <= neighbors.len()
            && agreeing.all(|&row| suspects.binary_search(&(row as u32)).is_ok())
    };
    let chunks = parallel::map_jobs(64 * suspects.len(), suspects.chunks(128), |suspects| {
        suspects.iter().copied().filter(is_outlier).collect::<Vec<_>>()
    });
    chunks.concat()
}

/// Whether two rows are alike in every category that matters. A small group is screened on its own.
fn have_same_labels(rows: &Rows, blur: &[f64], a: usize, b: usize) -> bool {
    let mut categories = rows.get_coords().iter_columns().zip(blur).skip(rows.count_numeric_columns());
    categories.all(|(labels, &weight)| weight > 0.5 || labels[a] == labels[b])
}

/// Restores the outliers that lie where the good rows say little, as at a steep end.
///
/// Where a forecast is mere extrapolation it may miss by y's whole range, and by more the further out.
pub(super) fn restore_remote_rows(
    rows: &Rows,
    blur: &[f64],
    deviations: &SurfaceDeviations,
    outliers: &mut Vec<u32>,
) {
    let good = rows.exclude_rows(outliers);
    let (min, max) = stats::find_min_max(&good.y);
    let extents: Vec<(usize, (f64, f64))> = (0..rows.column_count)
        .filter(|&column| rows.kinds.get_kind(column) == Column::Continuous)
        .map(|column| (column, stats::find_min_max(good.get_coords().get_column(column))))
        .collect();
    let mut ramp_rows = Vec::new();
    for &(column, (low, high)) in &extents {
        let x = rows.get_coords().get_column(column);
        ramp_rows.extend(find_ramp(&rows.y, outliers, (min, max), |row| low - x[row]));
        ramp_rows.extend(find_ramp(&rows.y, outliers, (min, max), |row| x[row] - high));
    }
    ramp_rows.sort_unstable();
    let SurfaceDeviations { deviations, noise_sds } = deviations;
    outliers.retain(|&row| {
        let row = row as usize;
        // The distance outside the good rows, in blurs and in their own width.
        let (mut blur_distance, mut width_distance) = (0f64, 0f64);
        for &(column, (low, high)) in &extents {
            let x = rows.get_coords().get_column(column)[row];
            let distance = (low - x).max(x - high);
            blur_distance = blur_distance.max(distance / blur[column]);
            width_distance = width_distance.max(distance / (high - low));
        }
        let forecast_variance = (deviations.sds[row] / noise_sds[row]).powi(2) - rows.get_weight(row).recip();
        let remoteness = (0.5 * forecast_variance).max(blur_distance).min(1.0);
        let tolerance = (max - min) * remoteness.powi(2) * (1.0 + 2.0 * width_distance.min(MAX_TREND_WIDTHS));
        (rows.y[row] - deviations.expected[row]).abs() > tolerance && ramp_rows.binary_search(&row).is_err()
    });
}

/// The outliers that lead outwards from an edge of the good rows, each extending y's range by a modest factor.
/// Faults seldom take up the whole of an end, so a few such rows in turn are the surface itself.
fn find_ramp(
    y: &[f64],
    outliers: &[u32],
    (mut min, mut max): (f64, f64),
    get_distance: impl Fn(usize) -> f64,
) -> Vec<usize> {
    let mut ramp: Vec<usize> =
        outliers.iter().map(|&row| row as usize).filter(|&row| get_distance(row) > 0.0).collect();
    ramp.sort_by(|&a, &b| get_distance(a).total_cmp(&get_distance(b)));
    ramp.retain(|&row| {
        let extended = (min.min(y[row]), max.max(y[row]));
        let continues = max - min >= MIN_SHARED_FRACTION * (extended.1 - extended.0);
        if continues {
            (min, max) = extended;
        }
        continues
    });
    if ramp.len() < MIN_RAMP_LENGTH { Vec::new() } else { ramp }
}
