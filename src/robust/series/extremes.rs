//! Rows that are rare and lie far beyond everything else in the record, however many of them follow each other.

use std::ops::Range;

use crate::data::rows::{self, Rows};
use crate::robust::Screening;
use crate::{parallel, stats};

/// A cluster is extreme beyond this many times the range of the other rows.
const MIN_DISTANCE: f64 = 1.5;
/// Far rows belong to one cluster across at most this many other rows.
const MAX_CLUSTER_GAP: u32 = 8;
/// This many clusters at a similar level are a state of the process.
const MIN_RECURRENCE: usize = 4;
/// Similar levels differ in their distance from the bulk by at most this factor.
const MAX_LEVEL_RATIO: f64 = 3.0;
/// A seasonal peak repeats to within this fraction of its distance from the bulk.
const REPEAT_TOLERANCE: f64 = 0.25;

#[derive(Clone, Debug)]
pub(super) struct Extremes {
    /// Ascending.
    pub rows: Vec<u32>,
    /// The range of the other rows.
    min: f64,
    max: f64,
}

/// Nearby rows that are far from the bulk of the readings.
struct Cluster<'a> {
    rows: &'a [u32],
    /// The median of their distances from the bulk's centre.
    distance: f64,
    /// Whether consecutive readings are near each other, compared with that distance.
    is_coherent: bool,
}

impl<'a> Cluster<'a> {
    fn new(rows: &'a [u32], y: &[f64], centre: f64) -> Self {
        let offsets: Vec<f64> = rows.iter().map(|&row| y[row as usize] - centre).collect();
        let distance =
            stats::compute_median(&mut offsets.iter().map(|offset| offset.abs()).collect::<Vec<_>>());
        let mut moves: Vec<f64> = offsets.array_windows().map(|[a, b]| (b - a).abs()).collect();
        Self { rows, distance, is_coherent: stats::compute_median(&mut moves) < 0.5 * distance }
    }

    /// Whether the rows a period or two before and after its middle one have its reading, to a `tolerance` of its offset.
    fn repeats(&self, rows: &Rows, centre: f64, period: f64, tolerance: f64) -> bool {
        let (row, span) = (self.rows[self.rows.len() / 2] as usize, self.get_span());
        let is_similar = |x: f64| {
            let next = rows.x.partition_point(|&other| other < x);
            let mut nearest =
                (next.saturating_sub(1)..rows.len().min(next + 1)).filter(|other| !span.contains(other));
            nearest
                .any(|other| (rows.y[other] - rows.y[row]).abs() < tolerance * (rows.y[row] - centre).abs())
        };
        let extent = rows.x[0]..=rows.x[rows.len() - 1];
        let others = [-2.0, -1.0, 1.0, 2.0]
            .map(|cycles| rows.x[row] + cycles * period)
            .into_iter()
            .filter(|x| extent.contains(x));
        3 * others.clone().filter(|&x| is_similar(x)).count() > 2 * others.count()
    }

    /// Whether it rises or decays through the values between, as a real event does.
    fn is_gradual(&self, y: &[f64], centre: f64) -> bool {
        let get_offset = |row: usize| (y[row] - centre).abs();
        let span = self.get_span();
        let peak =
            span.clone().max_by(|&a, &b| get_offset(a).total_cmp(&get_offset(b))).unwrap_or(span.start);
        let is_smooth = |flank: &[f64]| {
            flank.len() > 2 && flank.array_windows().all(|[a, b]| (b - a).abs() < 0.6 * get_offset(peak))
        };
        let flanks = [span.start.checked_sub(1).map(|before| &y[before..=peak]), y.get(peak..=span.end)];
        self.is_coherent && flanks.into_iter().flatten().any(is_smooth)
    }

    /// Whether it is an unbroken run at one level.
    fn is_level(&self) -> bool {
        self.is_coherent && self.rows.len() > 1 && self.rows.len() == self.get_span().len()
    }

    fn get_span(&self) -> Range<usize> {
        self.rows[0] as usize..self.rows[self.rows.len() - 1] as usize + 1
    }
}

/// The centre of the bulk of the readings, and the distance from it beyond which a reading is far.
fn measure_bulk(y: &[f64]) -> (f64, f64) {
    let sample = stats::sample_sorted(y);
    let (low, high) = (sample[sample.len() / 10], sample[sample.len() - 1 - sample.len() / 10]);
    if low < high {
        return (low.midpoint(high), MIN_DISTANCE * (high - low));
    }
    // In a record that mostly rests, the events show the spread.
    let mut distances: Vec<f64> = y.iter().filter(|&&y| y != low).map(|y| (y - low).abs()).collect();
    (low, 2.0 * MIN_DISTANCE * stats::compute_median(&mut distances))
}

