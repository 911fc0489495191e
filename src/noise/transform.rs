//! The Box–Cox transform of readings that are bounded on one side, and skewed away from that bound.

use super::resolution::MIN_REPEAT_COUNT;
use super::tail;
use crate::data::rows;
use crate::error::Result;
use crate::{parallel, stats};

/// A value that holds this fraction of the rows is a resting state, such as no sale or a machine that is off.
pub(crate) const MIN_RESTING_FRACTION: f64 = 0.2;
/// A bound may have this fraction of the rows on its wrong side, as some bad ones may still be there.
const MAX_STRAY_FRACTION: f64 = 0.02;
/// What the logarithm must gain in log-likelihood for each row, so that a few bad rows do not pass for skew.
const MIN_LOG_GAIN: f64 = 0.05;
/// The candidate exponents. The last is for tails that follow a power law, such as the sizes of cities.
const EXPONENTS: [f64; 5] = [1.0, 0.5, 0.25, 0.0, -0.25];

/// A power of each reading's distance from a bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Transform {
    bound: f64,
    /// 1 if the readings lie above the bound, and −1 if below.
    side: f64,
    /// The readings' resolution, which is added so that no power stretches the gaps between the smallest ones.
    step: f64,
    /// No power excuses a reading beyond this distance.
    max_distance: f64,
    /// One of [`EXPONENTS`].
    exponent: f64,
}

impl Transform {
    /// Takes a resting value, or else 0, as the bound, if the good rows keep to one side of it.
    fn find_bound(y: &[f64], good: &[u32], step: f64) -> Option<Self> {
        let values =
            stats::sort_values(stats::sample_indices(good.len(), 64).map(|index| y[good[index] as usize]));
        let mode = values.chunk_by(|a, b| a == b).max_by_key(|run| run.len())?;
        let resting = (mode.len() as f64 >= MIN_RESTING_FRACTION * values.len() as f64).then_some(mode[0]);
        resting.into_iter().chain([0.0]).find_map(|bound| {
            let (above, below) = good.iter().map(|&row| y[row as usize]).fold((0, 0), |(above, below), y| {
                (above + usize::from(y > bound), below + usize::from(y < bound))
            });
            let is_bound = above.min(below) as f64 <= MAX_STRAY_FRACTION * good.len() as f64;
            let side = if above >= below { 1.0 } else { -1.0 };
            is_bound.then_some(Self { bound, side, step, max_distance: f64::INFINITY, exponent: 1.0 })
        })
    }

    fn has_value(self, y: f64) -> bool {
        let distance = self.side * (y - self.bound);
        (distance > 0.0) & (distance <= self.max_distance)
    }

    /// Those of the listed rows that have a transformed value.
    fn select_members(self, y: &[f64], listed: &[u32]) -> Vec<u32> {
        let mut members =
            rows::select_indices(listed.len(), |index| self.has_value(y[listed[index] as usize]));
        members.iter_mut().for_each(|index| *index = listed[*index as usize]);
        members
    }

    /// The power p of each distance, divided by p so that its slope is distanceᵖ⁻¹. NaN for a reading without one.
    pub fn apply(self, y: &[f64]) -> Vec<f64> {
        let distances = parallel::map_values(y, |y| {
            if self.has_value(y) { self.side * (y - self.bound) + self.step } else { f64::NAN }
        });
        match self.exponent {
            1.0 => distances,
            0.5 => parallel::map_values(&distances, |distance| 2.0 * distance.sqrt()),
            0.25 => parallel::map_values(&distances, |distance| 4.0 * distance.sqrt().sqrt()),
            0.0 => distances.into_iter().map(f64::ln).collect(),
            _ => parallel::map_values(&distances, |distance| -4.0 / distance.sqrt().sqrt()),
        }
    }

