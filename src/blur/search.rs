//! Minimising the leave-one-out score over the blurs.

use super::score::Scorer;
use super::{Candidate, MANY_COLUMNS, min_bandwidth};
use crate::data::kinds::Column;
use crate::error::Result;
use crate::local::Smoother;
use crate::progress::Monitor;
use crate::settings::MAX_QUADRATIC_COLUMNS;
use crate::stats;

/// A score must fall by this fraction to count as better, so that rounding decides nothing.
pub(super) const MIN_IMPROVEMENT: f64 = 1e-7;
/// A blur this many times a column's range weighs its rows almost alike.
const MAX_RANGE_MULTIPLE: f64 = 16.0;

/// A category's weight starts this many doublings below 1, and may go this many further down.
const LABEL_START: f64 = 2.0;
const LABEL_DEPTH: f64 = 16.0;

/// How finely to search.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SearchEffort {
    /// For a starting position.
    Initial,
    Pilot,
    Full,
}

/// A position in the search space: by column, the doublings of the blur from where the search starts.
/// They are infinite for a column that is dropped.
type Position = Vec<f64>;

pub(super) struct Search<'a> {
    scorer: &'a Scorer,
    smoother: Smoother,
    monitor: &'a Monitor,
    start: Vec<f64>,
    /// The minimum and the maximum doublings, by column.
    limits: Vec<[f64; 2]>,
    /// The columns whose blur is sought.
    free: Vec<usize>,
    /// Those of them that are not categories.
    numeric: Vec<usize>,
    trials: Vec<Trial>,
}

struct Trial {
    position: Position,
    score: f64,
    self_weight: f64,
}

/// The result of a search.
pub(super) struct SearchResult {
    pub best: Candidate,
    pub candidates: Vec<Candidate>,
    pub at_limit: bool,
    /// The mean weight of a bin in its own estimate, at the best blur.
    pub self_weight: f64,
}

impl<'a> Search<'a> {
    /// Starts from narrow windows that are as wide in every column's spread.
    pub fn new(scorer: &'a Scorer, smoother: Smoother, spreads: &[f64], monitor: &'a Monitor) -> Self {
        let (points, reach) = (scorer.sources.get_coords(), smoother.kernel.get_reach());
        let first = min_bandwidth::compute_half_width(scorer, &smoother, spreads);
        let mut search = Self::for_labels(scorer, smoother, monitor);
        for (column, (values, spread)) in
            points.iter_columns().zip(spreads).enumerate().take(scorer.sources.count_numeric_columns())
        {
            let (low, high) = stats::find_min_max(values);
            if low == high {
                continue;
            }
            let range = stats::compute_trimmed_range(&stats::sample_sorted(values), 0.02).max(*spread);
            let widest = match scorer.sources.kinds.get_kind(column) {
                // A polynomial's window must not exceed the period.
                Column::Periodic(period) if search.smoother.degree > 0 => 0.5 * period / reach,
                _ => MAX_RANGE_MULTIPLE * range,
            };
            let start = ((first * spread).min(2.0 * range) / reach).min(widest).max(f64::MIN_POSITIVE);
            let doublings = |blur: f64| blur.min(1e300).log2() - start.log2();
            let narrowest = if points.column_count == 1 {
                0.0
            } else {
                doublings(spread / points.len as f64).round().min(0.0)
            };
            (search.start[column], search.limits[column]) = (start, [narrowest, doublings(widest).max(0.0)]);
            search.numeric.push(column);
        }
        search.free.splice(..0, search.numeric.clone());
        search
    }

    /// Seeks the weights of the categories, and keeps the smoother's other blurs.
    pub fn for_labels(scorer: &'a Scorer, smoother: Smoother, monitor: &'a Monitor) -> Self {
        let free: Vec<usize> =
            (scorer.sources.count_numeric_columns()..scorer.sources.column_count).collect();
        let (mut start, mut limits) = (smoother.blur.clone(), vec![[0.0; 2]; smoother.blur.len()]);
        for &column in &free {
            (start[column], limits[column]) = ((-LABEL_START).exp2(), [-LABEL_DEPTH, LABEL_START]);
        }
        Self { scorer, smoother, monitor, start, limits, free, numeric: Vec::new(), trials: Vec::new() }
    }

