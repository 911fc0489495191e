//! Confidence and prediction bands on simulated readings whose noise grows along x.

mod support;

use rand::prelude::*;
use rand_distr::StandardNormal;
use robust_nw::{Blur, Degree, RobustNw};

fn main() -> support::Result {
    let mut rng = StdRng::seed_from_u64(1);
    let x: Vec<f64> = (0..500).map(|_| rng.random_range(0.0..3.0)).collect();
    let truth = |x: f64| (2.0 * x).sin() + (-((x - 1.0) / 0.08).powi(2)).exp();
    let mut y: Vec<f64> =
        x.iter().map(|&x| truth(x) + (0.04 + 0.08 * x) * rng.sample::<f64, _>(StandardNormal)).collect();
    y.iter_mut().step_by(40).for_each(|y| *y += 2.0);

    let model = RobustNw::builder().degree(Degree::Auto).blur(Blur::Local).fit(&x, &y)?;
    let grid = support::space_evenly(0.0, 3.0, 600);
    let (of_curve, of_readings) = (model.confidence_band(&grid, 0.95)?, model.prediction_band(&grid, 0.95)?);
    println!("{model}\ndegrees of freedom: {:.1}", model.degrees_of_freedom());

    support::write_figure("band", (900, 460), (1, 1), |panels| {
        let mut chart = support::create_chart(
            &panels[0],
            "95% bands for the curve (dark) and for new readings (light)",
            &x,
            &y,
        )?;
        support::draw_band(&mut chart, &grid, &of_readings, 0.12)?;
        support::draw_band(&mut chart, &grid, &of_curve, 0.35)?;
        support::draw_points(&mut chart, &x, &y, model.outliers())?;
        support::draw_line(&mut chart, &grid, model.predict(&grid)?)
    })
}
