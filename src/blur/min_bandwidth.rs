//! The minimum bandwidth of a search, from the spacing of the rows.

use super::score::Scorer;
use crate::local::Smoother;
use crate::stats;
use crate::sums::NeighborSearch;

/// Their half-width, in spreads.
pub(super) fn compute_half_width(scorer: &Scorer, smoother: &Smoother, spreads: &[f64]) -> f64 {
    compute_typical_half_width(scorer, smoother, spreads) * compute_crowding(scorer)
}

/// Where one column's rows crowd, as at the low end of a sweep over decades, a far narrower blur
/// may be best. This is their gap there over the usual one, or 1 if chance could explain it.
fn compute_crowding(scorer: &Scorer) -> f64 {
    let x = &scorer.sources.x;
    if scorer.is_binned || !scorer.sources.is_series() || x.len() < 3 {
        return 1.0;
    }
    let span = (x.len() / 16).max(1);
    let mut lengths: Vec<f64> =
        stats::sample_indices(x.len() - span, 32).map(|row| x[row + span] - x[row]).collect();
    let fraction = stats::find_min_max(&lengths).0 / stats::compute_median(&mut lengths);
    if fraction < 0.25 { fraction.max(1e-9) } else { 1.0 }
}

/// The half-width, in spreads, below which the score no longer changes.
fn compute_typical_half_width(scorer: &Scorer, smoother: &Smoother, spreads: &[f64]) -> f64 {
    let (points, mut nearest) = (scorer.sources.get_coords(), NeighborSearch::new(&smoother.tree, spreads));
    let mut to_neighbour = |k: usize| {
        let distance = |row: usize| {
            nearest.compute_distances(&points.iter_point(row).collect::<Vec<_>>(), k + 1, 0.0)[1]
        };
        stats::compute_median(&mut stats::sample_indices(points.len, 32).map(distance).collect::<Vec<_>>())
    };
    match points.column_count {
        // Bins approximate rows only while a window spans several of them.
        _ if scorer.is_binned => 2.0 * to_neighbour(2),
        // Rows of different labels may share their other columns.
        2.. => {
            let counts = std::iter::successors(Some(2), |&k| (k < points.len).then_some(2 * k));
            1.5 * counts.map(to_neighbour).find(|&distance| distance > 0.0).unwrap_or(1.0)
        }
        _ if scorer.has_replicates() => 0.5 * to_neighbour(2),
        // On evenly spaced rows, all windows up to two rows wide score alike.
        _ => to_neighbour(3),
    }
}
