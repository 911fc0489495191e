//! The Kalman filter of a local linear trend: a level and a slope, both random walks along x.
//!
//! Variances are relative to the local scale of the noise, which cancels out of every gain.

use std::ops::{Add, Mul, Sub};

/// The logarithm of the factor by which a damped slope decays in one step: ln 0.9.
const LOG_DAMPING: f64 = -0.105_360_515_657_826_3;
/// The variance of a level or a slope that nothing is known about. The smoother loses precision with its square.
pub(super) const DIFFUSE_VARIANCE: f64 = 1e5;

/// A number, or a vector with a lane for each of several models.
pub(super) trait Number:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Mul<f64, Output = Self>
{
}

impl<T> Number for T where T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Mul<f64, Output = T>
{}

/// The variances that a unit step adds to the level and to the slope, and that of a reading of weight 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dynamics<T = f64> {
    pub level: T,
    pub slope: T,
    pub observation: T,
    pub is_damped: bool,
}

/// The effect of moving `dx` along x.
#[derive(Clone, Copy)]
pub(super) struct Transition<T = f64> {
    dx: f64,
    /// The level's change for a slope of 1.
    pub rise: f64,
    /// The factor on the slope.
    pub decay: f64,
    /// The covariance that is added: of the level, of both, and of the slope.
    pub noise: [T; 3],
}

impl<T: Number> Transition<T> {
    #[inline(always)]
    pub fn new(dynamics: &Dynamics<T>, dx: f64) -> Self {
        let (rise, decay, integrated_variance) = if dynamics.is_damped {
            let change = (LOG_DAMPING * dx).exp_m1();
            let rise = change / LOG_DAMPING;
            (rise, 1.0 + change, (dx - rise * (1.0 - 0.5 * change)).max(0.0) / (LOG_DAMPING * LOG_DAMPING))
        } else {
            (dx, 1.0, dx * dx * dx * (1.0 / 3.0))
        };
        let noise = [
            dynamics.level * dx + dynamics.slope * integrated_variance,
            dynamics.slope * (0.5 * rise * rise),
            dynamics.slope * (0.5 * rise * (1.0 + decay)),
        ];
        Self { dx, rise, decay, noise }
    }

    /// Evenly spaced rows share one transition, which saves its exponential.
    #[inline(always)]
    pub fn set_step(&mut self, dynamics: &Dynamics<T>, dx: f64) {
        if dx != self.dx {
            *self = Self::new(dynamics, dx);
        }
    }
}

/// The estimated level and slope, with their covariance.
#[derive(Clone, Copy, Debug)]
pub(super) struct State<T = f64> {
    pub level: T,
    pub slope: T,
    pub level_variance: T,
    pub covariance: T,
    pub slope_variance: T,
}

impl<T: Number> State<T> {
    /// The state before any reading. `one` is the number 1.
    #[inline(always)]
    pub fn new_diffuse(one: T, level: f64) -> Self {
        let (zero, diffuse) = (one * 0.0, one * DIFFUSE_VARIANCE);
        Self {
            level: one * level,
            slope: zero,
            level_variance: diffuse,
            covariance: zero,
            slope_variance: diffuse,
        }
    }

    #[inline(always)]
    pub fn predict(self, transition: &Transition<T>) -> Self {
        let &Transition { rise, decay, noise, .. } = transition;
        let covariance = self.covariance + self.slope_variance * rise;
        Self {
            level: self.level + self.slope * rise,
            slope: self.slope * decay,
            level_variance: self.level_variance + noise[0] + (self.covariance + covariance) * rise,
            covariance: covariance * decay + noise[1],
            slope_variance: self.slope_variance * (decay * decay) + noise[2],
        }
    }

    /// Takes in a reading. `precision` is the inverse of `level_variance + reading_variance`.
    #[inline(always)]
    pub fn update(self, innovation: T, reading_variance: T, precision: T) -> Self {
        let (level_gain, slope_gain) = (self.level_variance * precision, self.covariance * precision);
        Self {
            level: self.level + level_gain * innovation,
            slope: self.slope + slope_gain * innovation,
            level_variance: level_gain * reading_variance,
            covariance: slope_gain * reading_variance,
            slope_variance: self.slope_variance - slope_gain * self.covariance,
        }
    }
}

/// What a row is to the filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Inlier,
    /// An inlier at which the level starts afresh.
    Shift,
    /// Skipped.
    Outlier,
}

pub(super) fn reverse<T: Copy>(values: &[T]) -> Vec<T> {
    values.iter().rev().copied().collect()
}

/// Consecutive rows of a series.
#[derive(Clone, Copy)]
pub(super) struct Segment<'a> {
    /// The distance from the row before, in typical spacings.
    pub steps: &'a [f64],
    pub y: &'a [f64],
    /// The inverse of each row's weight.
    pub variances: &'a [f64],
}

impl Segment<'_> {
    pub fn len(&self) -> usize {
        self.y.len()
    }

    /// Runs `work` on the first `len` rows in reverse order.
    pub fn with_reversed_head<R>(&self, len: usize, work: impl FnOnce(Segment<'_>) -> R) -> R {
        let steps = [&[0.0], &reverse(&self.steps[1..len])[..]].concat();
        work(Segment {
            steps: &steps,
            y: &reverse(&self.y[..len]),
            variances: &reverse(&self.variances[..len]),
        })
    }

    /// A level to start from.
    pub fn find_first_inlier(&self, roles: &[Role]) -> f64 {
        self.y[roles.iter().position(|&role| role != Role::Outlier).unwrap_or(0)]
    }
}
