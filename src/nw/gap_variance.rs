//! The uncertainty of a one-column curve in gaps and beyond the ends, from its variation nearby.

use crate::data::rows::Coords;
use crate::local::Smoother;

/// The fractions of a gap's length at which the adjacent curve is sampled. Several are
/// needed, since a cycle may have returned to where it was.
const SAMPLE_FRACTIONS: [f64; 4] = [0.0, 0.3, 0.6, 1.0];

/// A query in a gap, or beyond an end, where both `edges` are that end.
struct Unsupported {
    query: usize,
    edges: [f64; 2],
    length: f64,
    /// The standard deviation there of a Brownian bridge between the edges, over its change along the length.
    bridge_sd: f64,
}

/// The standard deviation of the true curve about the estimate that is due to the lack of nearby rows.
pub(super) fn compute_gap_sds(smoother: &Smoother, points: &[f64]) -> Vec<f64> {
    let x = smoother.tree.get_points().values;
    let (first, last) = (x[0], x[x.len() - 1]);
    let in_gaps = smoother.find_gap_queries(points).into_iter().map(|gap_query| Unsupported {
        query: gap_query.query,
        edges: gap_query.ends,
        length: gap_query.ends[1] - gap_query.ends[0],
        bridge_sd: (gap_query.fraction * (1.0 - gap_query.fraction)).sqrt(),
    });
    let beyond = points.iter().enumerate().filter(|(_, point)| !(first..=last).contains(point)).map(
        |(query, point)| {
            let end = point.clamp(first, last);
            Unsupported { query, edges: [end; 2], length: (point - end).abs(), bridge_sd: 1.0 }
        },
    );
    let unsupported: Vec<Unsupported> = in_gaps.chain(beyond).collect();

    let list_sample_points = |gap: &Unsupported| {
        let [before, after] = gap.edges;
        SAMPLE_FRACTIONS
            .map(|fraction| fraction * gap.length.min(f64::MAX))
            .map(|step| [(before - step).max(first), (after + step).min(last)])
    };
    let sample_points: Vec<f64> = unsupported.iter().flat_map(list_sample_points).flatten().collect();
    let curve = smoother.compute_values(Coords::new(&sample_points, 1));
    let mut gap_sds = vec![0.0; points.len()];
    for (gap, curve) in unsupported.iter().zip(curve.chunks(2 * SAMPLE_FRACTIONS.len())) {
        let changes = curve.iter().enumerate().map(|(index, value)| (value - curve[index % 2]).abs());
        gap_sds[gap.query] =
            gap.bridge_sd * changes.fold((curve[1] - curve[0]).abs(), f64::max).min(f64::MAX);
    }
    gap_sds
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::data::rows::Rows;

    #[test]
    fn sd_is_a_brownian_bridge_in_gaps_and_linear_beyond_ends() {
        let x: Vec<f64> = (0..=100).chain(120..=200).map(f64::from).collect();
        let rows = Rows::new(1, x.clone(), x.iter().map(|x| 2.0 * x).collect(), None);
        let line = Smoother { degree: 1, ..Smoother::new_local_mean(&rows, vec![3.0], 0) };
        let actual = compute_gap_sds(&line, &[-10.0, 50.5, 104.0, 110.0]);
        assert_relative_eq!(actual[..], [20.0, 0.0, 16.0, 20.0][..], epsilon = 1e-9);
    }
}
