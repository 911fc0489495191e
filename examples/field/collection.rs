//! Evenly spaced real series in several families, with planted spikes, long faults and gaps.

use std::ops::Range;
use std::path::Path;

use ndarray::{Array1, ArrayView1, s};
use rand::prelude::*;
use rayon::prelude::*;
use robust_nw::RobustNw;

use crate::{Proportion, Result};

const SEED_COUNT: u64 = 3;
/// A shorter series gets no long fault.
const MIN_LONG_FAULT_ROWS: usize = 600;

struct Series {
    family: String,
    name: String,
    y: Array1<f64>,
}

/// One series with one seed.
struct Measurement {
    /// F1 on plain and on mild spikes, and the untouched rows dropped.
    spikes: [Proportion; 3],
    /// The rows dropped of a plateau and of garbage.
    long_faults: [Proportion; 2],
    /// The logarithm of the cleaned values' error over a straight line's, in gaps of 1 and of 6.
    log_ratios: [f64; 2],
}

fn read_series(path: &Path) -> Result<Vec<Series>> {
    let rows: Vec<(String, String, f64)> =
        csv::Reader::from_path(path)?.deserialize().collect::<csv::Result<_>>()?;
    let collect_series = |rows: &[(String, String, f64)]| Series {
        family: rows[0].0.clone(),
        name: rows[0].1.clone(),
        y: rows.iter().map(|row| row.2).collect(),
    };
    let mut series: Vec<Series> = rows.chunk_by(|a, b| a.1 == b.1).map(collect_series).collect();
    series.sort_by(|a, b| a.family.cmp(&b.family));
    Ok(series)
}

fn fit_series(y: &Array1<f64>) -> Result<RobustNw> {
    Ok(RobustNw::try_fit(&Array1::range(0.0, y.len() as f64, 1.0), y)?)
}

fn draw_signed(sizes: Range<f64>, rng: &mut StdRng) -> f64 {
    rng.random_range(sizes) * if rng.random() { 1.0 } else { -1.0 }
}

/// Moves 2% of the rows by `min_size` to twice that many local standard deviations, and gives F1.
fn measure_spikes(y: ArrayView1<'_, f64>, min_size: f64, rng: &mut StdRng) -> Result<Proportion> {
    let (mut planted, mut spiked): (Vec<usize>, _) = (Vec::new(), y.to_owned());
    while planted.len() < (y.len() / 50).max(2) {
        let row = rng.random_range(0..y.len());
        if planted.iter().all(|other| other.abs_diff(row) >= 3) {
            planted.push(row);
        }
    }
    for &row in &planted {
        let local_sd = y.slice(s![row.saturating_sub(12)..y.len().min(row + 13)]).std(0.0);
        spiked[row] += local_sd * draw_signed(min_size..2.0 * min_size, rng);
    }
    let model = fit_series(&spiked)?;
    let found_count = planted.iter().filter(|&&row| model.get_flags()[row].is_dropped()).count();
    Ok(Proportion { count: 2 * found_count, total: planted.len() + model.outliers().len() })
}

/// Moves one run by 3 to 30 times y's range: all together, or each row on its own.
fn measure_long_fault(y: ArrayView1<'_, f64>, is_plateau: bool, rng: &mut StdRng) -> Result<Proportion> {
    if y.len() < MIN_LONG_FAULT_ROWS {
        return Ok(Proportion::default());
    }
    let range = y.fold(f64::MIN, |max, &y| max.max(y)) - y.fold(f64::MAX, |min, &y| min.min(y));
    let length = rng.random_range(13..=y.len() / 30);
    let start = rng.random_range(0..=y.len() - length);
    let (mut faulty, offset) = (y.to_owned(), draw_signed(3.0..30.0, rng));
    for row in start..start + length {
        faulty[row] += range * if is_plateau { offset } else { draw_signed(3.0..30.0, rng) };
    }
    let model = fit_series(&faulty)?;
    Ok(Proportion::from_booleans(model.get_flags()[start..][..length].iter().map(|flag| flag.is_dropped())))
}

