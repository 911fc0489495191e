//! Choosing the blur and the degree.

mod autocorrelation;
pub(crate) mod bins;
pub(crate) mod correlation;
mod local;
mod min_bandwidth;
mod score;
mod search;
mod selector;

use std::sync::Arc;

use self::score::Scorer;
use self::search::SearchResult;
pub(crate) use self::selector::BandwidthSelector;
use crate::blur::bins::StandardizedSample;
use crate::blur::correlation::Correlation;
use crate::data::columns::Columns;
use crate::data::rows::Rows;
use crate::error::Result;
use crate::local::{BandwidthFactor, BlurField, Smoother};
use crate::progress::Monitor;
use crate::settings::{Blur, Degree, EmptyWindow, Noise, Settings};
use crate::stats;
use crate::sums::Tree;

/// From this many columns on, each of which costs several trials a step, searches are kept short.
pub(crate) const MANY_COLUMNS: usize = 4;
/// With a chosen blur, no value leaves the range of y by more than this fraction of it.
const MAX_OVERSHOOT: f64 = 0.1;

/// One blur and degree that a search tried.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// By column.
    pub blur: Vec<f64>,
    /// Never `Auto`.
    pub degree: Degree,
    /// The root mean squared leave-one-out error, in the units of y. Copies of a row are left out
    /// with it, and correlated noise is allowed for. On samples of over 750 rows it may be
    /// estimated from bins or a subset.
    pub score: f64,
}

impl Candidate {
    pub(crate) fn new(blur: Vec<f64>, power: usize, score: f64) -> Self {
        Self { blur, degree: Degree::BY_POWER[power], score }
    }

    #[cfg(feature = "serde")]
    pub(crate) fn power(&self) -> usize {
        *self.degree.get_powers(1).start()
    }
}

/// How cross-validation chose the blur or the degree.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BlurSearch {
    /// The one chosen. Its score is the least, or within the contribution of a few rows of it. In four columns or more,
    /// the other candidates of a degree above 0 are scored on fewer rows than it is.
    pub best: Candidate,
    /// All of them, in the order tried.
    pub candidates: Vec<Candidate>,
    /// Whether a column's blur is the widest or the narrowest that was allowed. The widest means that the
    /// column explains nothing at this degree; the narrowest, that there is little noise to smooth.
    pub at_limit: bool,
}

impl BlurSearch {
    fn all_mut(&mut self) -> impl Iterator<Item = &mut Candidate> {
        self.candidates.iter_mut().chain([&mut self.best])
    }
}

/// The blur and the degree of a fit, whether given or selected.
#[derive(Clone, Debug)]
pub(crate) struct BandwidthChoice {
    pub degree: usize,
    pub blur: Vec<f64>,
    pub bandwidth_factor: BandwidthFactor,
    pub search: Option<BlurSearch>,
    /// Whether the blur was chosen from the data, so that the curve is bounded and gaps are interpolated.
    pub is_automatic: bool,
    /// Of the noise, if the blur was chosen for correlated noise.
    pub correlation: Option<Correlation>,
}

impl BandwidthChoice {
    /// What the settings give before any search. The blur is empty if it is still to be chosen.
    fn from_settings(settings: &Settings, rows: &Rows, columns: &Columns) -> Self {
        let (blur, bandwidth_factor) = match &settings.blur {
            Blur::Fixed(blur) => (vec![*blur; rows.column_count], BandwidthFactor::Fixed),
            Blur::PerColumn(blurs) => (columns.project_values(blurs), BandwidthFactor::Fixed),
            Blur::Neighbors(k) if rows.column_count == 1 => (vec![1.0], BandwidthFactor::Neighbors(*k)),
            Blur::Neighbors(k) => (rows.get_coords().compute_spreads(), BandwidthFactor::Neighbors(*k)),
            Blur::Auto | Blur::Local => (Vec::new(), BandwidthFactor::Fixed),
        };
        Self {
            degree: *settings.degree.get_powers(rows.count_numeric_columns()).start(),
            blur,
            bandwidth_factor,
            search: None,
            is_automatic: settings.is_blur_automatic(),
            correlation: None,
        }
    }

    /// Selects whatever the settings leave open, and the columns to use.
    pub fn new(settings: &Settings, rows: &Rows, monitor: &Monitor) -> Result<(Columns, Self)> {
        let candidates = settings.select_candidate_columns(rows);
        let mut choice =
            Self::select_for_columns(settings, &candidates.project_rows(rows), &candidates, monitor)?;
        for trials in choice.search.iter_mut().flat_map(BlurSearch::all_mut) {
            trials.blur = candidates.widen_blurs(std::mem::take(&mut trials.blur));
        }
        if !choice.is_automatic {
            return Ok((candidates, choice));
        }
        let blur = candidates.widen_blurs(choice.blur);
        let columns = candidates.clone().retain_effective(&blur);
        choice.blur = columns.project_values(&blur);
        if let BandwidthFactor::Field(field) = &choice.bandwidth_factor
            && field.knots.column_count > choice.blur.len()
        {
            let is_kept = |index: &usize| columns.get_used().contains(&candidates.get_used()[*index]);
            let knots = field
                .knots
                .select_columns(&(0..field.knots.column_count).filter(is_kept).collect::<Vec<_>>());
            choice.bandwidth_factor = BandwidthFactor::Field(BlurField::new(knots, &choice.blur).into());
        }
        Ok((columns, choice))
    }