impl Extremes {
    /// Takes the far clusters from the nearest outwards. Each is beyond the range so far, or else extends it.
    pub fn find(rows: &Rows, periods: &[f64], screening: &Screening) -> Self {
        let (y, (centre, max_offset)) = (&rows.y[..], measure_bulk(&rows.y));
        let is_far = |y: f64| (y - centre).abs() > max_offset;
        let (min, max) =
            stats::find_min_max(&parallel::map_values(y, |y| if is_far(y) { centre } else { y }));
        let mut extremes = Self { rows: Vec::new(), min, max };

        let far_rows = rows::select_pairs(y, y, |y, _| is_far(y));
        let clusters = far_rows.chunk_by(|a, b| b - a <= MAX_CLUSTER_GAP + 1);
        let mut clusters: Vec<Cluster<'_>> = clusters.map(|rows| Cluster::new(rows, y, centre)).collect();
        clusters.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        let is_long = |cluster: &Cluster<'_>| cluster.rows.len() > screening.longest_burst;
        let long_levels = clusters.iter().filter(|cluster| is_long(cluster) && cluster.is_level());
        let level_distances: Vec<f64> = long_levels.map(|cluster| cluster.distance).collect();
        let is_recurring_state = |cluster: &Cluster<'_>| {
            let [first, end] = [MAX_LEVEL_RATIO.recip(), MAX_LEVEL_RATIO]
                .map(|factor| level_distances.partition_point(|&other| other < factor * cluster.distance));
            cluster.is_level() && end - first >= MIN_RECURRENCE
        };
        // Garbage at a fixed lag recurs too, but repeats only by chance.
        let has_repeats = |&period: &f64| {
            let count = |tolerance| {
                clusters.iter().filter(|cluster| cluster.repeats(rows, centre, period, tolerance)).count()
            };
            2 * count(REPEAT_TOLERANCE) > count(3.0 * REPEAT_TOLERANCE)
        };
        let periods: Vec<f64> = periods.iter().copied().filter(has_repeats).collect();
        for cluster in &clusters {
            let is_beyond = |row: &&u32| extremes.is_beyond(y[**row as usize], MIN_DISTANCE);
            let (is_gradual, edges) =
                (cluster.is_gradual(y, centre), [cluster.rows.first(), cluster.rows.last()]);
            let passes_through = is_gradual && !edges.iter().flatten().all(is_beyond);
            if passes_through || 2 * cluster.rows.iter().filter(is_beyond).count() <= cluster.rows.len() {
                extremes.extend_range(cluster, y, centre);
                continue;
            }
            let is_declared_valid =
                is_long(cluster) && !screening.is_open(y[cluster.rows[0] as usize] > centre);
            let is_seasonal =
                periods.iter().any(|&period| cluster.repeats(rows, centre, period, REPEAT_TOLERANCE));
            if !(is_gradual || is_declared_valid || is_seasonal || is_recurring_state(cluster)) {
                extremes.rows.extend(cluster.rows);
            }
        }
        extremes.rows.sort_unstable();
        extremes
    }

    /// Whether `y` is further outside the range than `factor` times that range.
    fn is_beyond(&self, y: f64, factor: f64) -> bool {
        self.min < self.max && (self.min - y).max(y - self.max) > factor * (self.max - self.min)
    }

    /// A spike within the cluster counts only up to twice the cluster's distance.
    fn extend_range(&mut self, cluster: &Cluster<'_>, y: &[f64], centre: f64) {
        for &row in cluster.rows {
            let clipped =
                y[row as usize].clamp(centre - 2.0 * cluster.distance, centre + 2.0 * cluster.distance);
            (self.min, self.max) = (self.min.min(clipped), self.max.max(clipped));
        }
    }

    /// The largest standard deviation of a forecast that could excuse the reading. A gap in x makes
    /// a forecast uncertain, but not by more than the spread of the whole record.
    pub fn get_max_forecast_sd(&self, y: f64) -> f64 {
        if self.is_beyond(y, 0.5) { 0.25 * (self.max - self.min) } else { f64::INFINITY }
    }
}
