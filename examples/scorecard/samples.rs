//! The scorecard's samples: true curves and surfaces, designs, and kinds of bad data.

use rand::prelude::*;
use rand_distr::{StandardNormal, StudentT};

/// The standard deviation of the noise.
pub const NOISE: f64 = 0.05;

/// A true function on [0, 3] in each column.
#[derive(Clone, Copy)]
pub struct Truth {
    pub name: &'static str,
    pub column_count: usize,
    pub value: fn(&[f64]) -> f64,
}

const fn define_truth(name: &'static str, column_count: usize, value: fn(&[f64]) -> f64) -> Truth {
    Truth { name, column_count, value }
}

fn evaluate_bump(distance: f64) -> f64 {
    (-distance * distance).exp()
}

fn evaluate_step(above: bool) -> f64 {
    f64::from(u8::from(above))
}

fn mean(x: &[f64]) -> f64 {
    x.iter().sum::<f64>() / x.len() as f64
}

pub const CURVES: [Truth; 5] = [
    define_truth("sine", 1, |x| x[0].sin().powi(2)),
    define_truth("cosine", 1, |x| x[0].cos().powi(2) * x[0].sin()),
    define_truth("chirp", 1, |x| (2.0 * x[0] * x[0]).sin()),
    define_truth("peak", 1, |x| x[0] / 3.0 + evaluate_bump((x[0] - 1.5) / 0.1)),
    define_truth("step", 1, |x| evaluate_step(x[0] > 1.3) + 0.2 * x[0]),
];

pub const SURFACES: [Truth; 7] = [
    define_truth("smooth 2", 2, |x| x[0].sin() * x[1].cos()),
    define_truth("ridge 2", 2, |x| x[1] / 3.0 + evaluate_bump((x[0] - x[1]) / 0.3)),
    define_truth("cliff 2", 2, |x| evaluate_step(x[0] + 0.5 * x[1] > 2.2) + 0.2 * x[1]),
    define_truth("useless 3", 3, |x| x[0].sin() * x[1].cos()),
    define_truth("ridge 3", 3, |x| x[2] / 3.0 + evaluate_bump((x[0] - 1.5) / 0.3)),
    define_truth("cliff 3", 3, |x| evaluate_step(x[0] > 1.3) + 0.1 * (x[1] + x[2])),
    define_truth("smooth 5", 5, |x| mean(x).sin() + 0.3 * x[0].cos()),
];

/// Kept apart from the ones above, to show whether the method was fitted to those.
pub const FRESH_CURVES: [Truth; 5] = [
    define_truth("decay", 1, |x| (-x[0]).exp() * (7.0 * x[0]).cos()),
    define_truth("logistic", 1, |x| 1.0 / (1.0 + (20.0 * (1.9 - x[0])).exp())),
    define_truth("cusp", 1, |x| (x[0] - 1.1).abs().sqrt()),
    define_truth("two dips", 1, |x| {
        -0.8 * evaluate_bump((x[0] - 0.8) / 0.15) - 0.5 * evaluate_bump((x[0] - 2.0) / 0.4)
    }),
    define_truth("sawtooth", 1, |x| 0.8 * (x[0] / 1.1).fract()),
];

