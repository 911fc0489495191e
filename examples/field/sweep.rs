//! The default beside the plain fit, on many real tables.

use ndarray::{Array1, Axis};
use rand::prelude::*;
use rayon::prelude::*;
use robust_nw::{NadarayaWatson, RobustNw};

use crate::tables::Table;
use crate::{Proportion, Result};

const FOLDS: usize = 4;

struct Measurement<'a> {
    table: &'a Table,
    flagged: Proportion,
    /// How far the curve's mean is from the plain fit's, as a fraction of that. Only where y ≥ 0.
    mean_shift: Option<f64>,
    /// The held-out RMSE over the plain fit's.
    error_ratio: f64,
    planted_dropped: Proportion,
    /// Held-out readings inside the 95% prediction band.
    covered: Proportion,
}

fn measure(table: &Table) -> Result<Measurement<'_>> {
    let Table { x, y, .. } = table;
    let rng = &mut StdRng::seed_from_u64(y.len() as u64);
    let (robust, plain) = (RobustNw::try_fit(x, y)?, NadarayaWatson::builder().fit(x, y)?);
    let mut rows: Vec<usize> = (0..y.len()).collect();
    rows.shuffle(rng);

    let (mut squares, mut plain_squares, mut covered) = (0.0, 0.0, Vec::new());
    for held_out in rows.chunks(y.len().div_ceil(FOLDS)) {
        let mut training = y.clone();
        held_out.iter().for_each(|&row| training[row] = f64::NAN);
        let (at, readings) = (x.select(Axis(0), held_out), y.select(Axis(0), held_out));
        let model = RobustNw::try_fit(x, &training)?;
        squares += (model.predict(&at)? - &readings).pow2().sum();
        plain_squares +=
            (NadarayaWatson::builder().fit(x, &training)?.predict(&at)? - &readings).pow2().sum();
        let band = model.prediction_band(&at, 0.95)?;
        covered.extend((0..readings.len()).map(|i| (band.lower[i]..=band.upper[i]).contains(&readings[i])));
    }
    // Where both fits are exact, their errors are rounding alone.
    let negligible = 1e-12 * y.var(0.0);

    rows.shuffle(rng);
    let planted = &rows[..y.len().div_ceil(50)];
    let corrupted = RobustNw::try_fit(x, &plant_errors(y, planted, rng))?;
    Ok(Measurement {
        table,
        flagged: Proportion { count: robust.outliers().len(), total: y.len() },
        mean_shift: y
            .iter()
            .all(|&y| y >= 0.0)
            .then(|| (robust.fitted().sum() / plain.fitted().sum() - 1.0).abs()),
        error_ratio: ((squares + negligible) / (plain_squares + negligible)).sqrt(),
        planted_dropped: Proportion::from_booleans(
            planted.iter().map(|row| corrupted.outliers().contains(row)),
        ),
        covered: Proportion::from_booleans(covered),
    })
}

/// y with the rows moved by ±(3 to 30) times its range.
fn plant_errors(y: &Array1<f64>, rows: &[usize], rng: &mut StdRng) -> Array1<f64> {
    let range = y.fold(f64::MIN, |max, &y| max.max(y)) - y.fold(f64::MAX, |min, &y| min.min(y));
    let mut y = y.clone();
    for &row in rows {
        y[row] += range * rng.random_range(3.0..30.0) * if rng.random() { 1.0 } else { -1.0 };
    }
    y
}

pub fn print_report(tables: &[Table], name_worst: bool) -> Result {
    let measurements: Vec<Measurement<'_>> = tables.par_iter().map(measure).collect::<Result<_>>()?;
    println!(
        "\n| tables | count | over 5% flagged | mean over 10% off | RMSE ratio | ratio over 1.2 | planted errors found \
         | inside the band | its worst tenth |\n|{}",
        " --- |".repeat(9)
    );
    for (name, column_counts) in [("all", 1..=3), ("one column", 1..=1), ("two or three", 2..=3)] {
        let some: Vec<_> = measurements
            .iter()
            .filter(|measurement| column_counts.contains(&measurement.table.x.ncols()))
            .collect();
        let mut coverage: Vec<Proportion> = some.iter().map(|measurement| measurement.covered).collect();
        coverage.sort_by(|a, b| a.get_fraction().total_cmp(&b.get_fraction()));
        println!(
            "| {name} | {} | {} | {} | {:.3} | {} | {} | {} | under {} |",
            some.len(),
            Proportion::from_booleans(
                some.iter().map(|measurement| measurement.flagged.get_fraction() > 0.05)
            ),
            Proportion::from_booleans(
                some.iter().filter_map(|measurement| Some(measurement.mean_shift? > 0.1))
            ),
            (some.iter().map(|measurement| measurement.error_ratio.ln()).sum::<f64>() / some.len() as f64)
                .exp(),
            Proportion::from_booleans(some.iter().map(|measurement| measurement.error_ratio > 1.2)),
            some.iter().map(|measurement| measurement.planted_dropped).sum::<Proportion>(),
            coverage.iter().copied().sum::<Proportion>(),
            coverage[coverage.len() / 10],
        );
    }
    if name_worst {
        print_worst(&measurements, "share flagged", |measurement| measurement.flagged.get_fraction());
        print_worst(&measurements, "shift of the mean", |measurement| measurement.mean_shift.unwrap_or(0.0));
        print_worst(&measurements, "RMSE ratio", |measurement| measurement.error_ratio);
        print_worst(&measurements, "planted errors missed", |measurement| {
            (measurement.planted_dropped.total - measurement.planted_dropped.count) as f64
        });
        print_worst(&measurements, "share outside the band", |measurement| {
            1.0 - measurement.covered.get_fraction()
        });
    }
    Ok(())
}

fn print_worst(measurements: &[Measurement<'_>], title: &str, severity: impl Fn(&Measurement<'_>) -> f64) {
    crate::print_worst(
        title,
        measurements.iter().map(|measurement| (severity(measurement), measurement.table)),
    );
}
