//! A surface over two columns in different units, from simulated readings of which 4% are bad.

mod support;

use plotters::prelude::*;
use rand::prelude::*;
use rand_distr::Normal;
use robust_nw::RobustNw;

fn main() -> support::Result {
    let (mut rng, noise) = (StdRng::seed_from_u64(1), Normal::new(0.0, 0.05)?);
    let x: Vec<[f64; 2]> =
        (0..1500).map(|_| [rng.random_range(0.0..3.0), rng.random_range(0.0..300.0)]).collect();
    let mut y: Vec<f64> =
        x.iter().map(|[a, b]| (2.0 * a).sin() * (b / 60.0).cos() + rng.sample(noise)).collect();
    y.iter_mut().step_by(25).for_each(|y| *y += 3.0);

    let model = RobustNw::try_fit(&x, &y)?;
    let cells: Vec<[f64; 2]> =
        (0..3600).map(|i| [(f64::from(i / 60) + 0.5) * 0.05, (f64::from(i % 60) + 0.5) * 5.0]).collect();
    let surface = model.predict(&cells)?;
    println!("{model}");

    support::write_figure("surface", (640, 600), (1, 1), |panels| {
        let (across, up): (Vec<f64>, Vec<f64>) = x.iter().map(|&[a, b]| (a, b)).unzip();
        let mut chart = support::create_chart(
            &panels[0],
            "The surface, from −1 (dark) to 1, and the rows dropped",
            &across,
            &up,
        )?;
        chart.draw_series(cells.iter().zip(surface).map(|(&[a, b], value)| {
            let colour = ViridisRGB::get_color((0.5 + 0.5 * value).clamp(0.0, 1.0));
            Rectangle::new([(a - 0.025, b - 2.5), (a + 0.025, b + 2.5)], colour.filled())
        }))?;
        support::draw_points(&mut chart, &across, &up, model.outliers())
    })
}
