//! Forecasts in several columns: a local plane or mean with a cross-validated blur.

use std::sync::Arc;

use crate::blur::bins::{Bins, PilotBandwidth, StandardizedSample, Standardizer};
use crate::blur::{BandwidthSelector, MANY_COLUMNS};
use crate::data::rows::{Coords, Rows};
use crate::error::Result;
use crate::local::{LeftOut, Output, Smoother};
use crate::progress::Monitor;
use crate::sums::Tree;
use crate::{parallel, stats};

/// An entry for each point.
#[derive(Clone, Debug, Default)]
pub(super) struct Forecasts {
    pub values: Vec<f64>,
    /// Each value's variance, over that of a row of weight 1.
    variances: Vec<f64>,
}

impl Forecasts {
    fn zeros(len: usize) -> Self {
        Self { values: vec![0.0; len], variances: vec![0.0; len] }
    }

    /// The variance of each row's residual, over that of a row of weight 1.
    pub fn add_reading_variances(&self, rows: &Rows) -> Vec<f64> {
        parallel::map_pairs(&self.variances, &rows.collect_weights(), |variance, weight| {
            variance + weight.recip()
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Plane {
    pub bandwidth: PilotBandwidth,
    smoother: Smoother,
    standardizer: Standardizer,
    /// A forecast's typical variance, over its leverage.
    variance_ratio: f64,
    /// Of each row that it was fitted to, from the others.
    pub leave_one_out: Arc<Forecasts>,
}

impl Plane {
    /// A window reaches at least this many rows, so that a few bad ones cannot fill it.
    const FLOOR: usize = 4;

    /// Chooses the bandwidth too. One that is `near` the best saves most of the search.
    pub fn select(good: &Rows, near: Option<&PilotBandwidth>, monitor: &Monitor) -> Result<Self> {
        monitor.report_trial()?;
        let standardized = near
            .filter(|_| good.column_count >= MANY_COLUMNS)
            .map_or_else(|| StandardizedSample::new(good), |near| near.standardize_rows(good));
        let selector = BandwidthSelector::new_triangular(&standardized, Self::FLOOR, monitor);
        Self::new(&standardized, selector.select_for_screening(near)?, monitor)
    }

    fn new(good: &StandardizedSample, bandwidth: PilotBandwidth, monitor: &Monitor) -> Result<Self> {
        let bins = good.create_bins(bandwidth.bin_size);
        let tree = Tree::new(&bins.means, &bandwidth.blur).into();
        let smoother = Smoother::new_triangular(tree, bandwidth.degree, bandwidth.blur.clone(), Self::FLOOR);
        let variance_ratio = estimate_variance_ratio(&smoother, &bins) * good.row_weight;
        let plane = Self {
            bandwidth,
            smoother,
            standardizer: good.standardizer,
            variance_ratio,
            leave_one_out: Arc::default(),
        };
        Ok(Self { leave_one_out: plane.forecast_left_out_rows(good, &bins, monitor)?.into(), ..plane })
    }

    /// The same windows on other rows of the layout.
    pub fn refit(&self, good: &Rows, monitor: &Monitor) -> Result<Self> {
        Self::new(&self.bandwidth.standardize_rows(good), self.bandwidth.clone(), monitor)
    }

    /// One plane serves all the rows of a bin.
    fn forecast_left_out_rows(
        &self,
        good: &StandardizedSample,
        bins: &Bins,
        monitor: &Monitor,
    ) -> Result<Forecasts> {
        let rows = &good.rows;
        let output =
            if bins.size > 1 && self.smoother.degree > 0 { Output::Slopes } else { Output::Leverage };
        let units: Vec<f64> = (0..bins.means.len()).map(|bin| bins.get_unit_weight(bin)).collect();
        let left_out = Some(LeftOut { weight: &units, y: &bins.means.y });
        let fits = self.smoother.try_fit(bins.means.get_coords(), output, left_out, monitor)?;
        let mut forecasts = Forecasts::zeros(rows.len());
        for (bin, unit) in units.iter().enumerate() {
            let slopes = fits.slopes.get(bin * rows.column_count..).unwrap_or_default();
            // The fit left out an average row of the bin; its pull makes that the row in question.
            let influence = unit * fits.leverage[bin];
            for row in good.get_span(bin, bins.size) {
                let offsets = rows.get_coords().iter_point(row).zip(bins.means.get_coords().iter_point(bin));
                let rise: f64 = offsets.zip(slopes).map(|((x, centre), slope)| slope * (x - centre)).sum();
                let value = fits.value[bin] + rise - influence * (rows.y[row] - rise - bins.means.y[bin]);
                self.store_forecast(
                    &mut forecasts,
                    good.get_source_index(row) as usize,
                    value,
                    fits.leverage[bin],
                );
            }
        }
        Ok(forecasts)
    }

    pub fn forecast_points(&self, points: Coords<'_>) -> Forecasts {
        let fits = self.smoother.fit(points, Output::Leverage, None);
        let mut forecasts = Forecasts::zeros(points.len);
        for point in 0..points.len {
            self.store_forecast(&mut forecasts, point, fits.value[point], fits.leverage[point]);
        }
        forecasts
    }

    /// A row with no others to be compared with gets a forecast that says nothing.
    fn store_forecast(&self, forecasts: &mut Forecasts, index: usize, value: f64, leverage: f64) {
        let Self { standardizer, variance_ratio, .. } = *self;
        (forecasts.values[index], forecasts.variances[index]) = if (value * leverage).is_finite() {
            (standardizer.centre + standardizer.scale * value, variance_ratio * leverage)
        } else {
            (standardizer.centre, f64::INFINITY)
        };
    }
}

/// A forecast's variance over its leverage. It falls by up to a third with each column. Finding every variance would double the work, so it is
/// measured on a few rows.
fn estimate_variance_ratio(smoother: &Smoother, bins: &Bins) -> f64 {
    let sampled: Vec<u32> = stats::sample_indices(bins.means.len(), 32).map(|bin| bin as u32).collect();
    let (rows, units): (_, Vec<f64>) = (
        bins.means.gather(&sampled),
        sampled.iter().map(|&bin| bins.get_unit_weight(bin as usize)).collect(),
    );
    let fits =
        smoother.fit(rows.get_coords(), Output::Variance, Some(LeftOut { weight: &units, y: &rows.y }));
    let fractions =
        fits.variance.iter().zip(fits.leverage).map(|(variance, leverage)| (variance / leverage).min(1.0));
    stats::compute_median(&mut fractions.collect::<Vec<_>>()).max(f64::EPSILON)
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use rand::prelude::*;

    use super::*;

    #[test]
    fn leave_one_out_matches_refit_without_row() {
        let rng = &mut StdRng::seed_from_u64(0);
        let x: Vec<f64> = (0..400).map(|_| rng.random()).collect();
        let y = (0..200).map(|row| (3.0 * x[row]).sin() + x[200 + row] + 0.1 * rng.random::<f64>()).collect();
        let rows = Rows::new(2, x, y, None);
        let (bandwidth, monitor) = (
            PilotBandwidth { degree: 1, blur: vec![0.4, 0.5], bin_size: 1, score: 0.0 },
            &Monitor::new(None),
        );
        let plane = Plane::new(&StandardizedSample::new(&rows), bandwidth, monitor).unwrap();
        let own = &plane.leave_one_out;
        for row in 0..200 {
            let others = plane.refit(&rows.exclude_rows(&[row]), monitor).unwrap();
            let new = others.forecast_points(rows.gather(&[row]).get_coords());
            assert_relative_eq!(own.values[row as usize], new.values[0], epsilon = 1e-9);
            let leverages = [
                own.variances[row as usize] / plane.variance_ratio,
                new.variances[0] / others.variance_ratio,
            ];
            assert_relative_eq!(leverages[0], leverages[1], max_relative = 1e-9);
        }
    }
}
