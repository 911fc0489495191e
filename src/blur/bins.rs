//! A sample standardised for trial fits, which may be approximate, and its rows merged into bins.
//!
//! A bin is a run of neighbouring unique points, and enters a trial fit
//! as one weighted row at their mean.

use std::ops::Range;
use std::sync::Arc;

use crate::data::rows::{Coords, Rows};
use crate::{parallel, stats, sums};

/// Standardised y is clamped to this, so that its squares and their sums stay finite.
pub(crate) const Y_LIMIT: f64 = 1e100;
/// Bins may hold this much more variance than the noise: the rest is detail that they would hide.
const MAX_EXCESS_VARIANCE: f64 = 0.1;

/// The shift and scale that bring y near 0 and 1, whatever its units and its outliers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standardizer {
    pub centre: f64,
    pub scale: f64,
}

impl Standardizer {
    pub fn new(y: &[f64]) -> Self {
        let sample = &stats::sample_sorted(y)[..];
        let centre = sample[sample.len() / 2];
        let ends = (stats::compute_trimmed_range(sample, 0.0) == 0.0)
            .then(|| <[f64; 2]>::from(stats::find_min_max(y)));
        let values = ends.as_ref().map_or(sample, |ends| ends);
        // A low quantile of the deviations, as nearly half of them may be sentinels.
        let gaps = stats::sort_values(values.iter().map(|y| (y - centre).abs()).filter(|&gap| gap > 0.0));
        Self { centre, scale: gaps.get(gaps.len() / 4).map_or(1.0, |gap| gap.clamp(1e-300, 1e300)) }
    }

    pub fn apply(self, y: &[f64]) -> Vec<f64> {
        let (half_centre, inverse) = (0.5 * self.centre, 2.0 / self.scale);
        parallel::collect_indexed(y.len(), |row| {
            ((0.5 * y[row] - half_centre) * inverse).clamp(-Y_LIMIT, Y_LIMIT)
        })
    }
}

#[derive(Debug)]
pub(crate) struct StandardizedSample {
    /// In local order, with y standardised.
    pub rows: Rows,
    /// Each row's index in the sample, if not its own.
    order: Option<Vec<u32>>,
    /// Where each unique point starts, and then the end, if any unique point has several rows.
    unique_points: Option<Vec<u32>>,
    /// The number of copies of each unique point's rows, if any unique point has several rows.
    copies: Vec<u32>,
    /// The weight of a typical row: under 1 if most rows come in copies.
    pub row_weight: f64,
    pub standardizer: Standardizer,

    pub spreads: Vec<f64>,
}

#[derive(Debug)]
pub(crate) struct Bins {
    /// Unique points in a bin.
    pub size: usize,
    /// The mean point, the mean y and the total weight.
    pub means: Rows,
    /// The weight of one observation in each. Empty if each bin is one row.
    unit: Vec<f64>,
    /// The weighted sum of squares about the mean. Empty if each bin is one row.
    pub scatter: Vec<f64>,
    /// The number of observations, less one for each bin.
    degrees_of_freedom: f64,
}

/// The approximately best trial fit of one degree.
#[derive(Clone, Debug)]
pub(crate) struct PilotBandwidth {
    pub degree: usize,
    pub blur: Vec<f64>,
    /// Of bins that are fine enough to fit with.
    pub bin_size: usize,
    /// The leave-one-out error of standardised y.
    pub score: f64,
}

impl PilotBandwidth {
    /// Standardises rows that are approximately in local order for such a fit.
    pub fn standardize_rows(&self, rows: &Rows) -> StandardizedSample {
        StandardizedSample::with_order(rows, self.bin_size > 1)
    }
}

impl StandardizedSample {
    /// `rows` must be sorted, as a sample's are.
    pub fn new(rows: &Rows) -> Self {
        Self::with_order(rows, rows.column_count > 1)
    }

