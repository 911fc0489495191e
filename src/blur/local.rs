//! A blur that varies with x, by Lepski's method.
//!
//! At each of many knots the window widens for as long as its estimate agrees, to within the
//! noise, with those of all narrower windows. The bandwidths at which they stop are then smoothed.

use std::ops::RangeInclusive;

use super::BandwidthSelector;
use super::score::Scorer;
use super::search::SearchEffort;
use crate::data::rows::Rows;
use crate::error::Result;
use crate::local::{BandwidthFactor, BlurField, Output, Smoother, compute_residual_sd};
use crate::stats;

/// The candidate windows, in half doublings of the best fixed blur.
const BANDWIDTH_GRID: RangeInclusive<i32> = -4..=10;
/// The window stops widening once two estimates differ by this many standard errors.
const LEPSKI_THRESHOLD: f64 = 3.0;
/// By then the bias exceeds its optimum, which is about this many doublings narrower, by degree. Empirical.
const BIAS_OFFSETS: [f64; 3] = [1.2, 1.2, 0.75];
/// The blurs are averaged over windows of this fraction of themselves, so narrow windows stay narrow.
const AVERAGING_FRACTION: f64 = 0.6;
/// The rows in each knot's noise estimate.
const NOISE_ROW_COUNT: usize = 80;

/// The factors on `blur`, and a leave-one-out score to compare degrees by.
pub(super) fn select_local_blur(
    selector: &BandwidthSelector<'_>,
    degree: usize,
    blur: &[f64],
) -> Result<(BandwidthFactor, f64)> {
    let size = selector.choose_coarse_bins(SearchEffort::Full).0.size;
    let bins = selector.standardized.create_bins(if blur.len() == 1 { size.div_ceil(4) } else { size });
    let scorer = Scorer::new(
        &bins,
        None,
        selector.correlated,
        if selector.is_wide() {
            selector.get_max_validation_count(SearchEffort::Pilot)
        } else {
            2 * selector.get_max_validation_count(SearchEffort::Full)
        },
    );
    let smoother = selector.create_smoother(&scorer, degree, blur);
    let knots = Rows { weights: None, ..scorer.validation_points.clone() };

    let fits = scorer.fit(&smoother, selector.monitor)?;
    let residual = |knot: usize| (knots.y[knot] - fits.value[knot]).abs();
    let get_residual_sd =
        |knot: usize| compute_residual_sd(scorer.validation_points.get_weight(knot), fits.leverage[knot]);
    let roots = knots.with_y(
        (0..knots.len()).map(|knot| (residual(knot) / get_residual_sd(knot)).sqrt().max(0.0)).collect(),
    );
    let roots =
        Smoother::new_local_mean(&roots, blur.to_vec(), NOISE_ROW_COUNT).compute_values(knots.get_coords());
    // The knots' residuals show only a part of correlated noise, whose variance in a window grows with its autocorrelation time.
    let min = selector
        .correlated
        .map_or(0.0, |noise| (noise.variance * noise.correlation.get_autocorrelation_time()).sqrt());
    let noise: Vec<f64> =
        roots.into_iter().map(|root| stats::estimate_sd_from_mean_root(root).max(min)).collect();

    let stopping_bandwidths = knots.with_y(find_stopping_bandwidths(selector, &smoother, &knots, &noise)?);
    let local_factor = BandwidthFactor::Field(BlurField::new(stopping_bandwidths.clone(), blur).into());
    let averaging =
        Smoother::new_local_mean(&stopping_bandwidths, knots.kinds.scale_blurs(blur, AVERAGING_FRACTION), 3);
    let doublings =
        Smoother { bandwidth_factor: local_factor, ..averaging }.compute_values(knots.get_coords());
    let doublings = doublings.into_iter().map(|doublings| doublings - BIAS_OFFSETS[degree]).collect();
    let bandwidth_factor = BandwidthFactor::Field(BlurField::new(knots.with_y(doublings), blur).into());
    let score = scorer.score(
        &scorer
            .fit(&Smoother { bandwidth_factor: bandwidth_factor.clone(), ..smoother }, selector.monitor)?,
    );
    // Adapting the blur to the noise biases the score in favour of low degrees, by about one row for each degree.
    Ok((bandwidth_factor, score * (1.0 - degree as f64 / (selector.standardized.rows.len() + 2) as f64)))
}

/// At each knot, the doublings of the blur at which its estimate first differs significantly from a narrower one.
fn find_stopping_bandwidths(
    selector: &BandwidthSelector<'_>,
    smoother: &Smoother,
    knots: &Rows,
    noise: &[f64],
) -> Result<Vec<f64>> {
    // A window's variance is about this fraction of its leverage.
    let fraction =
        (smoother.kernel.roughness() / smoother.kernel.value(0.0)).powi(knots.count_numeric_columns() as i32);
    // The more columns, the sooner a window holds every row.
    let last = BANDWIDTH_GRID.end() / if selector.is_wide() { 3 } else { knots.column_count.min(2) as i32 };
    let mut stopping_bandwidths = vec![0.5 * f64::from(last); knots.len()];
    // The knots still widening, each with its last Lepski statistic and its estimates and leverages so far.
    let mut open: Vec<(u32, f64, Vec<[f64; 2]>)> =
        (0..knots.len() as u32).map(|knot| (knot, 0.0, Vec::new())).collect();
    for doublings in (*BANDWIDTH_GRID.start()..=last).map(|half_octave| 0.5 * f64::from(half_octave)) {
        selector.monitor.report_trial()?;
        let at = knots.gather(&open.iter().map(|open| open.0).collect::<Vec<_>>());
        let fits = smoother.scale_windows(doublings.exp2()).try_fit(
            at.get_coords(),
            Output::Leverage,
            None,
            selector.monitor,
        )?;
        let mut fits = fits.value.into_iter().zip(fits.leverage);
        open.retain_mut(|(knot, last_statistic, narrower)| {
            let Some((value, leverage)) = fits.next() else { return false };
            let lepski_statistic = narrower.iter().map(|&[other, more]| {
                (value - other).abs() / (fraction * (more - leverage).max(0.05 * more)).sqrt()
            });
            let (lepski_statistic, limit) =
                (lepski_statistic.fold(0.0, f64::max), LEPSKI_THRESHOLD * noise[*knot as usize]);
            if lepski_statistic > limit {
                stopping_bandwidths[*knot as usize] =
                    doublings - 0.5 + 0.5 * (limit - *last_statistic) / (lepski_statistic - *last_statistic);
            }
            *last_statistic = lepski_statistic;
            narrower.push([value, leverage]);
            lepski_statistic <= limit
        });
    }
    Ok(stopping_bandwidths)
}
