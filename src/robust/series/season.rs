//! The seasonal part: a robust mean over the same phase of nearby cycles, without a row's own.

use std::ops::Range;

use super::clock::Clock;
use crate::{parallel, stats};

/// The cycles on each side that a seasonal part may average: few if its shape changes, many if it is noisy.
pub(super) const CYCLE_COUNTS: [usize; 2] = [3, 6];
const MAX_CYCLE_COUNT: usize = CYCLE_COUNTS[1];
const LANES: usize = 8;
/// Slots widen if there would be more of them than this for each row.
const MAX_SLOTS_PER_ROW: f64 = 4.0;
/// A score counts as at most this in a phase's noise, since it may be a fault.
const MAX_SCORE: f64 = 8.0;
/// The fraction by which a phase's noise exceeds the mean by chance.
const CHANCE_EXCESS: f64 = 0.3;
/// The factor on the noise in the first and the last cycle.
const END_CYCLE_FACTOR: f64 = 1.2;

/// An even grid along x, on which equal phases are a fixed distance apart.
#[derive(Clone, Debug)]
pub(super) struct Slots {
    /// In the units of x.
    pub period: f64,
    width: f64,
    /// Each row's slot, ascending.
    indices: Vec<u32>,
}

/// One period's contribution to the readings.
#[derive(Clone, Debug)]
pub(super) struct Season {
    pub slots: Slots,
    pub by_slot: Vec<f64>,
}

impl Season {
    /// From each slot's detrended value, of which NaN is none.
    pub fn new(slots: Slots, detrended: &[f64], cycle_count: usize) -> Self {
        Self { by_slot: slots.average_same_phase(detrended, 0..slots.len(), cycle_count, true), slots }
    }

    /// The same seasonal part at some consecutive `rows` alone.
    pub fn evaluate_block(
        slots: &Slots,
        detrended: &[f64],
        cycle_count: usize,
        rows: Range<usize>,
    ) -> Vec<f64> {
        let indices = &slots.indices[rows];
        let span = indices[0] as usize..indices[indices.len() - 1] as usize + 1;
        let by_slot = slots.average_same_phase(detrended, span.clone(), cycle_count, true);
        indices.iter().map(|&slot| by_slot[slot as usize - span.start]).collect()
    }

    /// The factor on the noise's scale at each row: above 1 at the phases where `scores` are usually large, and in
    /// the first and the last cycle, whose seasonal part comes from one side.
    pub fn estimate_phase_factors(&self, scores: &[f64]) -> Vec<f64> {
        let slots = &self.slots;
        let magnitudes = parallel::map_values(scores, |score| score.abs().min(MAX_SCORE));
        let mean = (stats::sum_pairs(&magnitudes, &magnitudes, |magnitude, _| magnitude)
            / scores.len() as f64)
            .max(f64::MIN_POSITIVE);
        let means = slots.average_same_phase(
            &slots.scatter_values(&magnitudes),
            0..slots.len(),
            MAX_CYCLE_COUNT,
            false,
        );
        let (last, cycle_length) = (means.len() - 1, slots.get_cycle_length().round() as usize);
        let compute_factor = |&slot: &u32| {
            let slot = slot as usize;
            let smoothed =
                0.5 * means[slot] + 0.25 * (means[slot.saturating_sub(1)] + means[last.min(slot + 1)]);
            let is_inner = slot.min(last - slot) >= cycle_length;
            (smoothed / mean - CHANCE_EXCESS).max(1.0) * if is_inner { 1.0 } else { END_CYCLE_FACTOR }
        };
        slots.indices.iter().map(compute_factor).collect()
    }

    pub fn subtract_from(&self, y: &[f64]) -> Vec<f64> {
        y.iter().zip(&self.slots.indices).map(|(y, &slot)| y - self.by_slot[slot as usize]).collect()
    }
}

impl Slots {
    /// `None` if a cycle has under two slots, or the record under two cycles.
    pub fn new(x: &[f64], clock: Clock, period: f64) -> Option<Self> {
        let distances = parallel::map_pairs(x, &x[1..], |before, after| after - before);
        let length: f64 = distances.iter().map(|&distance| shorten_gap(distance, period)).sum();
        let min_width = length / (MAX_SLOTS_PER_ROW * x.len() as f64);
        // A whole number of slots for each cycle absorbs the uneven lengths of months.
        let slot_count = period / clock.spacing.max(min_width);
        let is_calendar = slot_count < 13.0 && (slot_count / slot_count.round() - 1.0).abs() < 0.03;
        let width = if is_calendar { period / slot_count.round() } else { period / slot_count };
        if !(2.0 * width <= period && 2.0 * period <= length + width) {
            return None;
        }
        // Regular steps are rounded one by one, so that a slightly wrong spacing does not add up.
        let is_rounded = clock.is_regular && clock.spacing >= min_width;
        let (mut indices, mut position) = (Vec::with_capacity(x.len()), 0.5);
        indices.push(0);
        indices.extend(distances.iter().map(|&distance| {
            let step = shorten_gap(distance, period) / width;
            position += if is_rounded { f64::from((step + 0.5) as u32) } else { step };
            position as u32
        }));
        Some(Self { period, width, indices })
    }

