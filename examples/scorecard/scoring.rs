//! A smoother's error on a cell, relative to the oracle's.

use robust_nw::{Builder, NadarayaWatson, Screening};

use crate::samples::{Cell, Kind, Sample};

/// One smoother's results on one cell.
#[derive(Clone, Copy)]
pub struct Measurement {
    pub cell: Cell,
    /// Its median error over the seeds, divided by the oracle's.
    pub ratio: f64,
    /// Good rows flagged, and good rows.
    pub flagged: [usize; 2],
    /// Outliers missed, and outliers.
    pub missed: [usize; 2],
}

/// A cell's samples, and the oracle's median error on them.
pub struct Trial {
    pub cell: Cell,
    pub samples: Vec<Sample>,
    oracle: f64,
}

pub fn compute_median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2].midpoint(values[(values.len() - 1) / 2])
}

/// The root mean squared distance from the truth.
pub fn compute_error(cell: &Cell, sample: &Sample, curve: impl IntoIterator<Item = f64>) -> f64 {
    let squares = sample.grid.iter().zip(curve).map(|(x, value)| (value - (cell.truth.value)(x)).powi(2));
    (squares.sum::<f64>() / sample.grid.len() as f64).sqrt()
}

impl Trial {
    /// The oracle is the plain cross-validated fit, given only the good rows.
    pub fn new(cell: Cell, seeds: std::ops::Range<u64>) -> Self {
        let samples: Vec<Sample> = seeds.map(|seed| cell.sample(seed)).collect();
        let oracle = compute_median(samples.iter().map(|sample| {
            let good: Vec<f64> = sample
                .y
                .iter()
                .zip(&sample.is_bad)
                .map(|(&y, &bad)| if bad { f64::NAN } else { y })
                .collect();
            let curve =
                NadarayaWatson::builder().fit(&sample.x, &good).and_then(|model| model.predict(&sample.grid));
            compute_error(&cell, sample, curve.expect("the sample is valid"))
        }));
        Self { cell, samples, oracle }
    }

    /// The outcome of a smoother that flags nothing, from its error on each sample.
    pub fn measurement(&self, errors: impl Iterator<Item = f64>) -> Measurement {
        Measurement {
            cell: self.cell,
            ratio: compute_median(errors) / self.oracle,
            flagged: [0; 2],
            missed: [0; 2],
        }
    }

    pub fn run(&self, builder: &Builder<Screening>) -> Measurement {
        let (mut flagged, mut missed) = ([0; 2], [0; 2]);
        let measurement = self.measurement(self.samples.iter().map(|sample| {
            let model = builder.fit(&sample.x, &sample.y).expect("the sample is valid");
            let bad = sample.is_bad.iter().filter(|&&bad| bad).count();
            let found = model.outliers().iter().filter(|&&row| sample.is_bad[row]).count();
            // Far rows of heavy-tailed noise are rightly dropped.
            if self.cell.kind != Kind::HeavyTails {
                flagged = [flagged[0] + model.outliers().len() - found, flagged[1] + sample.y.len() - bad];
            }
            missed = [missed[0] + bad - found, missed[1] + bad];
            compute_error(&self.cell, sample, model.predict(&sample.grid).expect("the grid is valid"))
        }));
        Measurement { flagged, missed, ..measurement }
    }
}

/// The geometric mean of the ratios of the cells that pass `test`.
pub fn compute_score(measurements: &[Measurement], test: impl Fn(&Cell) -> bool) -> f64 {
    let logs: Vec<f64> = measurements
        .iter()
        .filter(|measurement| test(&measurement.cell))
        .map(|measurement| measurement.ratio.ln())
        .collect();
    (logs.iter().sum::<f64>() / logs.len() as f64).exp()
}

pub fn find_worst_ratio(measurements: &[Measurement]) -> f64 {
    measurements.iter().map(|measurement| measurement.ratio).fold(0.0, f64::max)
}

/// A count as a percentage, pooled over the cells.
pub fn compute_percent(measurements: &[Measurement], count: fn(&Measurement) -> [usize; 2]) -> f64 {
    let total =
        |part: usize| measurements.iter().map(|measurement| count(measurement)[part]).sum::<usize>() as f64;
    100.0 * total(0) / total(1)
}
