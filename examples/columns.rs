//! A period and a category: simulated traffic by hour of the day at three sites, beside a useless column.

mod support;

use std::f64::consts::TAU;

use rand::prelude::*;
use rand_distr::Normal;
use robust_nw::{Column, RobustNw};

/// Each site's name, its number of readings, and the height of its night peak.
const SITES: [(&str, usize, f64); 3] = [("Station", 500, 40.0), ("Harbour", 500, 10.0), ("Park", 25, 30.0)];

fn main() -> support::Result {
    let (mut rng, noise) = (StdRng::seed_from_u64(1), Normal::new(0.0, 4.0)?);
    let (mut x, mut y) = (Vec::new(), Vec::new());
    for (site, (_, rows, peak)) in SITES.into_iter().enumerate() {
        for _ in 0..rows {
            let hour: f64 = rng.random_range(0.0..24.0);
            let turn = TAU * hour / 24.0;
            x.push([hour, site as f64, rng.random()]);
            y.push(40.0 + 20.0 * (2.0 * turn).sin() + peak * turn.cos().max(0.0).powi(4) + rng.sample(noise));
        }
    }
    y.iter_mut().step_by(90).for_each(|y| *y += 60.0);

    let model = RobustNw::builder()
        .columns([Column::Periodic(24.0), Column::Category, Column::Continuous])
        .fit(&x, &y)?;
    println!("{model}");

    let hours = support::space_evenly(0.0, 24.0, 241);
    support::write_figure("columns", (1200, 400), (1, 3), |panels| {
        for (site, (panel, (name, count, _))) in panels.iter().zip(SITES).enumerate() {
            let rows: Vec<usize> = (0..y.len()).filter(|&row| x[row][1] == site as f64).collect();
            let (at, readings): (Vec<f64>, Vec<f64>) = rows.iter().map(|&row| (x[row][0], y[row])).unzip();
            let outliers: Vec<usize> = (0..count).filter(|&i| model.outliers().contains(&rows[i])).collect();
            let day: Vec<[f64; 3]> = hours.iter().map(|&hour| [hour, site as f64, 0.5]).collect();
            let mut chart =
                support::create_chart(panel, &format!("{name}: {count} readings, by hour"), &hours, &y)?;
            support::draw_points(&mut chart, &at, &readings, &outliers)?;
            support::draw_line(&mut chart, &hours, model.predict(&day)?)?;
        }
        Ok(())
    })
}
