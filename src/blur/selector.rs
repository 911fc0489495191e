//! Cross-validation on a standardised sample: the rows that a search fits and scores, and its resolution.

use super::score::Scorer;
use super::search::{Search, SearchEffort, SearchResult};
use super::{Candidate, MANY_COLUMNS};
use crate::blur::bins::{Bins, PilotBandwidth, StandardizedSample};
use crate::blur::correlation::CorrelationEstimate;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::local::{BandwidthFactor, Smoother};
use crate::progress::Monitor;
use crate::settings::MAX_QUADRATIC_COLUMNS;
use crate::stats;

/// In many columns, an initial search on this many rows shows which of them matter. Wide windows cost little there.
const INITIAL_SEARCH_ROWS: usize = 2048;
/// In many columns, planes are worth their cost if they bring a mean's error under this fraction of it.
const MAX_PLANE_ERROR_RATIO: f64 = 0.85;
/// They are also needed where a mean's error is under this fraction of y's spread, and so is mostly misfit.
const MISFIT_ERROR_RATIO: f64 = 0.25;
/// A mean's windows are chosen again only if dropping rows has brought the error under this fraction.
const RESELECTION_ERROR_RATIO: f64 = 0.75;

#[derive(Clone, Copy)]
pub(crate) struct BandwidthSelector<'a> {
    pub standardized: &'a StandardizedSample,
    pub kernel: Kernel,
    pub floor: usize,
    pub monitor: &'a Monitor,
    pub correlated: Option<CorrelationEstimate>,
}

impl<'a> BandwidthSelector<'a> {
    /// For the triangular kernel and independent noise.
    pub fn new_triangular(standardized: &'a StandardizedSample, floor: usize, monitor: &'a Monitor) -> Self {
        Self { standardized, kernel: Kernel::Triangular, floor, monitor, correlated: None }
    }

    /// A blur known to be `near` the best saves most of the search.
    pub fn select_pilot(&self, degree: usize, near: Option<&[f64]>) -> Result<PilotBandwidth> {
        let (SearchResult { best, .. }, bin_size) = self.search(degree, SearchEffort::Pilot, near)?;
        Ok(PilotBandwidth { degree, blur: best.blur, bin_size, score: best.score })
    }

    /// The best blur for the degree. In many columns, that of a `lower` degree is where to start.
    pub(super) fn select_best(&self, degree: usize, lower: Option<&[f64]>) -> Result<SearchResult> {
        if !self.is_wide() {
            return Ok(self.search(degree, SearchEffort::Full, None)?.0);
        }
        let of_mean = (degree > 0 && lower.is_none()).then(|| self.select_pilot(0, None)).transpose()?;
        let (mut result, bin_size) =
            self.search(degree, SearchEffort::Full, lower.or(of_mean.as_ref().map(|mean| &mean.blur[..])))?;
        // So that every degree is scored on the same rows.
        if degree > 0 || bin_size > 1 {
            result.best = self.score_bandwidth(&result.best.blur, &BandwidthFactor::Fixed, degree)?.best;
            result.candidates.push(result.best.clone());
        }
        Ok(result)
    }

    /// The windows for the screening's forecasts: planes, but in many columns means, unless planes are worth their cost.
    pub fn select_for_screening(&self, near: Option<&PilotBandwidth>) -> Result<PilotBandwidth> {
        let may_tilt = (1..=MAX_QUADRATIC_COLUMNS).contains(&self.standardized.rows.count_numeric_columns());
        if !self.is_wide() {
            return self.select_pilot(usize::from(may_tilt), near.map(|near| &near.blur[..]));
        }
        match near {
            // Where the error is mostly misfit, rows that the windows were not chosen for would look bad.
            Some(near) if near.degree == 1 => return self.select_pilot(1, None),
            Some(near) => {
                let scorer = self.create_scorer(
                    &self.standardized.create_bins(near.bin_size),
                    None,
                    SearchEffort::Pilot,
                );
                if scorer.score(&scorer.fit(&self.create_smoother(&scorer, 0, &near.blur), self.monitor)?)
                    > RESELECTION_ERROR_RATIO * near.score
                {
                    return Ok(near.clone());
                }
            }
            None => {}
        }
        let mean = self.select_pilot(0, None)?;
        let spread =
            stats::compute_trimmed_range(&stats::sample_sorted(&self.standardized.rows.y), 0.16) / 2.0;
        let gains = || Ok(self.select_pilot(1, Some(&mean.blur))?.score < MAX_PLANE_ERROR_RATIO * mean.score);
        if may_tilt && (mean.score < MISFIT_ERROR_RATIO * spread || gains()?) {
            self.select_pilot(1, None)
        } else {
            Ok(mean)
        }
    }

    pub fn is_wide(&self) -> bool {
        self.standardized.rows.column_count >= MANY_COLUMNS
    }