pub const FRESH_SURFACES: [Truth; 4] = [
    define_truth("saddle 2", 2, |x| 0.4 * (x[0] - 1.5) * (x[1] - 1.2)),
    define_truth("mesa 2", 2, |x| 0.8 * evaluate_step((x[0] - 1.5).hypot(x[1] - 1.4) < 0.9)),
    define_truth("hill 3", 3, |x| evaluate_bump((x[0] - 1.2).hypot(x[1] - 1.7)) + 0.1 * x[2]),
    define_truth("useless 5", 5, |x| (1.5 * x[1]).sin() * 0.5 + 0.2 * x[3]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Clean,
    UnevenNoise,
    HeavyTails,
    Spikes,
    Mild,
    OneSided,
    Magnitudes,
    Bursts,
    /// One-sided, at 30% of the rows.
    DenseOneSided,
}

impl Kind {
    pub const GRID: [Self; 8] = [
        Self::Clean,
        Self::UnevenNoise,
        Self::HeavyTails,
        Self::Spikes,
        Self::Mild,
        Self::OneSided,
        Self::Magnitudes,
        Self::Bursts,
    ];
}

#[derive(Clone, Copy, PartialEq)]
pub enum Design {
    Uniform,
    /// Four fifths of the rows lie in three narrow clusters.
    Clustered,
    /// Evenly spaced, in one column.
    Even,
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub truth: Truth,
    pub rows: usize,
    pub kind: Kind,
    pub design: Design,
}

pub struct Sample {
    pub x: Vec<Vec<f64>>,
    pub y: Vec<f64>,
    pub is_bad: Vec<bool>,
    /// Where the error is measured.
    pub grid: Vec<Vec<f64>>,
}

impl Cell {
    pub fn sample(&self, seed: u64) -> Sample {
        let name = self.truth.name.bytes().fold(0u64, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte));
        let rng =
            &mut StdRng::seed_from_u64(name ^ (seed << 40) ^ ((self.rows as u64) << 8) ^ self.kind as u64);
        let coordinate = |rng: &mut StdRng| match self.design {
            Design::Clustered if rng.random_bool(0.8) => {
                [0.4, 1.2, 2.4][rng.random_range(0..3)] + rng.random_range(-0.12..0.12)
            }
            _ => rng.random_range(0.0..3.0),
        };
        let mut x: Vec<Vec<f64>> =
            (0..self.rows).map(|_| (0..self.truth.column_count).map(|_| coordinate(rng)).collect()).collect();
        x.sort_by(|a, b| a[0].total_cmp(&b[0]));
        if self.design == Design::Even {
            x = (0..self.rows).map(|row| vec![3.0 * row as f64 / (self.rows - 1) as f64]).collect();
        }
        let mut y: Vec<f64> =
            x.iter().map(|x| (self.truth.value)(x) + NOISE * self.noise(rng, x[0])).collect();
        let mut is_bad = vec![false; self.rows];
        for row in self.draw_bad_rows(rng) {
            if !std::mem::replace(&mut is_bad[row], true) {
                y[row] += self.draw_shift(rng);
            }
        }
        let grid = match self.truth.column_count {
            1 => (0..300).map(|i| vec![0.05 + 2.9 * f64::from(i) / 299.0]).collect(),
            column_count => {
                (0..1000).map(|_| (0..column_count).map(|_| rng.random_range(0.05..2.95)).collect()).collect()
            }
        };
        Sample { x, y, is_bad, grid }
    }

    fn noise(&self, rng: &mut StdRng, x: f64) -> f64 {
        match self.kind {
            Kind::HeavyTails => rng.sample(StudentT::new(3.0).expect("3 is positive")),
            Kind::UnevenNoise => (0.2 + 1.2 * x) * rng.sample::<f64, _>(StandardNormal),
            _ => rng.sample(StandardNormal),
        }
    }

    fn draw_bad_rows(&self, rng: &mut StdRng) -> Vec<usize> {
        let fraction = match self.kind {
            Kind::Clean | Kind::UnevenNoise | Kind::HeavyTails => 0.0,
            Kind::Spikes | Kind::Mild | Kind::Magnitudes => 0.05,
            Kind::OneSided => 0.2,
            Kind::DenseOneSided => 0.3,
            Kind::Bursts => {
                let starts = (0..(self.rows / 200).max(1)).map(|_| rng.random_range(0..=self.rows - 5));
                return starts.flat_map(|start| start..start + 5).collect();
            }
        };
        rand::seq::index::sample(rng, self.rows, (fraction * self.rows as f64).round() as usize).into_vec()
    }

    fn draw_shift(&self, rng: &mut StdRng) -> f64 {
        let sign = if rng.random() { 1.0 } else { -1.0 };
        match self.kind {
            Kind::Spikes => sign * rng.random_range(1.0..3.0),
            Kind::Mild => sign * rng.random_range(0.3..0.5),
            Kind::Magnitudes => sign * 10f64.powf(rng.random_range(0.0..12.0)),
            Kind::Bursts => 2.0,
            _ => rng.random_range(0.5..3.0),
        }
    }
}

/// Every combination.
pub fn list_cells(truths: &[Truth], sizes: &[usize], kinds: &[Kind], design: Design) -> Vec<Cell> {
    let with_kinds =
        |truth: Truth, rows: usize| kinds.iter().map(move |&kind| Cell { truth, rows, kind, design });
    truths.iter().flat_map(|&truth| sizes.iter().flat_map(move |&rows| with_kinds(truth, rows))).collect()
}
