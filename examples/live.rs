//! The live filter beside the batch fit, on simulated readings with spikes, a burst and a real step.

mod support;

use rand::prelude::*;
use rand_distr::Normal;
use robust_nw::{Live, RobustNw};

fn main() -> support::Result {
    let (mut rng, noise) = (StdRng::seed_from_u64(1), Normal::new(0.0, 0.06)?);
    let x = support::space_evenly(0.0, 599.0, 600);
    let truth = |x: f64| (x / 45.0).sin() + if x >= 400.0 { 1.5 } else { 0.0 };
    let mut y: Vec<f64> = x.iter().map(|&x| truth(x) + rng.sample(noise)).collect();
    y.iter_mut().skip(30).step_by(85).for_each(|y| *y += 1.2);
    y[240..248].iter_mut().for_each(|y| *y -= 1.0);

    let model = RobustNw::try_fit(&x, &y)?;
    let mut fits = vec![(
        "The batch fit, which sees every row".to_owned(),
        model.fitted().to_vec(),
        model.outliers().to_vec(),
    )];
    for delay in [12, 0] {
        let (mut live, mut readings) = (Live::builder().delay(delay).build()?, Vec::new());
        for (&x, &y) in x.iter().zip(&y) {
            readings.extend(live.push(x, y)?);
        }
        readings.extend(live.finish());
        fits.push((
            format!("Live, with a delay of {delay} rows"),
            readings.iter().map(|reading| reading.fitted).collect(),
            readings.iter().filter(|reading| reading.outlier).map(|reading| reading.row).collect(),
        ));
    }

    support::write_figure("live", (900, 840), (3, 1), |panels| {
        for (panel, (title, curve, outliers)) in panels.iter().zip(fits) {
            let mut chart = support::create_chart(panel, &title, &x, &y)?;
            support::draw_points(&mut chart, &x, &y, &outliers)?;
            support::draw_line(&mut chart, &x, curve)?;
        }
        Ok(())
    })
}
