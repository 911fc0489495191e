//! Standard errors and bands.

use std::collections::BTreeMap;

use ndarray::Array1;

use super::NadarayaWatson;
use super::gap_variance;
use super::variance::{self, LocalNoise, VarianceFunction};
use crate::data::input::Points;
use crate::data::rows::Coords;
use crate::error::{Result, require_setting};
use crate::local::{self, Output, Smoother};
use crate::parallel::try_get_or_compute;
use crate::progress::Monitor;
use crate::settings::Degree;
use crate::stats::{self, distributions};

/// Fewer readings than this on one side of 0 do not show that it is a bound.
const MIN_BOUND_ROW_COUNT: usize = 12;
/// A quadratic has no higher degree to take its bias out, so its band comes from a window this much
/// narrower. The bias falls with the fourth power of the blur.
const UNDERSMOOTHING: f64 = 0.7;

/// Pointwise lower and upper limits, one of each for every query.
#[derive(Clone, Debug, PartialEq)]
pub struct Band {
    /// The lower limits.
    pub lower: Array1<f64>,
    /// The upper limits.
    pub upper: Array1<f64>,
}

/// The inputs of the bands apart from the fit, computed on first use.
#[derive(Clone)]
pub(super) struct Uncertainty {
    /// A fit with far less bias than the model's.
    unbiased: Smoother,
    /// About that fit. `None` if no row has a residual to show.
    variance_function: Option<VarianceFunction>,
    /// The bounds of y that the readings imply.
    value_bounds: [f64; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum BandTarget {
    Curve,
    Reading,
}

impl Uncertainty {
    fn new(model: &NadarayaWatson, monitor: &Monitor) -> Result<Self> {
        let (rows, smoother) = (&model.in_use, &model.smoother);
        let degree = *Degree::Auto.get_powers(rows.count_numeric_columns()).end();
        let narrowing = if smoother.degree == degree { UNDERSMOOTHING } else { 1.0 };
        let unbiased = Smoother {
            degree,
            floor: smoother.floor.max(3),
            fill_empty: true,
            ..smoother.scale_windows(narrowing)
        };
        let variance_function = VarianceFunction::new(rows, &unbiased, model.get_correlation(), monitor)?;
        Ok(Self { variance_function, value_bounds: find_value_bounds(&rows.y), unbiased })
    }

    fn estimate_noise(&self, points: Coords<'_>, monitor: &Monitor) -> Result<Vec<LocalNoise>> {
        let unknown = || {
            Ok((0..points.len)
                .map(|_| LocalNoise { deviation: f64::INFINITY, degrees_of_freedom: 1.0 })
                .collect())
        };
        self.variance_function
            .as_ref()
            .map_or_else(unknown, |variance_function| variance_function.estimate_at(points, monitor))
    }
}

/// y keeps its sign if every reading has it, and stays under 1 if the readings span 0 to 1.
fn find_value_bounds(y: &[f64]) -> [f64; 2] {
    match stats::find_min_max(y) {
        _ if y.len() < MIN_BOUND_ROW_COUNT => [f64::NEG_INFINITY, f64::INFINITY],
        (0.0, 1.0) => [0.0, 1.0],
        (0.0.., _) => [0.0, f64::INFINITY],
        (_, ..=0.0) => [f64::NEG_INFINITY, 0.0],
        _ => [f64::NEG_INFINITY, f64::INFINITY],
    }
}

impl NadarayaWatson {
    /// The standard error of the curve at each query, from the noise level near it. It does not
    /// include the smoothing bias; the bands do. Errors are as for [`predict`](Self::predict).
    pub fn standard_errors(&self, queries: &(impl Points + ?Sized)) -> Result<Array1<f64>> {
        let errors = |points: Coords<'_>, monitor: &Monitor| {
            let fits = self.smoother.try_fit(points, Output::Variance, None, monitor)?;
            let noise = self.get_uncertainty(monitor)?.estimate_noise(points, monitor)?;
            let error = |(&variance, noise): (&f64, LocalNoise)| {
                noise.deviation * self.inflate_variance(variance).sqrt()
            };
            Ok(fits.variance.iter().zip(noise).map(error).collect())
        };
        Ok(self.evaluate_queries(queries, 1, errors)?.into())
    }

    /// A pointwise interval for the true curve, at a `level` such as 0.95.
    ///
    /// It is a t interval about a local quadratic with the model's blur, which takes out most of the
    /// smoothing bias, widened if necessary to contain the model's curve. So it is asymmetric where
    /// that curve is biased. Its width follows the size and the correlation of the noise near each query, and is infinite if
    /// the rows are too few to show any. In one column it also widens in gaps and beyond the ends.
    ///
    /// ```
    /// # use robust_nw::*;
    /// let x: Vec<f64> = (0..200).map(|i| f64::from(i) / 50.0).collect();
    /// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (x * 9876.0).cos()).collect();
    /// let band = RobustNw::try_fit(&x, &y)?.confidence_band(&[2.0], 0.95)?;
    /// assert!(band.lower[0] < 2f64.sin() && 2f64.sin() < band.upper[0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`predict`](Self::predict), or if the level is not between 0 and 1.
    pub fn confidence_band(&self, queries: &(impl Points + ?Sized), level: f64) -> Result<Band> {
        self.compute_band(queries, level, BandTarget::Curve)
    }

    /// A pointwise interval for a new good reading of typical weight: the
    /// [`confidence_band`](Self::confidence_band) with the noise added. It follows the skew and the tails
    /// of the residuals. Neither band crosses 0 if no reading has.
    pub fn prediction_band(&self, queries: &(impl Points + ?Sized), level: f64) -> Result<Band> {
        self.compute_band(queries, level, BandTarget::Reading)
    }

    fn compute_band(&self, queries: &(impl Points + ?Sized), level: f64, target: BandTarget) -> Result<Band> {
        require_setting(level > 0.0 && level < 1.0, "level", level, "between 0 and 1")?;
        let limits = self.evaluate_queries(queries, 2, |points, monitor| {
            // Computed here, so that the threads share it.
            self.get_uncertainty(monitor)?;
            local::evaluate_in_batches(points, 2, monitor, |points, monitor| {
                self.compute_limits(points, 0.5 * (1.0 - level), target, monitor)
            })
        })?;
        let side = |side: usize| limits.chunks(2).map(|limits| limits[side]).collect();
        Ok(Band { lower: side(0), upper: side(1) })
    }

    /// The lower and the upper limit at each point, which each leave out `tail`.
    fn compute_limits(
        &self,
        points: Coords<'_>,
        tail: f64,
        target: BandTarget,
        monitor: &Monitor,
    ) -> Result<Vec<f64>> {
        let uncertainty @ Uncertainty { unbiased, variance_function, value_bounds: [min, max] } =
            self.get_uncertainty(monitor)?;
        let (fits, curve) = (
            unbiased.try_fit(points, Output::Variance, None, monitor)?,
            self.evaluate_curve(points, monitor)?,
        );
        let gap_sds = if self.in_use.is_line() {
            gap_variance::compute_gap_sds(
                &Smoother { fill_empty: true, ..self.smoother.clone() },
                points.values,
            )
        } else {
            vec![0.0; points.len]
        };
        let tail_factor = match target {
            BandTarget::Curve => [0.0; 2],
            BandTarget::Reading => variance_function
                .as_ref()
                .map_or([1.0; 2], |variance_function| variance_function.compute_tail_factors(tail)),
        };
        let (z, mut quantiles) = (distributions::compute_normal_quantile(tail), BTreeMap::new());
        let limits = uncertainty.estimate_noise(points, monitor)?.into_iter().enumerate().flat_map(
            |(point, noise)| {
                // The degrees of freedom are approximate, so they are rounded to 7 bits and the quantiles are cached.
                let degrees_of_freedom = (noise.degrees_of_freedom.to_bits() + (1 << 45)) >> 46 << 46;
                let t = *quantiles.entry(degrees_of_freedom).or_insert_with(|| {
                    distributions::compute_t_quantile(tail, f64::from_bits(degrees_of_freedom))
                });
                let variance = self.inflate_variance(fits.variance[point]);
                let [below, above] = tail_factor.map(|tail_factor| {
                    let noise_half_width =
                        t * noise.deviation * (variance + tail_factor * tail_factor).sqrt();
                    if gap_sds[point] > 0.0 {
                        noise_half_width.hypot(z * gap_sds[point])
                    } else {
                        noise_half_width
                    }
                });
                let (centre, estimate) = (fits.value[point], curve[point]);
                if estimate.is_nan() {
                    [estimate; 2]
                } else {
                    let estimate =
                        if target == BandTarget::Reading { estimate.clamp(*min, *max) } else { estimate };
                    [estimate.min((centre - below).max(*min)), estimate.max((centre + above).min(*max))]
                }
            },
        );
        Ok(limits.collect())
    }

    /// A fit's variance over the noise's, from what it would be if the noise were independent.
    fn inflate_variance(&self, variance: f64) -> f64 {
        variance.abs() * variance::compute_inflation(self.get_correlation(), variance.abs())
    }

    fn get_uncertainty(&self, monitor: &Monitor) -> Result<&Uncertainty> {
        try_get_or_compute(&self.uncertainty, || Uncertainty::new(self, monitor))
    }
}