    fn with_order(rows: &Rows, reorders: bool) -> Self {
        let standardizer = Standardizer::new(&rows.y);
        let spreads = rows.get_coords().compute_spreads();
        let mut standardized = Self {
            rows: rows.clone(),
            order: None,
            unique_points: None,
            copies: Vec::new(),
            row_weight: 1.0,
            standardizer,
            spreads,
        };
        standardized.find_unique_points();
        if reorders {
            standardized.put_in_local_order();
        }
        // A duplicated sample has no more information than the original.
        let copies = stats::compute_median(
            &mut standardized.copies.iter().map(|&copies| f64::from(copies)).collect::<Vec<_>>(),
        );
        if copies > 1.0 {
            standardized.row_weight = copies.recip();
            standardized.rows.weights = Some(Arc::new(
                standardized.rows.collect_weights().iter().map(|weight| weight / copies).collect(),
            ));
        }
        Self { rows: standardized.rows.with_y(standardizer.apply(&standardized.rows.y)), ..standardized }
    }

    fn find_unique_points(&mut self) {
        let points = self.rows.get_coords();
        if points.get_column(0).is_sorted_by(|a, b| a < b) {
            return;
        }
        let unique_points = points.find_run_starts();
        let copies = |&[start, end]: &[u32; 2]| {
            let runs = self.rows.y[start as usize..end as usize].chunk_by(|a, b| a == b);
            runs.fold(0, |common, run| stats::compute_gcd(common, run.len())) as u32
        };
        self.copies = unique_points.array_windows().map(copies).collect();
        self.unique_points = Some(unique_points);
    }

    fn put_in_local_order(&mut self) {
        let firsts: Vec<u32> = (0..self.count_unique_points())
            .map(|unique_point| self.get_span(unique_point, 1).start as u32)
            .collect();
        let points = self.rows.get_coords().gather(&firsts);
        let Some(ordered) =
            sums::compute_local_order(Coords::new(&points, self.rows.column_count), &self.spreads, 2)
        else {
            return;
        };
        let spans =
            ordered.source_indices.iter().map(|&unique_point| self.get_span(unique_point as usize, 1));
        let order: Vec<u32> = spans.flatten().map(|row| row as u32).collect();
        self.rows = self.rows.gather(&order);
        self.order = Some(order);
        self.unique_points = None;
        self.find_unique_points();
    }

    pub fn count_unique_points(&self) -> usize {
        self.unique_points.as_ref().map_or(self.rows.len(), |unique_points| unique_points.len() - 1)
    }

    /// The rows of the `bin`th run of `size` unique points.
    #[inline]
    pub fn get_span(&self, bin: usize, size: usize) -> Range<usize> {
        let [start, end] = [bin * size, self.count_unique_points().min((bin + 1) * size)];
        self.unique_points
            .as_ref()
            .map_or(start..end, |unique_points| unique_points[start] as usize..unique_points[end] as usize)
    }

    /// The row's index among those that were given.
    pub fn get_source_index(&self, row: usize) -> u32 {
        self.order.as_ref().map_or(row as u32, |order| order[row])
    }

    /// The coarsest bins that hide no detail, and the variance of the noise if it was estimated.
    /// There are at least `min_count` of them, and more in a large sample.
    pub fn choose_coarse_bins(&self, min_count: usize) -> (Bins, Option<f64>) {
        let unique_points = self.count_unique_points();
        let min_bin_count = min_count.max(min_count * self.rows.column_count * unique_points.isqrt() / 100);
        let mut size = 1 << (unique_points / min_bin_count).max(1).ilog2();
        // Labels have no mean.
        if size < 4 || self.rows.kinds.count_categories() > 0 {
            return (self.create_bins(1), None);
        }
        let noise = self.estimate_noise_variance();
        loop {
            let bins = self.create_bins(size);
            // What a bin hides falls at least in proportion to its size.
            let excess = (bins.compute_pooled_variance() / noise - 1.0) / MAX_EXCESS_VARIANCE;
            if size == 1 || excess <= 1.0 || excess.is_nan() {
                return (bins, Some(noise));
            }
            size >>= (0.5 * excess.log2()).ceil().min(20.0) as u32;
            size = if size < 4 { 1 } else { size };
        }
    }

