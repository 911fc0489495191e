//! The experiments of L. N. Sopova and S. S. Chernova, "To the problem of nonparametric robust
//! estimation of the regression function on observations", Siberian Journal of Science and
//! Technology 18(4), 2017, 825–832.
//!
//! The paper gives neither its blur nor its outliers' size: 0.15 and about 3 come close to its
//! first figures. Its text and its plots suggest different functions, so both readings are run.
//! Each panel shows the unscreened curve in orange, and the screened one in blue.

mod support;

use rand::prelude::*;
use rand_distr::{Normal, Uniform};
use robust_nw::{NadarayaWatson, RobustNw, Screening};

const BLUR: f64 = 0.15;

/// The first and the second function, as printed and as plotted.
type Function = (&'static str, fn(f64) -> f64);
const READINGS: [(&str, [Function; 2]); 2] = [
    ("printed", [("sin(x)²", |x| x.sin().powi(2)), ("cos(x)²·sin(x)", |x| x.cos().powi(2) * x.sin())]),
    ("plotted", [("sin(x²)", |x| (x * x).sin()), ("cos(x²)·sin(x)", |x| (x * x).cos() * x.sin())]),
];

struct Experiment {
    function: usize,
    rows: usize,
    outliers: usize,
    noise: f64,
    /// The paper's σ before and after.
    published: [f64; 2],
}

const fn define_experiment(
    function: usize,
    rows: usize,
    outliers: usize,
    noise: f64,
    published: [f64; 2],
) -> Experiment {
    Experiment { function, rows, outliers, noise, published }
}

const EXPERIMENTS: [Experiment; 8] = [
    define_experiment(0, 100, 2, 0.0, [0.36, 0.06]),
    define_experiment(0, 100, 5, 0.0, [0.54, 0.06]),
    define_experiment(0, 100, 2, 0.05, [0.40, 0.11]),
    define_experiment(0, 60, 2, 0.0, [0.45, 0.14]),
    define_experiment(0, 60, 5, 0.0, [0.69, 0.14]),
    define_experiment(1, 100, 1, 0.0, [0.31, 0.04]),
    define_experiment(1, 100, 3, 0.0, [0.41, 0.04]),
    define_experiment(1, 100, 1, 0.05, [0.33, 0.12]),
];

impl Experiment {
    /// Evenly spaced rows on [0, 3], with outliers of alternating sign, one in each equal part.
    fn run(&self, function: fn(f64) -> f64, seed: u64) -> support::Result<(Vec<f64>, Vec<f64>, RobustNw)> {
        let (mut rng, noise, size) =
            (StdRng::seed_from_u64(seed), Uniform::new(-1.0, 1.0)?, Normal::new(3.0, 0.1)?);
        let x = support::space_evenly(0.0, 3.0, self.rows);
        let mut y: Vec<f64> =
            x.iter().map(|&x| function(x) * (1.0 + self.noise * rng.sample(noise))).collect();
        for (part, sign) in y.chunks_exact_mut(self.rows / self.outliers).zip([1.0, -1.0].into_iter().cycle())
        {
            part[rng.random_range(part.len() / 4..3 * part.len() / 4)] += sign * rng.sample(size);
        }
        let model = RobustNw::builder().blur(BLUR).screening(Screening::PAPER).fit(&x, &y)?;
        Ok((x, y, model))
    }
}

fn main() -> support::Result {
    for (reading, functions) in READINGS {
        println!("\nfunction        rows outliers noise   σ before (paper)   σ after (paper)");
        support::write_figure(&format!("paper_{reading}"), (1100, 1200), (4, 2), |panels| {
            for (experiment, panel) in EXPERIMENTS.iter().zip(panels) {
                let &Experiment {
                    function,
                    rows,
                    outliers,
                    noise,
                    published: [published_before, published_after],
                } = experiment;
                let (name, function) = functions[function];
                let (x, y, model) = experiment.run(function, 0)?;
                let (before, after) = (model.passes()[0].sigma, model.sigma());
                println!(
                    "{name:15} {rows:4} {outliers:8} {noise:5.2} {before:10.3} ({published_before:.2}) {after:10.3} ({published_after:.2})"
                );

                let mut chart = support::create_chart(
                    panel,
                    &format!("{name}, {rows} rows, noise {noise}: σ {before:.2} → {after:.3}"),
                    &x,
                    &y,
                )?;
                support::draw_points(&mut chart, &x, &y, model.outliers())?;
                support::draw_reference_line(
                    &mut chart,
                    &x,
                    NadarayaWatson::builder().blur(BLUR).fit(&x, &y)?.fitted(),
                )?;
                support::draw_line(&mut chart, &x, model.fitted())?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn sigma_is_at_most_the_published_value() -> support::Result {
    for ((_, functions), experiment) in
        READINGS.iter().flat_map(|reading| EXPERIMENTS.iter().map(move |experiment| (reading, experiment)))
    {
        for seed in 0..10 {
            let (name, function) = functions[experiment.function];
            let (.., model) = experiment.run(function, seed)?;
            assert!(model.sigma() <= experiment.published[1], "{name}, seed {seed}: {}", model.sigma());
        }
    }
    Ok(())
}
