//! The flag on one reading.
//!
//! Most readings are near their forecast, and pass at once. One that is not starts a step if the rows
//! around it agree for long enough. Otherwise the batch screening is asked, on the latest rows.

use std::collections::VecDeque;

use super::LiveBuilder;
use crate::noise::{ROUNDING, SD_PER_MEAN};
use crate::robust::{SENTINEL_MIN_DISTANCE, WindowResult};
use crate::stats;

/// The earlier rows that the screening is shown, and the later ones beyond the longest burst.
const HISTORY: usize = 128;
const BEYOND_BURST: usize = 16;
/// The rows over which the size of the misses is averaged.
const SIZE_MEMORY: u64 = 32;
/// With fewer rows than this, that size may come from bad ones.
const WARMING_ROWS: u64 = 16;
/// A reading within this many standard deviations of its forecast passes, as does one within the threshold.
const GATE: f64 = 4.0;
/// A feed gives the noise far more chances than the rows that the screening is shown, so its threshold
/// is raised by this factor, to about that of a few thousand rows.
const LONG_RUN: f64 = 1.25;
/// Once the screening has found the noise symmetric, a reading this far out needs no second look,
/// for a quarter as many rows as there have been and at most this many.
const OBVIOUS: f64 = 10.0;
const LONGEST_TRUST: u64 = 2048;
/// Two rows of one run differ by under this fraction of their distance from the forecast, or by noise.
const ALIKE: f64 = 0.25;
/// The longest run that is not a step when there is no delay. Two spikes often agree by chance.
const UNDELAYED_BURST: usize = 2;
/// Scores are cut off here.
const FURTHEST: f64 = 1e100;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Outcome {
    Good,
    Bad,
    /// It is good, and the curve starts afresh from these earlier rows.
    Step(Vec<[f64; 2]>),
    /// The first rows were misjudged. All that was learnt is to be learnt again from these.
    Relearn {
        earlier: Vec<[f64; 2]>,
        is_good: bool,
    },
}

impl Outcome {
    #[inline]
    pub fn is_good(&self) -> bool {
        !matches!(self, Self::Bad | Self::Relearn { is_good: false, .. })
    }
}

/// What the earlier rows lead one to expect.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    pub value: f64,
    /// A miss times this is the size that it would have from a perfect forecast.
    pub sureness: f64,
}