    /// The variance within pairs of neighbouring unique points.
    fn estimate_noise_variance(&self) -> f64 {
        if self.unique_points.is_some() {
            return self.create_bins(2).compute_pooled_variance();
        }
        let rows = &self.rows;
        let scatter = |pair: usize| {
            let (v, w) = (rows.get_weight(2 * pair), rows.get_weight(2 * pair + 1));
            v * w / (v + w) * (rows.y[2 * pair] - rows.y[2 * pair + 1]).powi(2)
        };
        let (pairs, chunk) = (rows.len() / 2, parallel::GRAIN_SIZE / 2);
        let totals = parallel::map_jobs(rows.len(), (0..pairs).step_by(chunk), |first| {
            (first..pairs.min(first + chunk)).map(scatter).sum::<f64>()
        });
        totals.iter().sum::<f64>() / pairs as f64
    }

    pub fn create_bins(&self, size: usize) -> Bins {
        let (count, column_count) = (self.count_unique_points().div_ceil(size), self.rows.column_count);
        if count == self.rows.len() {
            return Bins {
                size,
                means: self.rows.clone(),
                unit: Vec::new(),
                scatter: Vec::new(),
                degrees_of_freedom: 0.0,
            };
        }
        let mut totals = vec![0.0; count * (column_count + 4)];
        parallel::for_each_record(
            &mut totals,
            column_count + 4,
            self.rows.len() / count,
            #[inline(always)]
            |bin, totals| self.merge_bin(bin, size, totals),
        );
        let part = |part: usize| totals.iter().skip(part).step_by(column_count + 4).copied();
        let x = (4..column_count + 4).flat_map(part).collect();
        Bins {
            size,
            means: self.rows.with_values(x, part(0).collect(), Some(part(1).collect())),
            unit: part(1).zip(part(2)).map(|(weight, count)| weight / count).collect(),
            scatter: part(3).collect(),
            degrees_of_freedom: part(2).map(|count| count - 1.0).sum(),
        }
    }

    /// Writes one bin's mean y, weight, observations, scatter and mean point.
    #[inline(always)]
    fn merge_bin(&self, bin: usize, size: usize, totals: &mut [f64]) {
        let span = self.get_span(bin, size);
        let (weights, y) =
            (self.rows.weights.as_ref().map(|weights| &weights[span.clone()]), &self.rows.y[span.clone()]);
        let weight = sum_weighted(weights, y, |_| 1.0);
        let observations = if self.unique_points.is_some() {
            let unique_points = bin * size..self.count_unique_points().min((bin + 1) * size);
            unique_points
                .map(|unique_point| {
                    self.get_span(unique_point, 1).len() as f64 / f64::from(self.copies[unique_point])
                })
                .sum()
        } else {
            span.len() as f64
        };
        let mean_y = sum_weighted(weights, y, |y| y) / weight;
        totals[..4].copy_from_slice(&[
            mean_y,
            weight,
            observations,
            sum_weighted(weights, y, |y| (y - mean_y).powi(2)),
        ]);
        for (total, column) in totals[4..].iter_mut().zip(self.rows.get_coords().iter_columns()) {
            let first = column[span.start];
            let mean = first + sum_weighted(weights, &column[span.clone()], |x| x - first) / weight;
            *total = if mean.is_finite() { mean } else { first };
        }
    }
}

#[inline(always)]
fn sum_weighted(weights: Option<&[f64]>, values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    match weights {
        Some(weights) => stats::sum_pairs(weights, values, |weight, value| weight * term(value)),
        None => stats::sum_pairs(values, values, |_, value| term(value)),
    }
}

impl Bins {
    /// The weight of one observation in a bin: what leave-one-out leaves out.
    pub fn get_unit_weight(&self, bin: usize) -> f64 {
        self.unit.get(bin).copied().unwrap_or_else(|| self.means.get_weight(bin))
    }

    /// The pooled variance within the bins.
    pub fn compute_pooled_variance(&self) -> f64 {
        self.scatter.iter().sum::<f64>() / self.degrees_of_freedom
    }
}
