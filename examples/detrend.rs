//! Taking the star's own variation out of a simulated light curve, and leaving the transits in.

mod support;

use rand::prelude::*;
use rand_distr::Normal;
use robust_nw::{Degree, RobustNw};

fn main() -> support::Result {
    let (mut rng, noise) = (StdRng::seed_from_u64(1), Normal::new(0.0, 1.5e-4)?);
    let days = support::space_evenly(0.0, 30.0, 1440);
    let star = |day: f64| 1.0 + 0.004 * (day / 1.7).sin() + 0.001 * (day / 0.6).cos();
    let transit = |day: f64| if (day % 4.3 - 2.0).abs() < 0.06 { 0.998 } else { 1.0 };
    let flux: Vec<f64> = days.iter().map(|&day| star(day) * transit(day) + rng.sample(noise)).collect();

    // The screening keeps transits out of the trend. Longer ones can be masked with `weights`.
    let model = RobustNw::builder().degree(Degree::Quadratic).fit(&days, &flux)?;
    let trend = model.fitted();
    let detrended: Vec<f64> = flux.iter().zip(&trend).map(|(flux, trend)| flux / trend).collect();
    println!("{model}");

    support::write_figure("detrend", (900, 620), (2, 1), |panels| {
        let mut chart = support::create_chart(&panels[0], "Flux by day, and its trend", &days, &flux)?;
        support::draw_points(&mut chart, &days, &flux, model.outliers())?;
        support::draw_line(&mut chart, &days, trend)?;
        support::draw_points(
            &mut support::create_chart(&panels[1], "Flux / trend", &days, &detrended)?,
            &days,
            &detrended,
            &[],
        )
    })
}