/// Removes 5% of the rows in gaps of `length`.
fn measure_gaps(y: ArrayView1<'_, f64>, length: usize, rng: &mut StdRng) -> Result<f64> {
    let (mut gapped, mut lines) = (y.to_owned(), Vec::new());
    while lines.len() < (y.len() / 20).max(length) {
        let start = rng.random_range(1..y.len() - length);
        if gapped.slice(s![start - 1..=start + length]).iter().all(|y| !y.is_nan()) {
            let slope = (y[start + length] - y[start - 1]) / (length + 1) as f64;
            lines.extend((0..length).map(|step| (start + step, y[start - 1] + slope * (step + 1) as f64)));
            gapped.slice_mut(s![start..start + length]).fill(f64::NAN);
        }
    }
    let cleaned = fit_series(&gapped)?.get_cleaned_values();
    let compute_error = |estimate: &dyn Fn(usize, f64) -> f64| {
        let squares: f64 = lines.iter().map(|&(row, line)| (estimate(row, line) - y[row]).powi(2)).sum();
        (squares / lines.len() as f64).sqrt() + 0.001 * y.std(0.0)
    };
    Ok((compute_error(&|row, _| cleaned[row]) / compute_error(&|_, line| line)).ln())
}

fn measure_series(series: &Series, seed: u64) -> Result<Measurement> {
    let name_hash = series.name.bytes().fold(seed, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte));
    let (y, rng) = (series.y.view(), &mut StdRng::seed_from_u64(name_hash));
    let untouched = Proportion { count: fit_series(&series.y)?.outliers().len(), total: y.len() };
    Ok(Measurement {
        spikes: [measure_spikes(y, 3.0, rng)?, measure_spikes(y, 1.5, rng)?, untouched],
        long_faults: [measure_long_fault(y, true, rng)?, measure_long_fault(y, false, rng)?],
        log_ratios: [measure_gaps(y, 1, rng)?, measure_gaps(y, 6, rng)?],
    })
}

/// The counts pooled, and the mean of the logarithms. A family without long faults has NaN for them.
fn measure_family(family: &[Series]) -> Result<[f64; 7]> {
    let trials = family
        .par_iter()
        .flat_map(|series| (0..SEED_COUNT).into_par_iter().map(|seed| measure_series(series, seed)));
    let results: Vec<Measurement> = trials.collect::<Result<_>>()?;
    Ok(std::array::from_fn(|index| match index {
        0..3 => results.iter().map(|result| result.spikes[index]).sum::<Proportion>().get_fraction(),
        3..5 => results.iter().map(|result| result.long_faults[index - 3]).sum::<Proportion>().get_fraction(),
        _ => results.iter().map(|result| result.log_ratios[index - 5]).sum::<f64>() / results.len() as f64,
    }))
}

pub fn print_report(path: &Path) -> Result {
    println!(
        "\n| collection | F1, plain spikes | mild | untouched rows dropped | plateaus dropped | garbage | error in gaps of 1 | of 6 |"
    );
    println!("|{}", " --- |".repeat(8));
    let print_row = |name: &str, [plain, mild, fractions @ .., single, six]: [f64; 7]| {
        let [untouched, plateaus, garbage] = fractions.map(|fraction| 100.0 * fraction);
        let [single, six] = [single, six].map(f64::exp);
        println!(
            "| {name} | {plain:.3} | {mild:.3} | {untouched:.2}% | {plateaus:.1}% | {garbage:.1}% | {single:.3} | {six:.3} |"
        );
    };
    let mut results = Vec::new();
    for family in read_series(path)?.chunk_by(|a, b| a.family == b.family) {
        results.push(measure_family(family)?);
        print_row(&family[0].family, results[results.len() - 1]);
    }
    let average_column = |index: usize| {
        let values: Vec<f64> =
            results.iter().map(|result| result[index]).filter(|value| !value.is_nan()).collect();
        values.iter().sum::<f64>() / values.len() as f64
    };
    print_row("all", std::array::from_fn(average_column));
    Ok(())
}