    fn len(&self) -> usize {
        self.indices[self.indices.len() - 1] as usize + 1
    }

    fn get_cycle_length(&self) -> f64 {
        self.period / self.width
    }

    /// The slot at `distance` after a row, or failing that the nearest one of its phase.
    pub fn locate(&self, row: usize, distance: f64) -> usize {
        let cycle_length = self.get_cycle_length();
        let position = f64::from(self.indices[row])
            + shorten_gap(distance.abs(), self.period).copysign(distance) / self.width;
        let excess = position - position.clamp(-0.49, self.len() as f64 - 0.51);
        let position = position - ((excess.abs() / cycle_length).ceil() * cycle_length).copysign(excess);
        (position.round() as usize).min(self.len() - 1)
    }

    /// The mean value in each slot, or NaN if it has none. Values that are NaN are skipped.
    fn scatter_values(&self, values: &[f64]) -> Vec<f64> {
        if self.len() == values.len() && self.indices.is_sorted_by(|a, b| a < b) {
            return values.to_vec();
        }
        let (mut means, mut last, mut count) = (vec![f64::NAN; self.len()], u32::MAX, 0.0);
        for (&slot, &value) in self.indices.iter().zip(values).filter(|(_, value)| !value.is_nan()) {
            let mean = &mut means[slot as usize];
            count = if slot == last { count + 1.0 } else { 1.0 };
            (*mean, last) = (if slot == last { *mean + (value - *mean) / count } else { value }, slot);
        }
        means
    }

    /// Each slot's value minus the trend of `inliers`, which are the same values with NaN for outliers.
    pub fn detrend_values(&self, values: &[f64], inliers: &[f64]) -> Vec<f64> {
        let trend = self.compute_trend(self.scatter_values(inliers));
        parallel::map_pairs(&self.scatter_values(values), &trend, |value, trend| value - trend)
    }

    /// The mean over one cycle around each slot, after linear interpolation of the slots that are NaN.
    fn compute_trend(&self, mut by_slot: Vec<f64>) -> Vec<f64> {
        interpolate_gaps(&mut by_slot);
        let (len, window) =
            (by_slot.len(), (self.get_cycle_length().round() as usize).min(by_slot.len() - 1));
        // An even window takes half of the slot at each end, to stay centred.
        let (half, end_weight) = (window / 2, if window.is_multiple_of(2) { 0.5 } else { 0.0 });
        let (mut trend, mut sum) = (vec![0.0; len], by_slot[..2 * half].iter().sum::<f64>());
        for slot in half..len - half {
            let (first, last) = (by_slot[slot - half], by_slot[slot + half]);
            trend[slot] = (sum + last - end_weight * (first + last)) / window as f64;
            sum += last - first;
        }
        // The ends continue the slope of the nearest cycle.
        let (first, last) = (half, len - 1 - half);
        let reach = window.min(last - first).max(1);
        let slopes = [
            trend[(first + reach).min(last)] - trend[first],
            trend[last] - trend[last.saturating_sub(reach).max(first)],
        ];
        for distance in 1..=half {
            let fraction = distance as f64 / reach as f64;
            trend[first - distance] = trend[first] - slopes[0] * fraction;
            trend[last + distance] = trend[last] + slopes[1] * fraction;
        }
        trend
    }

    /// For each slot of a `span`, the mean of the same phase in `cycle_count` cycles on each side. With `is_trimmed`, it is that
    /// of their middle half. NaN counts as no value, and a slot without any gets 0.
    fn average_same_phase(
        &self,
        by_slot: &[f64],
        span: Range<usize>,
        cycle_count: usize,
        is_trimmed: bool,
    ) -> Vec<f64> {
        let cycle_length = self.get_cycle_length();
        let lags: Vec<isize> = (1..=cycle_count)
            .map(|cycle| (cycle as f64 * cycle_length).round() as isize)
            .flat_map(|lag| [-lag, lag])
            .collect();
        let mut means = vec![0.0; span.len().next_multiple_of(LANES)];
        parallel::for_each_record(
            &mut means,
            LANES,
            2 * LANES * cycle_count,
            #[inline(always)]
            |packet, means| {
                let mut values = [[f64::NAN; LANES]; 2 * MAX_CYCLE_COUNT];
                for (values, lag) in values.iter_mut().zip(&lags) {
                    let start = (span.start + packet * LANES).wrapping_add_signed(*lag);
                    *values = match by_slot.get(start..).and_then(<[f64]>::first_chunk) {
                        Some(chunk) => *chunk,
                        None => std::array::from_fn(|lane| {
                            by_slot.get(start.wrapping_add(lane)).copied().unwrap_or(f64::NAN)
                        }),
                    };
                }
                means.copy_from_slice(&average_lanes(&mut values[..lags.len()], is_trimmed));
            },
        );
        means.truncate(span.len());
        means
    }
}