    /// The rows are in the given columns.
    fn select_for_columns(
        settings: &Settings,
        rows: &Rows,
        columns: &Columns,
        monitor: &Monitor,
    ) -> Result<Self> {
        let given = Self::from_settings(settings, rows, columns);
        let selects_label_weights = matches!(given.bandwidth_factor, BandwidthFactor::Neighbors(_))
            && rows.kinds.count_categories() > 0;
        if !given.blur.is_empty() && settings.degree != Degree::Auto && !selects_label_weights {
            return monitor.report_trial().map(|()| given);
        }
        let standardized = StandardizedSample::new(rows);
        // The row left out is one of the floor's, or the windows scored would be wider than those used.
        let floor = settings.get_floor().saturating_sub(1);
        let mut selector = BandwidthSelector {
            kernel: settings.kernel,
            ..BandwidthSelector::new_triangular(&standardized, floor, monitor)
        };
        if given.is_automatic && settings.noise != Noise::Independent {
            selector.correlated =
                autocorrelation::detect_correlated_noise(&selector, settings.noise == Noise::Correlated)?;
        }
        let given = Self { correlation: selector.correlated.map(|estimate| estimate.correlation), ..given };
        let mut choice = given.clone();
        let (mut min, mut candidates, mut lower) = (f64::INFINITY, Vec::new(), None);
        for degree in settings.degree.get_powers(rows.count_numeric_columns()) {
            // In many columns a quadratic is slow, and seldom helps unless a plane has.
            if selector.is_wide() && degree > choice.degree + 1 {
                break;
            }
            let SearchResult { best, candidates: trials, at_limit, .. } = if given.blur.is_empty() {
                selector.select_best(degree, lower.as_deref())?
            } else if selects_label_weights {
                selector.select_label_weights(&given.blur, &given.bandwidth_factor, degree)?
            } else {
                selector.score_bandwidth(&given.blur, &given.bandwidth_factor, degree)?
            };
            let (bandwidth_factor, score) = match settings.blur {
                Blur::Local if !selector.is_wide() => {
                    local::select_local_blur(&selector, degree, &best.blur)?
                }
                _ => (given.bandwidth_factor.clone(), best.score),
            };
            candidates.extend(trials);
            lower = Some(best.blur.clone());
            if choice.search.is_none() || score < min * (1.0 - search::MIN_IMPROVEMENT) {
                let (blur, search) =
                    (best.blur.clone(), Some(BlurSearch { best, candidates: Vec::new(), at_limit }));
                (min, choice) = (score, Self { degree, blur, bandwidth_factor, search, ..given.clone() });
            }
        }
        // There a local blur is slow too, and may do harm.
        if selector.is_wide() && settings.blur == Blur::Local {
            let (bandwidth_factor, _) = local::select_local_blur(&selector, choice.degree, &choice.blur)?;
            if selector.score_bandwidth(&choice.blur, &bandwidth_factor, choice.degree)?.best.score < min {
                choice.bandwidth_factor = bandwidth_factor;
            }
        }
        if let Some(search) = &mut choice.search {
            search.candidates = candidates;
            search.all_mut().for_each(|candidate| candidate.score *= standardized.standardizer.scale);
        }
        Ok(choice)
    }

    pub fn create_smoother(&self, settings: &Settings, rows: &Rows) -> Smoother {
        let bounds = self.is_automatic.then(|| compute_value_bounds(&rows.y));
        Smoother {
            bounds,
            tree: Arc::new(Tree::new(rows, &self.blur)),
            kernel: settings.kernel,
            degree: self.degree,
            blur: self.blur.clone(),
            bandwidth_factor: self.bandwidth_factor.clone(),
            floor: settings.get_floor(),
            fill_empty: settings.empty_window == EmptyWindow::Nearest,
        }
    }
}

/// The bounds of the curve with a chosen blur.
fn compute_value_bounds(y: &[f64]) -> [f64; 2] {
    let (min, max) = stats::find_min_max(y);
    let margin = MAX_OVERSHOOT * max - MAX_OVERSHOOT * min;
    [min - margin, max + margin]
}

/// The root mean squared leave-one-out error of a fit to these rows, with each of some blurs in place of its own.
pub(crate) fn cross_validate(
    rows: &Rows,
    smoother: &Smoother,
    blurs: impl IntoIterator<Item = Vec<f64>>,
) -> Vec<f64> {
    let standardized = StandardizedSample::new(rows);
    // A few rows can carry most of the error, so all are scored where that is cheap.
    let scorer = Scorer::new(
        &standardized.create_bins(1),
        None,
        None,
        if rows.column_count == 1 { usize::MAX } else { (1 << 13) / rows.column_count },
    );
    let trial = scorer.create_smoother(
        smoother.kernel,
        smoother.degree,
        &smoother.blur,
        smoother.floor.saturating_sub(1),
    );
    let score = |blur: Vec<f64>| {
        let trial = Smoother { blur, bandwidth_factor: smoother.bandwidth_factor.clone(), ..trial.clone() };
        scorer.score(&Monitor::run_unmonitored(|monitor| scorer.fit(&trial, monitor)))
            * standardized.standardizer.scale
    };
    blurs.into_iter().map(score).collect()
}
