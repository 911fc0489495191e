//! Fits a model for each group and each y. Models are dropped batch by batch, so many groups take little memory.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rayon::prelude::*;
use robust_nw::{Builder, Error, RobustNw, Screening, Stage};

use crate::data::{self, Data};
use crate::input::quote_text;

/// The groups that are fitted in parallel.
const MAX_BATCH_SIZE: usize = 256;
/// A batch's grids have at most this many rows together, unless it is one group.
const MAX_BATCH_GRID_ROWS: usize = 1 << 16;
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

pub struct GroupFit {
    pub group: usize,
    pub y_index: usize,
    /// An empty group or a dead channel is an error here, and does not stop the other fits.
    pub model: Result<RobustNw, Error>,
}

impl GroupFit {
    /// The start of a message about this fit; empty if it is the only one.
    pub fn format_prefix(&self, data: &Data) -> String {
        let y_name = (data.y.len() > 1).then(|| data.y[self.y_index].field.name.as_str().into());
        let names: Vec<String> =
            data.iter_group_names(self.group).chain(y_name).map(|name| quote_text(&name)).collect();
        if names.is_empty() { String::new() } else { names.join(", ") + ": " }
    }
}

/// The rows that a time spans at the median spacing of `x`, and at least 1.
fn count_rows(seconds: f64, mut x: Vec<f64>) -> usize {
    x.sort_by(f64::total_cmp);
    let mut steps: Vec<f64> = x.array_windows().map(|[a, b]| b - a).filter(|&step| step > 0.0).collect();
    steps.sort_by(f64::total_cmp);
    steps.get(steps.len() / 2).map_or(1, |step| (seconds / step).round().max(1.0) as usize)
}

fn fit_group(data: &Data, builder: &Builder<Screening>, group: usize, y_index: usize) -> Result<GroupFit> {
    let (rows, screening) = (data.groups.get_rows(group), data.roles.rules[y_index].screening);
    let burst_length =
        data.roles.burst_seconds.map(|seconds| count_rows(seconds, data.x[0].gather_values(rows)));
    let mut builder =
        builder.clone().screening(burst_length.into_iter().fold(screening, Screening::longest_burst));
    if let Some(weights) = &data.weights {
        builder = builder.weights(&weights.gather_values(rows));
    }
    match builder.fit(&data::gather_points(&data.x, rows), &data.y[y_index].gather_values(rows)) {
        model @ (Ok(_) | Err(Error::NoRows { .. } | Error::NoValidRows { .. })) => {
            Ok(GroupFit { group, y_index, model })
        }
        Err(error) => bail!(error),
    }
}

/// Runs `evaluate` on each group's fits in parallel, and passes the results to `consume` in group order.
pub fn for_each_group<Evaluation: Send>(
    data: &Data,
    builder: Builder<Screening>,
    grid_row_count: usize,
    evaluate: impl Fn(&[GroupFit]) -> Result<Evaluation> + Sync,
    mut consume: impl FnMut(Vec<GroupFit>, Evaluation) -> Result<()>,
) -> Result<()> {
    let bar = create_progress_bar(data.groups.len() * data.y.len())?;
    let builder = report_progress(builder, bar.clone());
    let process_group = |group: usize| -> Result<(Vec<GroupFit>, Evaluation)> {
        let fits = (0..data.y.len()).into_par_iter().map(|y_index| fit_group(data, &builder, group, y_index));
        let fits: Vec<GroupFit> = fits.inspect(|_| bar.inc(1)).collect::<Result<_>>()?;
        evaluate(&fits).map(|evaluation| (fits, evaluation))
    };
    let batch_size = (MAX_BATCH_GRID_ROWS / grid_row_count.max(1)).clamp(1, MAX_BATCH_SIZE);
    let (mut has_model, mut first_error) = (false, None);
    let result = (0..data.groups.len()).step_by(batch_size).try_for_each(|start| {
        let batch: Vec<_> =
            (start..data.groups.len().min(start + batch_size)).into_par_iter().map(process_group).collect();
        batch.into_iter().try_for_each(|result| {
            let (fits, evaluation) = result?;
            has_model |= fits.iter().any(|fit| fit.model.is_ok());
            first_error = first_error.take().or_else(|| fits[0].model.as_ref().err().cloned());
            consume(fits, evaluation)
        })
    });
    bar.finish_and_clear();
    result?;
    match first_error.filter(|_| !has_model) {
        Some(Error::NoRows { .. }) => bail!("no usable rows: each lacks x or y, or has weight 0"),
        Some(error) => Err(error.into()),
        None => Ok(()),
    }
}

fn create_progress_bar(fit_count: usize) -> Result<ProgressBar> {
    let template =
        if fit_count > 1 { "{bar:30} {pos}/{len} fits, {elapsed}" } else { "{spinner} {elapsed} {msg}" };
    let bar = ProgressBar::with_draw_target(Some(fit_count as u64), ProgressDrawTarget::hidden());
    Ok(bar.with_style(ProgressStyle::with_template(template)?))
}

/// The bar stays hidden for [`PROGRESS_DELAY`].
fn report_progress(builder: Builder<Screening>, bar: ProgressBar) -> Builder<Screening> {
    builder.progress(move |progress| {
        if bar.elapsed() > PROGRESS_DELAY {
            if bar.is_hidden() {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.set_message(match progress.stage {
                Stage::Screening => format!("screening, trial {}", progress.trials),
                Stage::BlurSearch => format!("choosing the blur, trial {}", progress.trials),
                _ => format!("the curve, at {} of {} points", progress.done, progress.total),
            });
        }
        ControlFlow::Continue(())
    })
}
