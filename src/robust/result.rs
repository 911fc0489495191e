//! The default screening of a sample: the rows that it sets aside, and the scorer of the others.

use super::layout::Layout;
use super::series::SeriesScorer;
use super::surface::SurfaceScorer;
use super::{Flag, Pass, Screening, Seasonality, Stop, sentinels};
use crate::data::columns::Columns;
use crate::data::rows::{self, Rows};
use crate::error::Result;
use crate::noise::{self, Deviations, Evaluation, MIN_SD, resolution};
use crate::progress::Monitor;
use crate::stats;

/// The new rows that a surface scores between two progress reports.
const CHUNK_SIZE: usize = 2048;

#[derive(Clone, Debug)]
pub(super) struct ScreeningResult {
    /// For each row of the sample.
    pub flags: Vec<Flag>,
    pub threshold: f64,
    /// The minimum standard deviation of the noise, in the units of y.
    pub floor: f64,
    pub passes: Vec<Pass>,
    pub stop: Stop,
    layout: Layout,
    /// Sentinels and readings outside the valid range, ascending.
    set_aside: Rows,
    scorer: Scorer,
}

#[derive(Clone, Debug)]
enum Scorer {
    Series(Box<SeriesScorer>),
    Surface(Box<SurfaceScorer>),
    /// The rows are too few to show any noise.
    None,
}

/// The sentinels among the rows that are not `out_of_range`, on each side that the valid range leaves open.
fn list_sentinels(sample: &Rows, out_of_range: &[u32], screening: &Screening) -> Vec<(u32, bool)> {
    if ![true, false].into_iter().any(|is_above| screening.is_open(is_above)) {
        return Vec::new();
    }
    let valid = sample.exclude_rows(out_of_range);
    let found = sentinels::find_sentinels(
        &Columns::find_varying(&valid).project_rows(&valid),
        screening.longest_burst,
    );
    if found.is_empty() {
        return Vec::new();
    }
    let median = stats::compute_median(&mut stats::sample_sorted(&valid.exclude_rows(&found).y));
    let indices = rows::list_complement(0..sample.len(), out_of_range);
    let sided = found.into_iter().map(|row| (indices[row as usize], valid.y[row as usize] > median));
    sided.filter(|&(_, is_above)| screening.is_open(is_above)).collect()
}

impl ScreeningResult {
    /// Some of the sample must be within the valid range.
    pub fn new(
        sample: &Rows,
        screening: &Screening,
        seasonality: &Seasonality,
        monitor: &Monitor,
    ) -> Result<Self> {
        let out_of_range = screening.list_out_of_range(&sample.y);
        let get_sentinel_flag = |is_above| {
            if screening.direction.includes_side(is_above) { Flag::Sentinel } else { Flag::Suspect }
        };
        let mut set_aside: Vec<(u32, Flag)> = (list_sentinels(sample, &out_of_range, screening).into_iter())
            .map(|(row, is_above)| (row, get_sentinel_flag(is_above)))
            .chain(out_of_range.iter().map(|&row| (row, Flag::OutOfRange)))
            .collect();
        set_aside.sort_unstable_by_key(|&(row, _)| row);
        let (set_aside, set_aside_flags): (Vec<u32>, Vec<Flag>) = set_aside.into_iter().unzip();

        let layout = Layout::new(sample, set_aside);
        let rows = &layout.rows;
        let half_step = 0.5 * resolution::estimate_step(&rows.y, layout.unit.recip());
        let floor = half_step.max(screening.noise_floor / layout.unit).clamp(MIN_SD, MIN_SD.recip());
        let (scorer, threshold, (mut passes, stop)) = if rows.len() <= noise::MIN_ROW_COUNT {
            (Scorer::None, screening.threshold.unwrap_or(f64::INFINITY), (Vec::new(), Stop::TooFewRows))
        } else if rows.is_series() {
            let scorer =
                SeriesScorer::fit(rows, screening, &layout.convert_seasonality(seasonality), floor, monitor)?;
            let (threshold, passes) = (scorer.get_threshold(), scorer.get_passes());
            (Scorer::Series(scorer.into()), threshold, passes)
        } else {
            let scorer = SurfaceScorer::fit(rows, screening, floor, monitor)?;
            let (threshold, passes) = (scorer.get_threshold(), (scorer.passes.clone(), scorer.stop));
            (Scorer::Surface(scorer.into()), threshold, passes)
        };
        passes.iter_mut().for_each(|pass| pass.sigma *= layout.unit);

        let flags = layout.restore_sample_order(&scorer.assign_flags(rows, screening), &set_aside_flags);
        let set_aside = sample.gather(&layout.set_aside);
        Ok(Self { flags, threshold, floor: floor * layout.unit, passes, stop, layout, set_aside, scorer })
    }

    /// In the units of x.
    pub fn list_periods(&self) -> Vec<f64> {
        let Scorer::Series(scorer) = &self.scorer else { return Vec::new() };
        scorer.list_periods().into_iter().map(Layout::restore_distance).collect()
    }

