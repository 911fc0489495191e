//! Hourly demand on power grids, whose gross errors the publishers' rules labelled.

use std::path::Path;

use rayon::prelude::*;
use robust_nw::{Flag, RobustNw};

use crate::records::{self, Channel};
use crate::{Proportion, Result};

/// A grid that loses this many good hours in a row has lost part of its signal.
const LOST_RUN_LENGTH: usize = 5;

/// The gross errors dropped, and dropped or marked; the good hours dropped, and marked; and whether a run was lost.
fn measure_channel(channel: &Channel) -> Result<[Proportion; 5]> {
    let model = RobustNw::try_fit(&channel.seconds, &channel.readings)?;
    let rows = channel.labels.iter().copied().zip(model.get_flags().iter().copied());
    let rows: Vec<(f64, Flag)> = rows.filter(|&(_, flag)| flag != Flag::Missing).collect();
    let count = |label: f64, test: fn(Flag) -> bool| {
        Proportion::from_booleans(rows.iter().filter(|row| row.0 == label).map(|row| test(row.1)))
    };
    let is_lost = |run: &[(f64, Flag)]| run.iter().all(|&(label, flag)| label == 0.0 && flag.is_dropped());
    Ok([
        count(1.0, Flag::is_dropped),
        count(1.0, |flag| flag.is_dropped() || flag.is_marked()),
        count(0.0, Flag::is_dropped),
        count(0.0, Flag::is_marked),
        Proportion::from_booleans([rows.windows(LOST_RUN_LENGTH).any(is_lost)]),
    ])
}

pub fn print_report(path: &Path, is_by_channel: bool) -> Result {
    let channels = records::read_channels(path)?;
    let results: Vec<[Proportion; 5]> = channels.par_iter().map(measure_channel).collect::<Result<_>>()?;
    println!(
        "\n| grids | gross errors dropped | dropped or marked | good hours dropped | marked | grids that lose a run |"
    );
    println!("|{}", " --- |".repeat(6));
    let print_row = |name: &str, [dropped, found, lost, marked, runs]: [Proportion; 5]| {
        println!(
            "| {name} | {dropped} | {found} | {lost:.3} | {marked:.3} | {} of {} |",
            runs.count, runs.total
        );
    };
    if is_by_channel {
        channels.iter().zip(&results).for_each(|(channel, &result)| print_row(&channel.name, result));
    }
    print_row("default", std::array::from_fn(|index| results.iter().map(|result| result[index]).sum()));
    Ok(())
}
