//! Sensor records whose faults their keepers marked.

use std::path::Path;

use robust_nw::{Live, RobustNw};

use crate::records::{Channel, read_channels};
use crate::{Proportion, Result, tables};

const MAX_SHORT_FAULT_LENGTH: usize = 12;
const SENTINELS: [f64; 2] = [-9999.0, 7999.0];

/// The rows over 3σ from the median of the 11 around them, with σ from their median deviation.
fn run_hampel(channel: &Channel) -> Result<Vec<usize>> {
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let y = &channel.readings;
    let is_outlier = |&row: &usize| {
        let window = &y[row.saturating_sub(5)..y.len().min(row + 6)];
        let centre = median(window.to_vec());
        (y[row] - centre).abs() > 3.0 * 1.4826 * median(window.iter().map(|y| (y - centre).abs()).collect())
    };
    Ok((0..y.len()).filter(is_outlier).collect())
}

fn run_default_fit(channel: &Channel) -> Result<Vec<usize>> {
    Ok(RobustNw::try_fit(&channel.seconds, &channel.readings)?.outliers().to_vec())
}

fn run_live_filter(channel: &Channel, delay: usize) -> Result<Vec<usize>> {
    let (mut live, mut readings) = (Live::builder().delay(delay).build()?, Vec::new());
    for (&x, &y) in channel.seconds.iter().zip(&channel.readings) {
        readings.extend(live.push(x, y)?);
    }
    Ok(readings
        .into_iter()
        .chain(live.finish())
        .filter(|reading| reading.outlier)
        .map(|reading| reading.row)
        .collect())
}

/// The fractions dropped of short faults, good rows, sentinels and long faults.
fn compute_fractions(channel: &Channel, flagged: &[usize]) -> [Proportion; 4] {
    let runs = channel.labels.chunk_by(|a, b| a == b);
    let run_lengths: Vec<usize> = runs.flat_map(|run| std::iter::repeat_n(run.len(), run.len())).collect();
    let among = |is_counted: &dyn Fn(usize) -> bool| {
        let rows = (0..channel.labels.len()).filter(|&row| is_counted(row));
        Proportion::from_booleans(rows.map(|row| flagged.binary_search(&row).is_ok()))
    };
    [
        among(&|row| channel.labels[row] == 1.0 && run_lengths[row] <= MAX_SHORT_FAULT_LENGTH),
        among(&|row| channel.labels[row] == 0.0),
        among(&|row| SENTINELS.contains(&channel.readings[row])),
        among(&|row| channel.labels[row] == 1.0 && run_lengths[row] > MAX_SHORT_FAULT_LENGTH),
    ]
}

pub fn print_report(directory: &Path, is_by_channel: bool) -> Result {
    let records: Vec<Vec<Channel>> =
        tables::list_files(directory)?.iter().map(|path| read_channels(path)).collect::<Result<_>>()?;
    println!("\n| sensors | short faults found | good rows flagged | sentinels found | long faults found |");
    println!("|{}", " --- |".repeat(5));
    let print = |name: &str, [short, good, codes, long]: [Proportion; 4]| {
        println!("| {name} | {short} | {good} | {codes} | {long} |");
    };
    type Method = fn(&Channel) -> Result<Vec<usize>>;
    for (name, method) in [
        ("default", run_default_fit as Method),
        ("`Live`, delay 12", |channel| run_live_filter(channel, 12)),
        ("`Live`, no delay", |channel| run_live_filter(channel, 0)),
        ("Hampel filter", run_hampel),
    ] {
        let mut all = Vec::new();
        for channel in records.iter().flatten() {
            all.push(compute_fractions(channel, &method(channel)?));
            if is_by_channel && name == "default" {
                print(&channel.name, all[all.len() - 1]);
            }
        }
        print(name, std::array::from_fn(|kind| all.iter().map(|fractions| fractions[kind]).sum()));
    }
    Ok(())
}
