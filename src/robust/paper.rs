//! The paper's rule: the 2σ² loop on the model's own curve.

use super::screening::{Pass, Screening, Stop};
use super::two_sigma;
use crate::data::mask::RowMask;
use crate::data::rows::Rows;
use crate::error::Result;
use crate::noise::ROUNDING;
use crate::nw::NadarayaWatson;
use crate::progress::Monitor;

pub(super) struct PaperResult {
    /// The fit to the kept rows.
    pub model: NadarayaWatson,
    pub passes: Vec<Pass>,
    pub stop: Stop,
    /// Each row's r/σ in the last pass that included it. Empty if there was no pass.
    pub scores: Vec<f64>,
}

/// `fit` fits the curve without an ascending list of rows.
pub(super) fn run(
    rows: &Rows,
    screening: &Screening,
    monitor: &Monitor,
    fit: impl Fn(Vec<u32>) -> Result<NadarayaWatson>,
) -> Result<PaperResult> {
    let (mut weights, mut last_model) = (rows.collect_weights(), None);
    screening.list_out_of_range(&rows.y).into_iter().for_each(|row| weights[row as usize] = 0.0);
    let mut mask = RowMask::new(weights);
    // Each row's residual in the last pass that included it, and that pass.
    let (mut last_residuals, mut pass_count) = (vec![(0.0, 0); rows.len()], 0);
    let fit_residuals = |mask: &RowMask, residuals: &mut [f64]| {
        let fitted = last_model.insert(fit(mask.list_dropped())?).get_fitted_rows(monitor)?;
        for (row, residual) in residuals.iter_mut().enumerate() {
            *residual = compute_residual(rows.y[row], fitted[row]);
            if pass_count == 0 || mask.get_weights()[row] > 0.0 {
                last_residuals[row] = (*residual, pass_count);
            }
        }
        pass_count += 1;
        Ok(())
    };
    let (passes, stop) = two_sigma::run(screening, &mut mask, 1, &mut vec![0.0; rows.len()], fit_residuals)?;
    // Unless the loop was cut short, its last pass dropped nothing, and that fit is final.
    let model =
        last_model.filter(|_| stop != Stop::PassLimit).map_or_else(|| fit(mask.list_dropped()), Ok)?;
    let compute_score =
        |&(residual, pass): &(f64, usize)| Some(residual / get_sigma(passes.get(pass)?, screening));
    let scores = last_residuals.iter().map_while(compute_score).collect();
    Ok(PaperResult { model, passes, stop, scores })
}

/// The σ that a pass compares residuals with.
pub(super) fn get_sigma(pass: &Pass, screening: &Screening) -> f64 {
    pass.sigma.max(screening.noise_floor).max(f64::MIN_POSITIVE)
}

/// y minus the fit, or 0 if that is rounding error.
pub(super) fn compute_residual(y: f64, fitted: f64) -> f64 {
    if (y - fitted).abs() <= ROUNDING * y.abs() { 0.0 } else { (y - fitted).clamp(f64::MIN, f64::MAX) }
}
