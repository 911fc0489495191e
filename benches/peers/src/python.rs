//! The Python package beside the crate and its own peers, and the crate beside gradient boosting.

use std::path::Path;

use robust_nw::{Blur, Degree, Live, RobustNw};

use crate::measure::measure_on_two_threads;
use crate::peers::compare;
use crate::script::PYTHON;
use crate::workload::{generate_autocorrelated, generate_series};

pub fn bench_package() {
    for rows in [1000, 10_000, 100_000, 1_000_000] {
        let (x, y) = generate_series(rows, 0.05);
        let python = |job: &str| PYTHON.run(job, &x, &y, &[], 0.04);
        let beside_rust = |job: &str, rust: &dyn Fn() -> Vec<f64>| {
            let Some(ours) = python(job) else { return println!("| {job} | the package is not installed |") };
            compare(
                &format!("Python's {job}, {rows:e} rows"),
                &ours,
                "the Rust call",
                Some(measure_on_two_threads(rust)),
                1.2,
                0.0,
            );
        };
        let (fit, into_vec) = (
            || RobustNw::try_fit(&x, &y).unwrap(),
            |list: ndarray::Array1<f64>| list.into_raw_vec_and_offset().0,
        );
        beside_rust("smooth", &|| {
            let model = fit();
            std::hint::black_box(model.scores());
            into_vec(model.fitted())
        });
        if let Some(ours) = python("smooth") {
            for peer in ["fastlowess", "statsmodels"] {
                compare(&format!("Python's smooth, {rows:e} rows"), &ours, peer, python(peer), 0.5, 0.1);
            }
        }
        if rows == 100_000 {
            let model = fit();
            beside_rust("fit", &|| into_vec(fit().fitted()));
            beside_rust("predict", &|| into_vec(model.predict(&x).unwrap()));
            beside_rust("band", &|| into_vec(model.confidence_band(&x, 0.95).unwrap().lower));
            beside_rust("score_rows", &|| into_vec(model.score_rows(&x, &y).unwrap()));
        }
    }
    let (x, y) = generate_autocorrelated(100_000, 0.0);
    let rust = measure_on_two_threads(|| {
        let mut live = Live::new();
        x.iter()
            .zip(&y)
            .filter_map(|(&x, &y)| live.push(x, y).unwrap())
            .map(|reading| reading.fitted)
            .collect()
    });
    if let Some(ours) = PYTHON.run("live", &x, &y, &[], 0.0) {
        compare("Python's Live.extend, 1e5 rows", &ours, "the Rust call", Some(rust), 1.2, 0.0);
    }
}

/// The complete rows of a file's first columns, the last of which is y.
fn read_table(path: &Path, column_count: usize) -> (Vec<Vec<f64>>, Vec<f64>) {
    let numbers = |record: csv::Result<csv::StringRecord>| {
        let mut point: Vec<f64> = record
            .unwrap()
            .iter()
            .take(column_count + 1)
            .map(|cell| cell.parse().ok())
            .collect::<Option<_>>()?;
        point.pop().map(|y| (point, y))
    };
    csv::Reader::from_path(path).unwrap().records().filter_map(numbers).unzip()
}

pub fn bench_boosting() {
    let Some(reference) = std::env::var_os("ROBUST_NW_REFERENCE") else {
        return eprintln!("ROBUST_NW_REFERENCE is not set, so the tables are left out");
    };
    for (name, column_count) in [
        ("field/tables/ames6", 6),
        ("field/tables/concrete", 8),
        ("data/california_housing", 8),
        ("field/tables/bike_casual", 3),
        ("field/tables/cps88", 2),
    ] {
        let (x, y) = read_table(&Path::new(&reference).join(format!("{name}.csv")), column_count);
        let best = RobustNw::builder().degree(Degree::Auto).blur(Blur::Local);
        let settings = [
            ("default", RobustNw::builder(), if column_count > 3 { 1.0 } else { 0.5 }),
            ("Auto, Local", best, 4.0),
        ];
        for (setting, builder, target) in settings {
            let ours = measure_on_two_threads(|| builder.fit(&x, &y).unwrap().fitted().to_vec());
            let theirs = PYTHON.run("boosting", &x.concat(), &y, &[], 0.0);
            compare(&format!("{name}, {setting}"), &ours, "boosting", theirs, target, f64::INFINITY);
        }
    }
}
