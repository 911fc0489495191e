//! Tables of four to eight columns, beside gradient boosting.

use ndarray::{Array1, ArrayView1, Axis, s};
use rayon::prelude::*;
use robust_nw::{Blur, Builder, Degree, RobustNw, Screening};

use crate::tables::Table;
use crate::{Proportion, Result};

const FOLDS: usize = 4;

/// The held-out RMSE over boosting's, when trained on y as it is or with errors planted. Both are
/// scored against y as it is.
fn error_ratio(table: &Table, builder: &Builder<Screening>, is_corrupted: bool) -> Result<f64> {
    let (x, y) = (table.x.slice(s![.., ..-3]), table.x.slice(s![.., -3]));
    let (training, boosting): (ArrayView1<'_, f64>, _) = if is_corrupted {
        (table.x.slice(s![.., -2]), table.y.view())
    } else {
        (y, table.x.slice(s![.., -1]))
    };
    let mut predicted = Array1::zeros(y.len());
    for fold in 0..FOLDS {
        let (held_out, others): (Vec<usize>, Vec<usize>) = (0..y.len()).partition(|row| row % FOLDS == fold);
        let model = builder.fit(&x.select(Axis(0), &others), &training.select(Axis(0), &others))?;
        predicted.slice_mut(s![fold..;FOLDS]).assign(&model.predict(&x.select(Axis(0), &held_out))?);
    }
    // Where y is a formula of x, one table could otherwise decide the mean.
    let negligible = 1e-4 * y.var(0.0);
    let error = |predicted: ArrayView1<'_, f64>| (&predicted - &y).pow2().sum() / y.len() as f64 + negligible;
    Ok((error(predicted.view()) / error(boosting)).sqrt())
}

pub fn print_report(tables: &[Table], name_worst: bool) -> Result {
    println!(
        "\n| {} wide tables | error over boosting's | above 1.5 |\n|{}",
        tables.len(),
        " --- |".repeat(3)
    );
    let best = RobustNw::builder().degree(Degree::Auto).blur(Blur::Local);
    for is_corrupted in [false, true] {
        for (name, builder) in [("default", &RobustNw::builder()), ("`Degree::Auto`, `Blur::Local`", &best)] {
            let ratios: Vec<f64> = tables
                .par_iter()
                .map(|table| error_ratio(table, builder, is_corrupted))
                .collect::<Result<_>>()?;
            println!(
                "| {name}{} | {:.3} | {} |",
                if is_corrupted { ", errors planted" } else { "" },
                (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp(),
                Proportion::from_booleans(ratios.iter().map(|&ratio| ratio > 1.5)),
            );
            if name_worst {
                crate::print_worst("ratio", ratios.into_iter().zip(tables));
            }
        }
    }
    Ok(())
}
