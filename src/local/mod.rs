//! Local fits at any points: sizes each window, sums it, and solves it.

mod block;
mod fits;
mod gaps;
mod polynomial;
mod unique_queries;

use std::sync::Arc;

use self::block::Block;
pub(crate) use self::fits::{Fits, Output};
pub(crate) use self::polynomial::{compute_residual_sd, solve_line, store};
use self::unique_queries::UniqueQueries;
use crate::data::rows::{self, Coords, Rows};
use crate::data::sort;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::progress::Monitor;
use crate::sums::{self, LANES, MomentAccumulator, MomentSpec, NeighborSearch, Terms, Tree};

/// A little over 1: keeps a row at a measured distance inside the window despite rounding.
const ROUNDING_MARGIN: f64 = 1.0 + 8.0 * f64::EPSILON;

/// The maximum number of blocks of queries in several columns, since the search for many neighbours starts afresh in each.
const MAX_BLOCK_COUNT: usize = 2048;

/// How the blur changes from one query to the next.
#[derive(Clone, Debug)]
pub(crate) enum BandwidthFactor {
    Fixed,
    /// It is multiplied by the distance, in blurs, to this nearest row.
    Neighbors(usize),
    Field(Arc<BlurField>),
}

/// How many times to double the blur: given at knots, and smoothly in between.
#[derive(Debug)]
pub(crate) struct BlurField {
    pub knots: Rows,
    between: Smoother,
}

impl BlurField {
    /// The knots' y is the doublings of `blur`.
    pub fn new(knots: Rows, blur: &[f64]) -> Self {
        Self { between: Smoother::new_local_mean(&knots, knots.kinds.scale_blurs(blur, 0.25), 3), knots }
    }
}

/// Rows, and everything that decides the estimate from them.
#[derive(Clone, Debug)]
pub(crate) struct Smoother {
    pub tree: Arc<Tree>,
    pub kernel: Kernel,
    pub degree: usize,
    pub blur: Vec<f64>,
    pub bandwidth_factor: BandwidthFactor,
    /// A window grows until it reaches this many rows, and one more for each further coefficient.
    pub floor: usize,
    /// Whether an empty window takes the nearest data. Otherwise it gives NaN.
    pub fill_empty: bool,
    /// Set for a chosen blur: the minimum and the maximum that a value may be. In one column, gaps are
    /// then bridged, and windows that the floor has grown fit a line.
    pub bounds: Option<[f64; 2]>,
}

/// Part of a row at each query's own point, to leave out of its fit. y must be standardised.
#[derive(Clone, Copy)]
pub(crate) struct LeftOut<'a> {
    pub weight: &'a [f64],
    pub y: &'a [f64],
}

impl Smoother {
    /// A triangular kernel of one blur with a floor: what the crate's own trial fits use.
    pub fn new_triangular(tree: Arc<Tree>, degree: usize, blur: Vec<f64>, floor: usize) -> Self {
        Self {
            tree,
            kernel: Kernel::Triangular,
            degree,
            blur,
            bandwidth_factor: BandwidthFactor::Fixed,
            floor,
            fill_empty: true,
            bounds: None,
        }
    }

    /// The local mean of the rows' y.
    pub fn new_local_mean(rows: &Rows, blur: Vec<f64>, floor: usize) -> Self {
        Self::new_triangular(Arc::new(Tree::new(rows, &blur)), 0, blur, floor)
    }

    /// The same with windows `factor` times as wide.
    pub fn scale_windows(&self, factor: f64) -> Self {
        match self.bandwidth_factor {
            BandwidthFactor::Neighbors(k) => {
                let k = (k as f64 * factor.powi(self.tree.count_numeric_columns() as i32)).ceil() as usize;
                Self { bandwidth_factor: BandwidthFactor::Neighbors(k), ..self.clone() }
            }
            _ => Self { blur: self.tree.get_kinds().scale_blurs(&self.blur, factor), ..self.clone() },
        }
    }

    pub fn compute_values(&self, queries: Coords<'_>) -> Vec<f64> {
        self.fit(queries, Output::Value, None).value
    }

    /// Fits at finite queries in any order.
    pub fn fit(&self, queries: Coords<'_>, output: Output, left_out: Option<LeftOut<'_>>) -> Fits {
        Monitor::run_unmonitored(|monitor| self.try_fit(queries, output, left_out, monitor))
    }