    pub fn run(mut self, effort: SearchEffort, near: Option<&[f64]>) -> Result<SearchResult> {
        let starts = self.choose_starts(effort, near)?;
        let mut best: Option<usize> = None;
        for position in starts {
            let end = match effort {
                _ if self.free.len() < MANY_COLUMNS => {
                    self.run_pattern_search(position, effort, near.is_some())?
                }
                SearchEffort::Initial => self.sweep_columns(position, &[2.0, 2.0])?,
                SearchEffort::Pilot => {
                    self.sweep_columns(position, if near.is_some() { &[] } else { &[2.0] })?
                }
                SearchEffort::Full if near.is_some() && self.smoother.degree == 1 => {
                    self.sweep_columns(position, &[2.0, 1.0])?
                }
                SearchEffort::Full => {
                    self.sweep_columns(position, if near.is_some() { &[1.5] } else { &[2.0, 2.0, 1.0] })?
                }
            };
            if best
                .is_none_or(|best| self.trials[end].score < self.trials[best].score * (1.0 - MIN_IMPROVEMENT))
            {
                best = Some(end);
            }
        }
        let mut best = best.unwrap_or_default();
        if effort == SearchEffort::Full && self.start.len() > 1 {
            best = self.drop_columns(best)?;
        }
        let Trial { position, self_weight, .. } = &self.trials[best];
        let is_inside = |column: usize| {
            self.limits[column][0] < position[column] && position[column] < self.limits[column][1]
        };
        let at_limit = !self.free.iter().copied().all(is_inside);
        let candidate = |trial: &Trial| {
            Candidate::new(self.compute_blur(&trial.position), self.smoother.degree, trial.score)
        };
        let candidates: Vec<Candidate> = self.trials.iter().map(candidate).collect();
        Ok(SearchResult { best: candidates[best].clone(), candidates, at_limit, self_weight: *self_weight })
    }

    /// The starting positions.
    fn choose_starts(&mut self, effort: SearchEffort, near: Option<&[f64]>) -> Result<Vec<Position>> {
        let origin = vec![0.0; self.start.len()];
        let mut starts = vec![match near {
            Some(blur) => (0..origin.len()).fold(origin.clone(), |position, column| {
                self.shift_position(&position, &[column], blur[column].log2() - self.start[column].log2())
            }),
            None => self.scan_upwards(origin.clone())?,
        }];
        if near.is_some() && self.free.len() >= MANY_COLUMNS {
            self.rebuild_tree(&starts[0]);
            starts[0] = self.search_line(starts[0].clone(), &self.numeric.clone(), 1.0)?;
        }
        // The best blur for a mean may be far from that for a polynomial.
        if effort == SearchEffort::Full && near.is_some() && self.smoother.degree > 0 {
            self.rebuild_tree(&origin);
            let even = self.scan_upwards(origin.clone())?;
            if self.score_position(&even)? < self.score_position(&starts[0])? {
                starts[0] = even;
            }
        }
        // The score has local minima in which the wrong column is narrow.
        if effort == SearchEffort::Full
            && near.is_none()
            && self.numeric.len() > 1
            && self.numeric.len() * self.scorer.validation_points.len() <= 1024
        {
            for column in self.numeric.clone().into_iter().take(MAX_QUADRATIC_COLUMNS) {
                starts.push(self.scan_upwards(self.shift_position(&origin, &[column], 4.0))?);
            }
        }
        Ok(starts)
    }

    /// Drops the columns that gain no more than chance would, widest first. Returns the trial that it ends on.
    fn drop_columns(&mut self, mut best: usize) -> Result<usize> {
        let rows = self.scorer.sum_weights().max(self.scorer.validation_points.len() as f64);
        // The BIC penalty of one parameter, as a fraction of the root mean square.
        let tolerance = 0.5 * rows.ln() / rows;
        let below_widest = |column: usize| self.limits[column][1] - self.trials[best].position[column];
        let mut wide: Vec<usize> = self
            .free
            .iter()
            .copied()
            .filter(|&column| below_widest(column) < MAX_RANGE_MULTIPLE.log2() + 2.0)
            .collect();
        wide.sort_by(|&a, &b| below_widest(a).total_cmp(&below_widest(b)));
        for column in wide {
            let mut position = self.trials[best].position.clone();
            position[column] = f64::INFINITY;
            let dropped_trial = self.run_trial(&position)?;
            if self.trials[dropped_trial].score <= self.trials[best].score * (1.0 + tolerance) {
                best = dropped_trial;
            }
        }
        Ok(best)
    }

    /// For many columns: one pass over them with each size of step. Returns the trial that it ends on.
    fn sweep_columns(&mut self, mut position: Position, steps: &[f64]) -> Result<usize> {
        for &step in steps {
            self.rebuild_tree(&position);
            for column in self.free.clone() {
                position = self.search_line(position, &[column], step)?;
            }
        }
        position = self.search_line(position, &self.numeric.clone(), 0.5)?;
        self.run_trial(&position)
    }

    /// Doubles every blur until the score has clearly passed its minimum, and returns the best position.
    /// Coming from below finds fine detail, such as seasons, that wide windows all miss alike.
    fn scan_upwards(&mut self, mut position: Position) -> Result<Position> {
        let (mut best, mut min_score, mut worse) = (position.clone(), f64::INFINITY, 0);
        loop {
            let score = self.score_position(&position)?;
            if score <= min_score * (1.0 + MIN_IMPROVEMENT) {
                (best, min_score, worse) = (position.clone(), score, 0);
            } else {
                worse += 1;
            }
            let wider = self.shift_position(&position, &self.numeric, 1.0);
            if wider == position || score > 1.15 * min_score || worse >= 2 && score > 1.02 * min_score {
                return Ok(best);
            }
            position = wider;
        }
    }