impl Expected {
    #[inline]
    pub fn residual(self, y: f64) -> f64 {
        (y - self.value).clamp(f64::MIN, f64::MAX) * self.sureness
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Judge {
    /// The latest rows, good or bad, but for codes and invalid ones.
    pub history: VecDeque<[f64; 2]>,
    /// How many of the last of them are bad.
    pub bad_run: usize,
    /// All the rows that have been in it.
    pub rows: u64,
    /// The mean size of the latest good rows' misses, and how many there have been.
    pub size: f64,
    pub abs_residuals: u64,
    /// The minimum standard deviation and the threshold, as the screening last found them.
    pub floor: f64,
    pub threshold: f64,
    /// The noise is taken to be symmetric until there have been this many rows.
    pub trusted_until: u64,
    /// The minimum and the maximum of 0 and the good readings.
    pub extremes: [f64; 2],
}

impl Judge {
    /// The standard deviation of the noise about a level.
    #[inline]
    pub(super) fn sd(&self, level: f64) -> f64 {
        (SD_PER_MEAN * self.size).max(self.floor).max(ROUNDING * level.abs()).clamp(1e-290, f64::MAX)
    }

    /// Takes a miss into the size of the noise.
    #[inline]
    pub(super) fn learn(&mut self, residual: f64) {
        self.abs_residuals = self.abs_residuals.saturating_add(1);
        self.size +=
            (residual.abs().min(f64::MAX) - self.size) * (self.abs_residuals.min(SIZE_MEMORY) as f64).recip();
    }

    /// The outcome and the score of a row. `expected` is `None` before any good row.
    #[inline]
    pub(super) fn judge(
        &mut self,
        settings: &LiveBuilder,
        row @ [_, y]: [f64; 2],
        expected: Option<Expected>,
        later: &VecDeque<[f64; 2]>,
    ) -> (Outcome, f64) {
        let screening = &settings.screening;
        self.floor = self.floor.max(screening.noise_floor);
        let score = expected.filter(|_| self.abs_residuals > 2).map_or(0.0, |expected| {
            (expected.residual(y) / self.sd(expected.value)).clamp(-FURTHEST, FURTHEST)
        });
        let gate = if screening.review {
            screening.threshold.map_or(self.threshold.max(GATE), |given| given.min(GATE))
        } else {
            screening.factor.sqrt()
        };
        if !screening.is_in_range(y) {
            return (Outcome::Bad, score);
        }
        if score.abs() <= gate && self.rows >= WARMING_ROWS {
            self.remember(row, true);
            return (Outcome::Good, score);
        }
        let later =
            later.iter().copied().filter(|&[x, y]| !x.is_nan() && !y.is_nan() && screening.is_in_range(y));
        let later = later.take(screening.longest_burst + BEYOND_BURST).collect();
        self.look_closer(&Case {
            settings,
            row,
            level: expected.map_or(y, |expected| expected.value),
            score,
            later,
        })
    }

    #[inline]
    fn remember(&mut self, row: [f64; 2], is_good: bool) {
        if self.history.len() >= HISTORY.max(self.bad_run + 1) {
            self.history.pop_front();
        }
        self.history.push_back(row);
        self.bad_run = if is_good { 0 } else { self.bad_run + 1 };
        self.rows = self.rows.saturating_add(1);
    }

    #[cold]
    fn look_closer(&mut self, case: &Case<'_>) -> (Outcome, f64) {
        let Case { settings: LiveBuilder { screening, delay, .. }, row, score, .. } = *case;
        let may_drop =
            screening.direction.includes_side(score > 0.0) && (screening.review || screening.passes > 0);
        if may_drop && screening.review && screening.valid_range.is_none() && self.is_code(case) {
            return (Outcome::Bad, score);
        }
        let longest = if *delay == 0 { UNDELAYED_BURST } else { *delay }.min(screening.longest_burst);
        let [before, after] = self.run_around(case);
        let is_back = |row: &[f64; 2]| (row[1] - case.level) / (case.row[1] - case.level) < ALIKE;
        // The run ends with a jump back, as far as can be seen, perhaps past one more bad row.
        let ends =
            case.later.get(after).is_none_or(is_back) || case.later.get(after + 1).is_some_and(is_back);
        let (outcome, score) = if self.rows < WARMING_ROWS && self.bad_run <= longest {
            self.warming(case)
        } else if before + 1 + after > longest && (may_drop || after > 0) && score.abs() > GATE {
            // The new level may have larger noise, which the screening cannot learn from so few rows.
            let run = self.latest(before);
            if let [.., [_, first], [_, second]] = run[..] {
                self.size = self.size.max((0.5 * first + 0.5 * row[1] - second).abs().min(f64::MAX));
            }
            (Outcome::Step(run), score)
        } else if case.later.is_empty() && self.follows_outage(case) {
            (Outcome::Step(Vec::new()), score)
        } else if self.bad_run > longest + 1 {
            // So many rows cannot all be bad: the curve has bent sharply, or the noise has grown.
            let run = self.latest(self.bad_run);
            self.size = stats::compute_median(
                &mut run
                    .windows(2)
                    .map(|pair| (pair[1][1] - pair[0][1]).abs().min(f64::MAX))
                    .collect::<Vec<_>>(),
            )
            .max(self.size);
            (Outcome::Step(run), score)
        } else if !may_drop {
            (Outcome::Good, score)
        } else if !screening.review {
            // The paper's σ is that of all the rows.
            self.learn(score * self.sd(case.level));
            (Outcome::Bad, score)
        } else if ends && self.is_obvious(case) {
            (Outcome::Bad, score)
        } else {
            self.consult(case, if ends { after } else { 0 })
        };
        self.remember(row, outcome.is_good());
        (outcome, score)
    }

    fn latest(&self, count: usize) -> Vec<[f64; 2]> {
        self.history.iter().skip(self.history.len() - count).copied().collect()
    }

    /// One exact value, repeated, and absurd. Any other shift may be real.
    fn is_code(&self, case: &Case<'_>) -> bool {
        let last_bad = self.history.back().filter(|_| self.bad_run > 0);
        last_bad.into_iter().chain(case.later.first()).any(|beside| beside[1] == case.row[1])
            && self.is_absurd(case.row[1])
    }

    /// Whether the reading is many times the size of the usual ones.
    fn is_absurd(&self, y: f64) -> bool {
        let sizes = stats::sort_values(self.history.iter().filter(|row| row[1] != y).map(|row| row[1].abs()));
        sizes
            .get(sizes.len() * 9 / 10)
            .is_some_and(|&usual| usual > 0.0 && y.abs() > 0.5 * SENTINEL_MIN_DISTANCE * usual)
    }

    /// Whether the gap before it is longer than the latest rows took, so that the level may be anywhere.
    fn follows_outage(&self, case: &Case<'_>) -> bool {
        let mut indices = self.history.iter().rev().skip(self.bad_run).map(|row| row[0]);
        let (Some(last), Some(first)) = (indices.next(), indices.nth(SIZE_MEMORY as usize)) else {
            return false;
        };
        first < last && case.row[0] - last > last - first && !self.is_absurd(case.row[1])
    }

    /// How many bad rows before it, and rows after it, carry on at its level.
    fn run_around(&self, case: &Case<'_>) -> [usize; 2] {
        let residual = case.row[1] - case.level;
        let tolerance = (ALIKE * residual.abs()).max(GATE * self.sd(case.level));
        let length = |rows: &mut dyn Iterator<Item = &[f64; 2]>| {
            let mut last = case.row[1];
            rows.take_while(|&&[_, y]| {
                (y - std::mem::replace(&mut last, y)).abs() < tolerance && (y - case.level) / residual > 0.5
            })
            .count()
        };
        [length(&mut self.history.iter().rev().take(self.bad_run)), length(&mut case.later.iter())]
    }

    fn is_obvious(&self, case: &Case<'_>) -> bool {
        let min = case.settings.screening.threshold.map_or(OBVIOUS, |threshold| OBVIOUS.max(2.0 * threshold));
        self.rows < self.trusted_until && case.score.abs() > min
    }

    /// The screening's flags on the rows around this one, short of some just `before` and `after` it.
    fn opinion(&mut self, case: &Case<'_>, [before, after]: [usize; 2]) -> WindowResult {
        let earlier = self.history.len() - before;
        let rows = self.history.iter().take(earlier).chain([&case.row]).chain(&case.later[after..]);
        let opinion = WindowResult::new(rows.copied(), earlier, &case.settings.screening);
        self.floor = opinion.floor;
        opinion
    }

    fn consult(&mut self, case: &Case<'_>, run_after: usize) -> (Outcome, f64) {
        // The rest of its run is hidden, or would vouch for it. Older bad rows may show a pattern.
        let earlier = self.history.len() - self.bad_run;
        let opinion = self.opinion(case, [self.bad_run, run_after]);
        let threshold = case.settings.screening.threshold.unwrap_or(LONG_RUN * opinion.threshold);
        self.threshold = threshold.min(OBVIOUS);
        // Only later rows can show that a reading is part of a real feature.
        let is_feature = case.later.len() - run_after >= UNDELAYED_BURST && !opinion.is_dropped[earlier];
        let is_bad = opinion.score.abs() > threshold && !is_feature;
        if is_bad && opinion.is_symmetric {
            self.trusted_until = self.rows.saturating_add((self.rows / 4).min(LONGEST_TRUST));
        } else if case.score.abs() > OBVIOUS {
            self.trusted_until = 0;
        }
        (if is_bad { Outcome::Bad } else { Outcome::Good }, opinion.score)
    }

    /// The first rows are screened all together, if any of them jumps.
    fn warming(&mut self, case: &Case<'_>) -> (Outcome, f64) {
        let rows: Vec<[f64; 2]> =
            self.history.iter().chain([&case.row]).chain(&case.later).copied().collect();
        let mut moves: Vec<f64> = rows.windows(2).map(|pair| (pair[1][1] - pair[0][1]).abs()).collect();
        if !case.settings.screening.review
            || stats::find_min_max(&moves).1 <= OBVIOUS * stats::compute_median(&mut moves)
        {
            return (Outcome::Good, case.score);
        }
        let opinion = self.opinion(case, [0; 2]);
        let kept = self.history.iter().zip(&opinion.is_dropped).filter(|row| !row.1);
        let (earlier, is_good) = (kept.map(|row| *row.0).collect(), !opinion.is_dropped[self.history.len()]);
        (Outcome::Relearn { earlier, is_good }, opinion.score)
    }
}

/// A row that needs a closer look.
struct Case<'a> {
    settings: &'a LiveBuilder,
    row: [f64; 2],
    /// Its forecast.
    level: f64,
    score: f64,
    /// The valid rows that have come since.
    later: Vec<[f64; 2]>,
}