    /// The column that orders the rows, if they were screened as a series.
    pub fn get_series_column(&self) -> Option<usize> {
        matches!(self.scorer, Scorer::Series(_)).then(|| self.layout.get_first_column())
    }

    /// Whether the rows form a series that was scored on y's own scale alone.
    pub fn is_untransformed_series(&self) -> bool {
        matches!(&self.scorer, Scorer::Series(scorer) if !scorer.is_transformed())
    }

    /// The score of each row of the sample.
    pub fn compute_scores(&self, monitor: &Monitor) -> Result<Vec<f64>> {
        let scores = self.scorer.evaluate_rows(&self.layout.rows).compute_scores();
        Ok(self.layout.restore_sample_order(&scores, &self.score_new_rows(&self.set_aside, monitor)?))
    }

    pub fn score_new_rows(&self, rows: &Rows, monitor: &Monitor) -> Result<Vec<f64>> {
        self.map_new_rows(rows, monitor, |evaluation| evaluation.compute_scores())
    }

    /// The expected value and the accepted interval of each row of the sample.
    pub fn explain_rows(&self, monitor: &Monitor) -> Result<Vec<[f64; 3]>> {
        let explanations = self.explain_evaluation(&self.scorer.evaluate_rows(&self.layout.rows));
        Ok(self.layout.restore_sample_order(&explanations, &self.explain_new_rows(&self.set_aside, monitor)?))
    }

    pub fn explain_new_rows(&self, rows: &Rows, monitor: &Monitor) -> Result<Vec<[f64; 3]>> {
        self.map_new_rows(rows, monitor, |evaluation| self.explain_evaluation(evaluation))
    }

    /// The expected value at each of some other rows.
    pub fn forecast_rows(&self, rows: &Rows, monitor: &Monitor) -> Result<Vec<f64>> {
        self.map_new_rows(rows, monitor, |evaluation| {
            evaluation.untransformed.expected.iter().map(|value| value * self.layout.unit).collect()
        })
    }

    fn explain_evaluation(&self, evaluation: &Evaluation) -> Vec<[f64; 3]> {
        let explain = |row| evaluation.explain_row(row, self.threshold).map(|value| value * self.layout.unit);
        (0..evaluation.y.len()).map(explain).collect()
    }

    /// Evaluates other rows, which are in the sample's columns and units.
    fn map_new_rows<T: Copy + Default + Send>(
        &self,
        rows: &Rows,
        monitor: &Monitor,
        convert: impl Fn(&Evaluation) -> Vec<T> + Sync,
    ) -> Result<Vec<T>> {
        // A series may filter all its rows for each batch, so its batches grow with it.
        let row_count = self.layout.rows.len();
        let (chunk_size, steps) = if self.layout.rows.is_series() {
            ((row_count / 4).max(4 * CHUNK_SIZE), 64)
        } else {
            (CHUNK_SIZE, 32 + row_count / 16)
        };
        let mut results = vec![T::default(); rows.len()];
        let chunks = (0..).step_by(chunk_size).zip(results.chunks_mut(chunk_size));
        monitor.for_each([chunk_size, rows.len()], steps, chunks, |(start, results)| {
            let chunk =
                self.layout.convert_rows(rows, &rows::list_complement(start..start + results.len(), &[]));
            results.copy_from_slice(&convert(&self.scorer.evaluate_new_rows(&chunk, &self.layout.rows)));
        })?;
        Ok(results)
    }
}

impl Scorer {
    /// `rows` are those that it was fitted to.
    fn evaluate_rows(&self, rows: &Rows) -> Evaluation {
        match self {
            Self::Series(scorer) => scorer.evaluate_rows(),
            Self::Surface(scorer) => scorer.evaluate_rows(),
            Self::None => self.evaluate_new_rows(rows, rows),
        }
    }

    fn evaluate_new_rows(&self, new_rows: &Rows, rows: &Rows) -> Evaluation {
        match self {
            Self::Series(scorer) => scorer.evaluate_new_rows(new_rows),
            Self::Surface(scorer) => scorer.evaluate_new_rows(new_rows),
            Self::None => {
                let (median, len) = (stats::compute_median(&mut rows.y.to_vec()), new_rows.len());
                let untransformed = Deviations { expected: vec![median; len], sds: vec![f64::INFINITY; len] };
                Evaluation { y: new_rows.y.clone(), untransformed, transformed: None }
            }
        }
    }

    fn assign_flags(&self, rows: &Rows, screening: &Screening) -> Vec<Flag> {
        let scores = self.evaluate_rows(rows).compute_scores();
        let mut flags = match self {
            Self::Series(scorer) => scorer.assign_flags(&scores, screening.longest_burst),
            Self::Surface(scorer) => scorer.assign_flags(&scores),
            Self::None => vec![Flag::Good; rows.len()],
        };
        for (flag, score) in flags.iter_mut().zip(scores).filter(|(flag, _)| flag.is_dropped()) {
            if !screening.direction.includes_side(score > 0.0) {
                *flag = Flag::Suspect;
            }
        }
        flags
    }
}