    /// A pattern search with shrinking steps, along each column and along all together.
    /// Returns the trial that it ends on.
    fn run_pattern_search(
        &mut self,
        mut position: Position,
        effort: SearchEffort,
        is_near: bool,
    ) -> Result<usize> {
        let mut directions: Vec<Vec<usize>> = self.free.iter().map(|&column| vec![column]).collect();
        let steps: &[f64] = match (self.free.len(), effort) {
            (0 | 1, SearchEffort::Pilot | SearchEffort::Initial) => &[1.0],
            (0 | 1, SearchEffort::Full) => &[0.5],
            (_, SearchEffort::Pilot) if is_near => &[1.0],
            (_, SearchEffort::Pilot | SearchEffort::Initial) => &[2.0, 1.0],
            (_, SearchEffort::Full) if self.scorer.validation_points.len() <= 512 => &[2.0, 1.0, 0.5, 0.25],
            (_, SearchEffort::Full) => &[2.0, 1.0, 0.5],
        };
        if self.numeric.len() > 1 {
            directions.push(self.numeric.clone());
        }
        for &step in steps {
            for _ in 0..4 {
                self.rebuild_tree(&position);
                let before = self.score_position(&position)?;
                for columns in &directions {
                    position = self.search_line(position, columns, step)?;
                }
                if self.score_position(&position)? > before * (1.0 - 1e-3) {
                    break;
                }
            }
        }
        // The vertex of a parabola through the last steps is steadier than ever finer steps would be,
        // so it is taken even where noise in the score makes it worse by less than one row's contribution.
        let step = steps[steps.len() - 1];
        let slack = if self.free.len() == 1 { 0.5 / self.scorer.validation_points.len() as f64 } else { 0.0 };
        for column in self.free.clone() {
            let [below, above] = [-step, step].map(|step| self.shift_position(&position, &[column], step));
            let [below, here, above] =
                [self.score_position(&below)?, self.score_position(&position)?, self.score_position(&above)?];
            if below.min(above) > here * (1.0 + MIN_IMPROVEMENT) {
                let vertex = self.shift_position(
                    &position,
                    &[column],
                    0.5 * step * (below - above) / (below + above - 2.0 * here),
                );
                if self.score_position(&vertex)? < here * (1.0 + slack) {
                    position = vertex;
                }
            }
        }
        self.run_trial(&position)
    }

    /// Steps one way or the other for as long as the score falls.
    fn search_line(&mut self, mut position: Position, columns: &[usize], step: f64) -> Result<Position> {
        for step in [step, -step] {
            loop {
                let next = self.shift_position(&position, columns, step);
                if self.score_position(&next)? >= self.score_position(&position)? * (1.0 - MIN_IMPROVEMENT) {
                    break;
                }
                position = next;
            }
        }
        Ok(position)
    }

    /// Gives the tree's cells the shape of the windows at `position`.
    fn rebuild_tree(&mut self, position: &Position) {
        if self.numeric.len() > 1 {
            self.smoother.tree = self.scorer.build_tree(&self.compute_blur(position));
        }
    }

    fn shift_position(&self, position: &Position, columns: &[usize], step: f64) -> Position {
        let mut moved = position.clone();
        for &column in columns {
            moved[column] = (position[column] + step).clamp(self.limits[column][0], self.limits[column][1]);
        }
        moved
    }

    fn compute_blur(&self, position: &Position) -> Vec<f64> {
        let blur = |(column, (&doublings, start)): (usize, (&f64, &f64))| match doublings {
            f64::INFINITY => self.scorer.sources.kinds.get_kind(column).get_dropped_blur(),
            _ => (start * doublings.exp2()).clamp(f64::MIN_POSITIVE, f64::MAX),
        };
        position.iter().zip(&self.start).enumerate().map(blur).collect()
    }

    fn score_position(&mut self, position: &Position) -> Result<f64> {
        self.run_trial(position).map(|trial| self.trials[trial].score)
    }

    /// The index of the trial at `position`, which is made if it is new.
    fn run_trial(&mut self, position: &Position) -> Result<usize> {
        if let Some(known) = self.trials.iter().position(|trial| trial.position == *position) {
            return Ok(known);
        }
        self.monitor.report_trial()?;
        self.smoother.blur = self.compute_blur(position);
        let fits = &self.scorer.fit(&self.smoother, self.monitor)?;
        let (score, self_weight) =
            (self.scorer.score(fits).min(1e300), self.scorer.compute_self_weight(fits));
        self.trials.push(Trial { position: position.clone(), score, self_weight });
        Ok(self.trials.len() - 1)
    }
}