    /// The same, with reports if it takes long.
    pub fn try_fit(
        &self,
        queries: Coords<'_>,
        output: Output,
        left_out: Option<LeftOut<'_>>,
        monitor: &Monitor,
    ) -> Result<Fits> {
        let may_repeat = left_out.is_none() && !self.tree.is_line();
        let Some(UniqueQueries { points, indices }) =
            may_repeat.then(|| UniqueQueries::find_in(queries)).flatten()
        else {
            return self.fit_queries(queries, output, left_out, monitor);
        };
        Ok(self
            .fit_queries(Coords::new(&points, queries.column_count), output, None, monitor)?
            .gather_queries(&indices))
    }

    fn fit_queries(
        &self,
        queries: Coords<'_>,
        output: Output,
        left_out: Option<LeftOut<'_>>,
        monitor: &Monitor,
    ) -> Result<Fits> {
        let in_order = |queries: Coords<'_>, left_out: Option<LeftOut<'_>>| {
            let mut fits = self.fit_in_order(queries, output, left_out, monitor)?;
            if self.interpolates_gaps() {
                self.interpolate_gaps(queries.values, output, &mut fits);
            }
            Ok(fits)
        };
        let Some(ordered) = self.tree.compute_query_order(queries, &self.blur) else {
            return in_order(queries, left_out);
        };
        let parts = left_out
            .map(|out| [out.weight, out.y].map(|values| rows::gather(values, &ordered.source_indices)));
        let left_out = parts.as_ref().map(|[weight, y]| LeftOut { weight, y });
        Ok(in_order(Coords::new(&ordered.values, queries.column_count), left_out)?
            .restore_query_order(&ordered.source_indices))
    }

    pub fn interpolates_gaps(&self) -> bool {
        self.bounds.is_some() && self.floor > 0 && self.tree.is_line()
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.bandwidth_factor, BandwidthFactor::Fixed)
    }

    /// The factor on the blur at each query, before the floor. `None` if it is 1 everywhere.
    pub fn compute_bandwidth_factors(&self, queries: Coords<'_>) -> Option<Vec<f64>> {
        match &self.bandwidth_factor {
            BandwidthFactor::Fixed => None,
            BandwidthFactor::Neighbors(k) => {
                // Only the uniform kernel gives weight to the row on the edge.
                let margin = if self.kernel == Kernel::Uniform && !self.tree.is_line() {
                    ROUNDING_MARGIN
                } else {
                    1.0
                };
                Some(self.compute_distances(queries, |_| (*k, 0.0)).map(|[_, kth]| kth * margin).collect())
            }
            BandwidthFactor::Field(field) => {
                Some(field.between.compute_values(queries).into_iter().map(f64::exp2).collect())
            }
        }
    }

    /// The distance in blurs from each query to the nearest row and to the kth nearest. `requested`
    /// gives k, and a distance below which they need not be exact.
    fn compute_distances(
        &self,
        queries: Coords<'_>,
        requested: impl Fn(usize) -> (usize, f64),
    ) -> impl Iterator<Item = [f64; 2]> {
        let mut nearest = NeighborSearch::new(&self.tree, &self.blur);
        let mut point = Vec::new();
        (0..queries.len).map(move |query| {
            point.clear();
            point.extend(queries.iter_point(query));
            let (k, early_exit_distance) = requested(query);
            nearest.compute_distances(&point, k, early_exit_distance)
        })
    }

    /// Builds no proxies if every window is too narrow for them, unless finding that out would cost more.
    fn create_accumulator(&self, spec: MomentSpec, queries: usize) -> MomentAccumulator<'_> {
        let is_narrow = self.is_fixed()
            && self.floor <= LANES
            && self.tree.len() < 64 * (queries + 1024)
            && self.tree.is_sparse_at(self.blur[0] * self.kernel.get_horizon());
        if is_narrow {
            MomentAccumulator::without_proxies(&self.tree, spec)
        } else {
            MomentAccumulator::new(&self.tree, spec)
        }
    }

    fn fit_in_order(
        &self,
        queries: Coords<'_>,
        output: Output,
        left_out: Option<LeftOut<'_>>,
        monitor: &Monitor,
    ) -> Result<Fits> {
        let terms = Terms::get_cached(self.tree.count_numeric_columns(), self.degree);
        let spec = MomentSpec { kernel: self.kernel, terms, squared: false };
        let accumulator = self.create_accumulator(spec, queries.len);
        let squared = (output == Output::Variance)
            .then(|| self.create_accumulator(MomentSpec { squared: true, ..spec }, queries.len));

        // A window costs a few steps in one column, and up to the whole sample in several.
        let (block_len, steps) = match queries.column_count {
            1 => (1024, 24),
            _ => (
                32 * queries.len.div_ceil(32 * MAX_BLOCK_COUNT).max(1),
                (32 + self.tree.len() / 16) * (1 + terms.len() / 32),
            ),
        };
        let mut fits = Fits::zeros(output, queries.len, queries.column_count);
        let blocks = fits.iter_blocks(block_len, queries.column_count).enumerate();
        monitor.for_each([block_len, queries.len], steps, blocks, |(index, fits)| {
            let span = index * block_len..index * block_len + fits.value.len();
            let mut centres = Vec::with_capacity(span.len() * queries.column_count);
            queries.iter_columns().for_each(|column| centres.extend_from_slice(&column[span.clone()]));
            let left_out = left_out.map(|out| LeftOut { weight: &out.weight[span.clone()], y: &out.y[span] });
            let bandwidth_factor =
                self.compute_bandwidth_factors(Coords::new(&centres, queries.column_count));
            Block { smoother: self, terms: spec.terms, centres, bandwidth_factor, left_out }.fit(
                accumulator,
                squared,
                fits,
            );
        })?;
        Ok(fits)
    }
}

