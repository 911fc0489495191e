//! Sopova and Chernova's loop: fit, drop the rows with r² > 2σ², and fit again.

use super::screening::{Pass, Screening, Stop};
use crate::data::mask::RowMask;
use crate::error::Result;
use crate::stats;

/// Drops rows from `mask`, but keeps at least `min_count`.
///
/// `fit` writes every row's residual from a fit to the kept rows.
pub(super) fn run(
    screening: &Screening,
    mask: &mut RowMask,
    min_count: usize,
    residuals: &mut [f64],
    mut fit: impl FnMut(&RowMask, &mut [f64]) -> Result<()>,
) -> Result<(Vec<Pass>, Stop)> {
    let (mut passes, mut kept_count) = (Vec::new(), mask.count_kept(residuals, |_| true));
    while passes.len() < screening.passes {
        fit(mask, residuals)?;
        let sigma = stats::compute_rms(mask.get_weights(), residuals);
        let limit = screening.factor.sqrt() * sigma.max(screening.noise_floor);

        let [up, down] = [true, false].map(|is_above| screening.direction.includes_side(is_above));
        let exceeds_limit = |residual: f64| up & (residual > limit) | down & (residual < -limit);
        let dropped = mask.count_kept(residuals, exceeds_limit);
        if dropped == 0 || kept_count < dropped + min_count {
            passes.push(Pass { sigma, dropped: 0 });
            return Ok((passes, if dropped == 0 { Stop::Settled } else { Stop::TooFewRows }));
        }
        mask.drop_rows(residuals, exceeds_limit);
        kept_count -= dropped;
        passes.push(Pass { sigma, dropped });
    }
    Ok((passes, Stop::PassLimit))
}