    /// The minimum and the maximum of the readings whose transformed value is in `interval`, if there are any.
    pub fn invert_interval(self, interval: [f64; 2]) -> Option<[f64; 2]> {
        let [near, far] = interval.map(|value| {
            let power = self.exponent * value;
            let distance =
                if self.exponent == 0.0 { value.exp() } else { power.max(0.0).powf(self.exponent.recip()) };
            distance - self.step
        });
        (!interval[0].is_nan() && far > 0.0 && near <= self.max_distance).then(|| {
            // The bound itself has no transformed value.
            let (near, far) = (near.max(0.0), far.min(self.max_distance));
            let [near, far] = [near, far].map(|distance| self.bound + self.side * distance);
            if self.side > 0.0 {
                [near.max(self.bound.next_up()), far]
            } else {
                [far, near.min(self.bound.next_down())]
            }
        })
    }
}

/// The search for the likeliest exponent.
pub(crate) struct TransformSearch {
    identity: Transform,
    /// The good rows that have a transformed value, ascending.
    pub members: Vec<u32>,
    /// Whether many rows lie at the bound, so that even the identity describes the others better.
    pub rests_at_bound: bool,
    floor: f64,
}

impl TransformSearch {
    /// `None` if the `good` rows have no bound, or need no transform. `floor` is their minimum standard deviation.
    pub fn new(y: &[f64], good: &[u32], floor: f64, is_symmetric: impl FnOnce() -> bool) -> Option<Self> {
        let mut identity = Transform::find_bound(y, good, 2.0 * floor)?;
        let mut members = identity.select_members(y, good);
        let rests_at_bound =
            (good.len() - members.len()) as f64 > 2.0 * MAX_STRAY_FRACTION * good.len() as f64;
        if !rests_at_bound && is_symmetric() {
            return None;
        }
        // A logarithm would hide errors of almost any size in a wide spread, so the scale ends at any gap in the tail.
        let distances = parallel::map_values(y, |y| identity.side * (y - identity.bound));
        if let Some(max_distance) = tail::find_limit(distances, identity.step) {
            identity.max_distance = max_distance;
            members = identity.select_members(y, &members);
        }
        (members.len() >= MIN_REPEAT_COUNT).then_some(Self { identity, members, rests_at_bound, floor })
    }

    /// The likeliest transform, the floor on its scale and its fit. `None` if the untransformed scale is as good.
    ///
    /// `y` has some members' readings. `fit` takes a transform and a floor, and gives the mean negative
    /// log-likelihood of the members' transformed values.
    pub fn select_transform<Fit>(
        &self,
        y: &[f64],
        mut fit: impl FnMut(Transform, f64) -> Result<(f64, Fit)>,
    ) -> Result<Option<(Transform, f64, Fit)>> {
        let logs = Transform { exponent: 0.0, ..self.identity }.apply(y);
        let (mean_log, (min, max)) =
            (logs.iter().sum::<f64>() / logs.len() as f64, stats::find_min_max(&logs));
        // Over less than a factor of 2, every power is nearly a straight line.
        let is_narrow = max - min < std::f64::consts::LN_2;
        if is_narrow && !self.rests_at_bound {
            return Ok(None);
        }
        let mut best = None;
        for &exponent in &EXPONENTS[..if is_narrow { 1 } else { EXPONENTS.len() }] {
            let (transform, log_slope) =
                (Transform { exponent, ..self.identity }, (exponent - 1.0) * mean_log);
            let floor = self.floor * log_slope.exp();
            let (cost, fit) = fit(transform, floor)?;
            let cost = cost - log_slope + MIN_LOG_GAIN * (1.0 - exponent);
            // The cost has one minimum along the exponents, so the search ends when it rises.
            if best.as_ref().is_some_and(|(min_cost, _)| cost >= *min_cost) {
                break;
            }
            best = Some((cost, (transform, floor, fit)));
        }
        Ok(best.map(|(_, best)| best).filter(|best| best.0.exponent != 1.0 || self.rests_at_bound))
    }
}