    fn search(
        &self,
        degree: usize,
        effort: SearchEffort,
        near: Option<&[f64]>,
    ) -> Result<(SearchResult, usize)> {
        let spreads = &self.standardized.spreads;
        let (mut bins, noise) = self.choose_coarse_bins(effort);
        let mut near = near.map(<[f64]>::to_vec);
        if near.is_none() && self.is_wide() && bins.means.len() > 2 * INITIAL_SEARCH_ROWS {
            let subsample = StandardizedSample::new(&self.standardized.rows.thin_rows(INITIAL_SEARCH_ROWS));
            near = Some(
                BandwidthSelector { standardized: &subsample, ..*self }
                    .search(degree, SearchEffort::Initial, None)?
                    .0
                    .best
                    .blur,
            );
        }
        loop {
            // A polynomial in many columns costs many times what a mean does.
            let scorer = self.create_scorer(
                &bins,
                noise,
                if self.is_wide() && degree > 0 { SearchEffort::Pilot } else { effort },
            );
            let smoother = self.create_smoother(&scorer, degree, near.as_deref().unwrap_or(spreads));
            let result =
                Search::new(&scorer, smoother, spreads, self.monitor).run(effort, near.as_deref())?;
            // Bins approximate rows only while a window spans several of them.
            let peak = self.kernel.value(0.0) * self.kernel.get_reach();
            let max_self_weight = if spreads.len() == 1 { 0.4 * peak } else { 0.2 * peak * peak };
            if bins.size == 1 || result.self_weight <= max_self_weight {
                return Ok((result, bins.size));
            }
            bins = self.standardized.create_bins((bins.size / 4).max(1));
        }
    }

    fn create_scorer(&self, bins: &Bins, noise: Option<f64>, effort: SearchEffort) -> Scorer {
        Scorer::new(bins, noise, self.correlated, self.get_max_validation_count(effort))
    }

    /// The coarsest bins that hide no detail, and the variance of the noise in them if it was estimated.
    pub(super) fn choose_coarse_bins(&self, effort: SearchEffort) -> (Bins, Option<f64>) {
        let min_count = if effort == SearchEffort::Full { 192 } else { 128 };
        match self.correlated {
            Some(estimate) => {
                let size =
                    (estimate.trend_scale / 8).min(self.standardized.count_unique_points() / min_count);
                (self.standardized.create_bins(if size < 4 { 1 } else { size }), None)
            }
            None => self.standardized.choose_coarse_bins(min_count),
        }
    }

    /// The best weights for the categories, under a given number of neighbours.
    pub(super) fn select_label_weights(
        &self,
        blur: &[f64],
        bandwidth_factor: &BandwidthFactor,
        degree: usize,
    ) -> Result<SearchResult> {
        let scorer = Scorer::new(
            &self.standardized.create_bins(1),
            None,
            None,
            self.get_max_validation_count(SearchEffort::Pilot),
        );
        let smoother = Smoother {
            bandwidth_factor: bandwidth_factor.clone(),
            ..self.create_smoother(&scorer, degree, blur)
        };
        Search::for_labels(&scorer, smoother, self.monitor).run(SearchEffort::Pilot, None)
    }

    /// The score of a given blur at one degree.
    pub(super) fn score_bandwidth(
        &self,
        blur: &[f64],
        bandwidth_factor: &BandwidthFactor,
        degree: usize,
    ) -> Result<SearchResult> {
        self.monitor.report_trial()?;
        let scorer = self.create_scorer(&self.standardized.create_bins(1), None, SearchEffort::Full);
        let smoother = Smoother {
            bandwidth_factor: bandwidth_factor.clone(),
            ..self.create_smoother(&scorer, degree, blur)
        };
        let best = Candidate::new(blur.to_vec(), degree, scorer.score(&scorer.fit(&smoother, self.monitor)?));
        Ok(SearchResult { candidates: vec![best.clone()], best, at_limit: false, self_weight: 0.0 })
    }

    /// Windows in several columns are costly, but hold few rows, so fewer show their differences.
    pub(super) fn get_max_validation_count(&self, effort: SearchEffort) -> usize {
        match (self.standardized.rows.column_count, effort) {
            (1, SearchEffort::Full) => 1 << 12,
            (1, _) => 1 << 11,
            (MANY_COLUMNS.., SearchEffort::Pilot | SearchEffort::Initial) => 512,
            (column_count @ MANY_COLUMNS.., SearchEffort::Full) => {
                (8192 / column_count).max(512).max(self.standardized.rows.len() / 32)
            }
            (column_count, SearchEffort::Full) => 8192 / column_count,
            (column_count, _) => 4096 / column_count,
        }
    }

    pub(super) fn create_smoother(&self, scorer: &Scorer, degree: usize, blur: &[f64]) -> Smoother {
        scorer.create_smoother(self.kernel, degree, blur, self.floor)
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::data::rows::Rows;

    #[test]
    fn search_is_within_a_percent_of_an_exhaustive_grid() {
        for (seed, row_count) in [200, 200, 3000, 3000].into_iter().enumerate() {
            let rng = &mut StdRng::seed_from_u64(seed as u64);
            let x = stats::sort_values((0..row_count).map(|_| rng.random()));
            let y = x.iter().map(|x| (9.0 * x).sin() + rng.random::<f64>()).collect();
            let (sample, monitor) = (StandardizedSample::new(&Rows::new(1, x, y, None)), Monitor::new(None));
            let (selector, degree) = (BandwidthSelector::new_triangular(&sample, 2, &monitor), seed % 2);
            let score_blur = |blur: &[f64]| {
                selector.score_bandwidth(blur, &BandwidthFactor::Fixed, degree).unwrap().best.score
            };
            let expected =
                (0..80).map(|step| score_blur(&[0.92f64.powi(step)])).fold(f64::INFINITY, f64::min);
            let actual = score_blur(&selector.select_best(degree, None).unwrap().best.blur);
            assert!(actual <= 1.01 * expected, "seed {seed}: {actual} against {expected}");
        }
    }
}
