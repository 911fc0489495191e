//! The live filter, beside an exponential moving average that has every advantage.

use std::ops::Range;

use rayon::prelude::*;
use robust_nw::{Live, Reading};

use crate::samples::{Cell, Design, Kind, Sample, Truth, list_cells};
use crate::scoring::{Measurement, compute_median, compute_percent, compute_score, find_worst_ratio};

fn filter(sample: &Sample, delay: usize) -> Vec<Reading> {
    let mut live = Live::builder().delay(delay).build().expect("the delay is valid");
    let rows = sample.x.iter().zip(&sample.y);
    let mut readings: Vec<Reading> =
        rows.filter_map(|(x, &y)| live.push(x[0], y).expect("x ascends")).collect();
    readings.extend(live.finish());
    readings
}

/// The root mean squared distance from the truth, at the rows from 0.05 on.
fn compute_error(cell: &Cell, sample: &Sample, curve: impl Iterator<Item = f64>) -> f64 {
    let scored = sample.x.iter().zip(curve).filter(|(x, _)| x[0] >= 0.05);
    let squares: Vec<f64> = scored.map(|(x, value)| (value - (cell.truth.value)(x)).powi(2)).collect();
    (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()
}

/// The error of the average with the best of 60 rates.
fn find_best_average_error(cell: &Cell, sample: &Sample) -> f64 {
    let with_rate = |rate: f64| {
        let step = |level: &mut f64, y: &f64| {
            *level += rate * (y - *level);
            Some(*level)
        };
        compute_error(cell, sample, sample.y.iter().scan(sample.y[0], step))
    };
    (0..60).map(|step| with_rate(0.9f64.powi(step))).fold(f64::INFINITY, f64::min)
}

fn measure(cell: Cell, delay: usize, seeds: Range<u64>) -> Measurement {
    let clean = Cell { kind: Kind::Clean, ..cell };
    let average =
        compute_median(seeds.clone().map(|seed| find_best_average_error(&clean, &clean.sample(seed))));
    let (mut flagged, mut missed) = ([0; 2], [0; 2]);
    let errors = seeds.map(|seed| {
        let sample = cell.sample(seed);
        let readings = filter(&sample, delay);
        for (reading, &is_bad) in readings.iter().zip(&sample.is_bad) {
            let counts = if is_bad { &mut missed } else { &mut flagged };
            *counts = [counts[0] + usize::from(reading.outlier != is_bad), counts[1] + 1];
        }
        compute_error(&cell, &sample, readings.iter().map(|reading| reading.fitted))
    });
    Measurement { cell, ratio: compute_median(errors) / average, flagged, missed }
}

pub fn measure_all(curves: &[Truth], kind: Kind, delay: usize, seeds: Range<u64>) -> Vec<Measurement> {
    let cells = list_cells(curves, &[1000, 10_000], &[kind], Design::Even);
    cells.into_par_iter().map(|cell| measure(cell, delay, seeds.clone())).collect()
}

pub fn print_report(curves: &[Truth], seeds: Range<u64>) {
    crate::print_header(
        ["`Live`", "error over the average's", "worst cell", "good rows flagged", "outliers missed"]
            .map(String::from),
    );
    for (delay, kinds) in
        [(0, &[Kind::Clean, Kind::Spikes][..]), (12, &[Kind::Clean, Kind::Spikes, Kind::Mild, Kind::Bursts])]
    {
        for &kind in kinds {
            let measurements = measure_all(curves, kind, delay, seeds.clone());
            let missed = compute_percent(&measurements, |measurement| measurement.missed);
            println!(
                "| delay {delay}, {kind:?} | {:.3} | {:.2} | {:.3}% | {} |",
                compute_score(&measurements, |_| true),
                find_worst_ratio(&measurements),
                compute_percent(&measurements, |measurement| measurement.flagged),
                if missed.is_nan() { String::new() } else { format!("{missed:.2}%") },
            );
        }
    }
}

#[test]
fn live_filter_beats_tuned_average() {
    let with = |kind, delay| measure_all(&crate::samples::CURVES, kind, delay, 0..5);
    assert!(
        compute_score(&with(Kind::Clean, 0), |_| true) <= 0.85
            && compute_score(&with(Kind::Spikes, 0), |_| true) <= 0.85
    );
    let delayed = with(Kind::Spikes, 12);
    assert!(
        compute_percent(&delayed, |measurement| measurement.flagged) <= 0.2
            && compute_percent(&delayed, |measurement| measurement.missed) <= 3.0
    );
}