/// Removes whole cycles from a long gap, which keeps every phase.
fn shorten_gap(distance: f64, period: f64) -> f64 {
    if distance > 2.0 * period { period + distance % period } else { distance }
}

/// The mean of each lane's values other than NaN, or of their middle half.
#[inline(always)]
fn average_lanes(values: &mut [[f64; LANES]], is_trimmed: bool) -> [f64; LANES] {
    let mut counts = [0.0f64; LANES];
    for packet in values.iter_mut() {
        for lane in 0..LANES {
            counts[lane] += f64::from(!packet[lane].is_nan());
            packet[lane] = if packet[lane].is_nan() { f64::INFINITY } else { packet[lane] };
        }
    }
    let mut skipped = [0.0; LANES];
    if is_trimmed {
        for end in 1..values.len() {
            let mut carried = values[end];
            for packet in &mut values[..end] {
                for lane in 0..LANES {
                    let (a, b) = (packet[lane], carried[lane]);
                    (packet[lane], carried[lane]) = (if a < b { a } else { b }, if a < b { b } else { a });
                }
            }
            values[end] = carried;
        }
        skipped = counts.map(|count| (0.25 * (count + 1.0)).floor());
    }
    let mut sums = [0.0; LANES];
    for (rank, packet) in values.iter().enumerate() {
        for lane in 0..LANES {
            let rank = rank as f64;
            let is_inner = !is_trimmed | (rank >= skipped[lane]) & (rank < counts[lane] - skipped[lane]);
            sums[lane] += if is_inner & (packet[lane] < f64::INFINITY) { packet[lane] } else { 0.0 };
        }
    }
    std::array::from_fn(|lane| {
        if counts[lane] > 0.0 { sums[lane] / (counts[lane] - 2.0 * skipped[lane]) } else { 0.0 }
    })
}

/// Replaces each NaN by linear interpolation, or at an end by the nearest value.
fn interpolate_gaps(values: &mut [f64]) {
    let mut start = 0;
    while let Some(offset) = values[start..].iter().position(|value| value.is_nan()) {
        start += offset;
        let end = (start..values.len()).find(|&index| !values[index].is_nan()).unwrap_or(values.len());
        let (before, after) = (start.checked_sub(1).map(|index| values[index]), values.get(end).copied());
        let (before, after) = (before.or(after).unwrap_or(0.0), after.or(before).unwrap_or(0.0));
        let slope = (after - before) / (end + 1 - start) as f64;
        for (count, value) in (1..).zip(&mut values[start..end]) {
            *value = before + slope * f64::from(count);
        }
        start = end;
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use rand::prelude::*;

    use super::*;

    #[test]
    fn seasonal_part_matches_sorted_same_phase_values() {
        let rng = &mut StdRng::seed_from_u64(0);
        let x = Vec::from_fn(203, |row| row as f64);
        let values = Vec::from_fn(203, |_| if rng.random_bool(0.3) { f64::NAN } else { rng.random() });
        for (period, cycle_count) in [(7.0, 3), (24.0, 6), (30.4, 6)] {
            let slots = Slots::new(&x, Clock::new(&x), period).unwrap();
            let block = Season::evaluate_block(&slots, &values, cycle_count, 50..77);
            let season = Season::new(slots, &values, cycle_count);
            assert_eq!(block, season.by_slot[50..77]);
            for (slot, &actual) in season.by_slot.iter().enumerate() {
                let lags = (1..=cycle_count).map(|cycle| (cycle as f64 * period).round() as usize);
                let others = lags
                    .flat_map(|lag| [slot.wrapping_sub(lag), slot + lag])
                    .filter_map(|other| values.get(other));
                let sorted = stats::sort_values(others.copied().filter(|value| !value.is_nan()));
                let inner = &sorted[(sorted.len() + 1) / 4..sorted.len() - (sorted.len() + 1) / 4];
                assert_relative_eq!(
                    actual,
                    inner.iter().sum::<f64>() / inner.len().max(1) as f64,
                    epsilon = 1e-12
                );
            }
        }
    }

    #[test]
    fn trend_of_line_with_cycle_is_that_line() {
        let x = Vec::from_fn(100, |row| row as f64);
        for period in [7.0, 12.0] {
            let y: Vec<f64> =
                x.iter().map(|x| 0.3 * x + (x * std::f64::consts::TAU / period).sin()).collect();
            let trend = Slots::new(&x, Clock::new(&x), period).unwrap().compute_trend(y);
            x.iter().zip(trend).for_each(|(x, actual)| assert_relative_eq!(actual, 0.3 * x, epsilon = 1e-9));
        }
    }
}
