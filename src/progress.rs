//! Reports from long work, and cancelling it.

use std::cell::Cell;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::parallel::{self, GRAIN_SIZE};

/// A shorter job is not reported, and so cannot be cancelled.
const MIN_REPORTED_STEPS: usize = 4 * GRAIN_SIZE;
/// About the steps between two reports: a tenth of a second or so.
const STEPS_PER_REPORT: usize = 1 << 26;
/// The jobs between two reports must still keep the threads busy.
const MIN_JOBS_PER_REPORT: usize = 16;

/// What is being done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Finding the outliers.
    Screening,
    /// Choosing the blur and the degree.
    BlurSearch,
    /// Computing the curve, its bands or the scores of a fitted model.
    Evaluating,
}

/// A report from running work. See [`Builder::progress`](crate::Builder::progress).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// The trial fits made so far. How many more are needed depends on what they find.
    pub trials: usize,
    /// The points finished in the pass under way. Some work takes several passes.
    pub done: usize,
    /// The distinct points of that pass; 0 between passes.
    pub total: usize,
}

#[derive(Clone)]
pub(crate) struct Callback(pub Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>);

impl fmt::Debug for Callback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Callback")
    }
}

/// Counts one call's work and reports it.
pub(crate) struct Monitor {
    callback: Option<Callback>,
    progress: Cell<Progress>,
}

impl Monitor {
    pub fn new(callback: Option<Callback>) -> Self {
        Self {
            callback,
            progress: Cell::new(Progress { stage: Stage::BlurSearch, trials: 0, done: 0, total: 0 }),
        }
    }

    /// Runs `work` without a callback, so it cannot be cancelled.
    pub fn run_unmonitored<R>(work: impl FnOnce(&Self) -> Result<R>) -> R {
        work(&Self::new(None)).unwrap_or_else(|error| unreachable!("only a callback can stop this: {error}"))
    }

    pub fn enter_stage(&self, stage: Stage) {
        self.progress.update(|progress| Progress { stage, ..progress });
    }

    /// Called before each trial fit.
    pub fn report_trial(&self) -> Result<()> {
        let progress = self.progress.get();
        self.progress.set(Progress { trials: progress.trials + 1, ..progress });
        self.report(progress)
    }

    /// Runs `work` on threads for jobs of `job_size` points, and `total` in all, which take `steps` a point.
    /// Reports come between rounds of jobs, so the callback is never run twice at once.
    pub fn for_each<J: Send>(
        &self,
        [job_size, total]: [usize; 2],
        steps: usize,
        mut jobs: impl Iterator<Item = J>,
        work: impl Fn(J) + Sync,
    ) -> Result<()> {
        let all_steps = if total > job_size { total.saturating_mul(steps) } else { 0 };
        if self.callback.is_none() || all_steps < MIN_REPORTED_STEPS {
            parallel::map_jobs(all_steps, jobs, &work);
            return Ok(());
        }
        let per_round = (STEPS_PER_REPORT / steps / job_size).max(MIN_JOBS_PER_REPORT);
        for done in (0..total).step_by(per_round * job_size) {
            let progress = Progress { done, total, ..self.progress.get() };
            // A trial fit has just been reported.
            if done > 0 || progress.stage == Stage::Evaluating {
                self.report(progress)?;
            }
            parallel::map_jobs(all_steps, jobs.by_ref().take(per_round), &work);
        }
        Ok(())
    }

    fn report(&self, progress: Progress) -> Result<()> {
        match &self.callback {
            Some(Callback(callback)) if callback(progress).is_break() => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}