/// Evaluates many queries of one column a batch of neighbours at a time, so that they are sorted
/// once and the lists on the way stay small. Each query gets `stride` values.
pub(crate) fn evaluate_in_batches(
    queries: Coords<'_>,
    stride: usize,
    monitor: &Monitor,
    evaluate: impl Fn(Coords<'_>, &Monitor) -> Result<Vec<f64>> + Sync,
) -> Result<Vec<f64>> {
    const BATCH: usize = 1 << 14;
    if queries.column_count > 1 || queries.len <= BATCH {
        return evaluate(queries, monitor);
    }
    let (mut values, ordered) =
        (vec![0.0; queries.len * stride], sums::compute_local_order(queries, &[1.0], LANES));
    let batches = ordered.as_ref().map_or(queries.values, |ordered| &ordered.values).chunks(BATCH);
    monitor.for_each(
        [BATCH, queries.len],
        128,
        batches.zip(values.chunks_mut(BATCH * stride)),
        |(batch, values)| {
            values.copy_from_slice(&Monitor::run_unmonitored(|monitor| {
                evaluate(Coords::new(batch, 1), monitor)
            }));
        },
    )?;
    Ok(match ordered.map(|ordered| ordered.source_indices) {
        Some(source_indices) => sort::restore_order(&values, stride, &source_indices, queries.len),
        None => values,
    })
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    /// The estimate is linear in y, so a row's weight in it is the estimate from that row's y alone.
    #[test]
    fn variance_matches_the_equivalent_kernel() {
        let mut rng = StdRng::seed_from_u64(0);
        for (case, kernel) in Kernel::ALL.into_iter().cycle().take(24).enumerate() {
            let (len, column_count) = if case % 5 == 0 { (200, 2) } else { (800, 1) };
            let mut random = |len: usize| (0..len).map(|_| rng.random_range(0.5..1.5)).collect::<Vec<f64>>();
            let (rows, queries) = (
                Rows::new(column_count, random(len * column_count), random(len), Some(random(len))),
                random(200 * column_count),
            );
            let queries = Coords::new(&queries, column_count);
            let fit = |rows: &Rows| Smoother {
                kernel,
                degree: case % 3,
                ..Smoother::new_local_mean(rows, vec![0.4; column_count], 0)
            };

            let mut expected = vec![0.0; queries.len];
            for row in 0..len {
                let indicator =
                    rows.with_y((0..len).map(|other| f64::from(u8::from(other == row))).collect());
                let fractions = fit(&indicator).compute_values(queries);
                expected
                    .iter_mut()
                    .zip(fractions)
                    .for_each(|(sum, fraction)| *sum += fraction * fraction / rows.get_weight(row));
            }
            for (actual, expected) in
                fit(&rows).fit(queries, Output::Variance, None).variance.iter().zip(expected)
            {
                assert!((actual / expected - 1.0).abs() < 1e-7, "{kernel:?}, case {case}");
            }
        }
    }
}
