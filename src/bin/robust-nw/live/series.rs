//! The filters of one group, and recovery from wrong timestamps.

use robust_nw::{Live, Reading};

use crate::clock::FoldResolver;
use crate::input::dates::DAY;

/// A step this many times longer than the previous one may be a wrong timestamp, so it can be undone.
const JUMP_RATIO: f64 = 2.0;

/// How a row whose x is less than the previous one was handled.
pub enum Reversal {
    /// The previous x was a forward jump, and its row is now treated as missing.
    JumpUndone,
    /// This row is treated as missing.
    Rejected,
    /// The rows continue from an earlier time, so the filters start again.
    Restarted,
}

/// The state before a forward jump.
struct Checkpoint {
    filters: Vec<Live>,
    last_x: f64,
    /// The rows pushed since, from the jump's own.
    row_count: usize,
}

pub struct Series {
    /// One for each y.
    filters: Vec<Live>,
    last_x: f64,
    /// The last positive step in x.
    last_step: f64,
    /// The x of the previous row, if it was rejected.
    rejected_x: Option<f64>,
    checkpoint: Option<Checkpoint>,
    pub fold_resolver: FoldResolver,
}

impl Series {
    pub fn new(filters: &[Live]) -> Self {
        Self {
            filters: filters.to_vec(),
            last_x: f64::MIN,
            last_step: 0.0,
            rejected_x: None,
            checkpoint: None,
            fold_resolver: FoldResolver::default(),
        }
    }

    /// Moves a time of day to the day of the previous row, or to the next one if it would be over 12 hours earlier.
    pub fn unwrap_time_of_day(&self, x: f64) -> f64 {
        x + DAY * ((self.last_x - x) / DAY - 0.5).ceil().max(0.0)
    }

    /// Pushes one row, and appends each answered row to `answers`, with a reading for each y.
    pub fn push_row(
        &mut self,
        mut x: f64,
        y: &[f64],
        new_filters: &[Live],
        answers: &mut Vec<Vec<Reading>>,
    ) -> robust_nw::Result<Option<Reversal>> {
        let mut reversal = None;
        if x < self.last_x {
            // Nothing shows which of the first two timestamps is wrong.
            let is_second_row =
                self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.last_x == f64::MIN);
            if let Some(checkpoint) =
                self.checkpoint.take_if(|checkpoint| !is_second_row && checkpoint.last_x <= x)
            {
                self.restore_checkpoint(checkpoint)?;
                reversal = Some(Reversal::JumpUndone);
            } else if is_second_row || self.rejected_x.is_some_and(|rejected_x| rejected_x < x) {
                self.restart_filters(new_filters, answers);
                reversal = Some(Reversal::Restarted);
            } else {
                (self.rejected_x, x, reversal) = (Some(x), f64::NAN, Some(Reversal::Rejected));
            }
        }
        if !x.is_nan() {
            let step = x - self.last_x;
            self.checkpoint = (step > JUMP_RATIO * self.last_step).then(|| Checkpoint {
                filters: self.filters.clone(),
                last_x: self.last_x,
                row_count: 0,
            });
            if step > 0.0 && self.last_x > f64::MIN {
                self.last_step = step;
            }
            (self.last_x, self.rejected_x) = (x, None);
        }
        if let Some(checkpoint) = &mut self.checkpoint {
            checkpoint.row_count += 1;
        }
        let readings = self.filters.iter_mut().zip(y).map(|(filter, &y)| filter.push(x, y));
        let readings: Vec<Option<Reading>> = readings.collect::<Result<_, _>>()?;
        answers.extend(readings.into_iter().collect::<Option<Vec<Reading>>>());
        Ok(reversal)
    }

    /// Replays the rows since the checkpoint as missing. Their answers were already written.
    fn restore_checkpoint(&mut self, checkpoint: Checkpoint) -> robust_nw::Result<()> {
        (self.filters, self.last_x, self.last_step) = (checkpoint.filters, checkpoint.last_x, 0.0);
        for filter in &mut self.filters {
            (0..checkpoint.row_count).try_for_each(|_| filter.push(f64::NAN, f64::NAN).map(drop))?;
        }
        Ok(())
    }

    /// Answers every waiting row, and continues with `new_filters`.
    pub fn restart_filters(&mut self, new_filters: &[Live], answers: &mut Vec<Vec<Reading>>) {
        let old = std::mem::replace(self, Self::new(new_filters));
        let columns: Vec<Vec<Reading>> = old.filters.into_iter().map(Live::finish).collect();
        answers.extend((0..columns[0].len()).map(|row| columns.iter().map(|column| column[row]).collect()));
    }
}
