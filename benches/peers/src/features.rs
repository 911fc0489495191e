//! Every feature, and awkward data, timed on two threads in search of cliffs.

use robust_nw::{Blur, Builder, Column, Degree, Kernel, NadarayaWatson, RobustNw, Screening};

use crate::measure::measure_on_two_threads;
use crate::workload::{create_grid, evaluate_truth, generate_points, generate_readings, generate_series};

fn report(name: &str, count: usize, job: impl Fn() -> Vec<f64>) {
    let measured = measure_on_two_threads(job);
    let (seconds, count) = (measured.seconds[1], count as f64);
    println!(
        "| {name} | {:.2} | {:.0} | {:.0} |",
        1e3 * seconds,
        1e9 * seconds / count,
        measured.peak_bytes / count
    );
}

fn create_given_builder(blur: impl Into<Blur>) -> Builder {
    NadarayaWatson::builder().blur(blur)
}

fn into_vec<D: ndarray::Dimension>(array: ndarray::Array<f64, D>) -> Vec<f64> {
    array.into_raw_vec_and_offset().0
}

pub fn bench_growth() {
    for rows in [1_000_000, 10_000_000] {
        let (x, y) = generate_series(rows, 0.05);
        report(&format!("given blur, {rows:e} rows"), rows, || {
            into_vec(create_given_builder(0.06).fit(&x, &y).unwrap().fitted())
        });
        report(&format!("default fit, {rows:e} rows"), rows, || {
            into_vec(RobustNw::try_fit(&x, &y).unwrap().fitted())
        });
    }
    bench_default_fits::<2>(&[10_000, 100_000, 1_000_000]);
    bench_default_fits::<3>(&[10_000, 100_000]);
    bench_default_fits::<5>(&[10_000, 100_000]);
    bench_default_fits::<8>(&[20_000]);
    bench_default_fits::<64>(&[1000]);
}

fn bench_default_fits<const D: usize>(sizes: &[usize]) {
    for &rows in sizes {
        let x = generate_points::<D>(rows, 1);
        let y = generate_readings(&x, 0.05);
        report(&format!("default fit, {D} columns, {rows:e} rows"), rows, || {
            into_vec(RobustNw::try_fit(&x, &y).unwrap().fitted())
        });
    }
}

/// Several columns whose windows hold a large fraction of the rows, at ten times the size.
pub fn bench_wide_windows() {
    for rows in [10_000, 100_000, 1_000_000] {
        let x = generate_points::<3>(rows, 1);
        let noise: Vec<f64> =
            x.iter().zip(generate_readings(&x, 0.0)).map(|(x, y)| 20.0 * (y - evaluate_truth(x))).collect();
        for (name, columns) in [("pure noise", 0), ("a weak trend in one", 1), ("a weak trend in all", 3)] {
            let y: Vec<f64> = x
                .iter()
                .zip(&noise)
                .map(|(x, noise)| noise + 0.1 * x[..columns].iter().sum::<f64>())
                .collect();
            report(&format!("3 columns, {name}, {rows:e} rows"), rows, || {
                into_vec(RobustNw::try_fit(&x, &y).unwrap().fitted())
            });
        }
    }
    for rows in [10_000, 100_000] {
        let x: Vec<[f64; 8]> =
            generate_points::<8>(rows, 1).iter().map(|x| x.map(|x| (x / 1.5).floor())).collect();
        let y = generate_readings(&x, 0.05);
        report(&format!("8 columns of two values, with a band, {rows:e} rows"), rows, || {
            into_vec(RobustNw::try_fit(&x, &y).unwrap().confidence_band(&x, 0.95).unwrap().lower)
        });
        let x = generate_points::<2>(rows, 1);
        let (y, neighbors) =
            (generate_readings(&x, 0.05), RobustNw::builder().blur(Blur::Neighbors(3 * rows / 10)));
        report(&format!("2 columns, Neighbors(0.3 n), {rows:e} rows"), rows, || {
            into_vec(neighbors.fit(&x, &y).unwrap().fitted())
        });
    }
    for rows in [100_000, 1_000_000] {
        let x: Vec<[f64; 2]> =
            generate_points::<2>(rows, 1).iter().map(|x| [x[0], (3.0 * x[1]).floor()]).collect();
        let (y, (alone, level)) = (generate_readings(&x, 0.05), generate_series(rows, 0.05));
        let periodic = RobustNw::builder().columns([Column::Periodic(3.0)]);
        report(&format!("a period, {rows:e} rows"), rows, || {
            into_vec(periodic.fit(&alone, &level).unwrap().fitted())
        });
        let grouped = RobustNw::builder().columns([Column::Continuous, Column::Category]);
        report(&format!("a column and 9 labels, {rows:e} rows"), rows, || {
            into_vec(grouped.fit(&x, &y).unwrap().fitted())
        });
    }
}

pub fn bench_small() {
    let (x, y) = generate_series(1_000_000, 0.05);
    let each = |fit: &dyn Fn(&[f64], &[f64]) -> f64| {
        x.chunks(100).zip(y.chunks(100)).map(|(x, y)| fit(x, y)).collect()
    };
    report("1e4 series of 100 rows, default fit", x.len(), || {
        each(&|x, y| RobustNw::try_fit(x, y).unwrap().fitted()[0])
    });
    report("1e4 series of 100 rows, given blur", x.len(), || {
        each(&|x, y| create_given_builder(0.2).fit(x, y).unwrap().fitted()[0])
    });
    for (kernel, rows) in [Kernel::Triangular, Kernel::Gaussian]
        .into_iter()
        .flat_map(|kernel| [(kernel, 10_000), (kernel, 1_000_000)])
    {
        let model = create_given_builder(0.06).kernel(kernel).fit(&x[..rows], &y[..rows]).unwrap();
        let one_by_one = || x[..10_000].iter().map(|&query| model.predict(&[query]).unwrap()[0]).collect();
        report(&format!("1e4 lone queries, {kernel:?}, {rows:e} rows"), 10_000, one_by_one);
    }
}

pub fn bench_shapes() {
    let (x, y) = generate_series(1_000_000, 0.05);
    let mut sorted: Vec<(f64, f64)> = x.iter().copied().zip(y.iter().copied()).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mapped = |shape: fn(f64) -> f64| (x.iter().map(|&x| shape(x)).collect::<Vec<f64>>(), y.clone());
    let walk = |limit: f64| {
        let step = |level: &mut f64, &(x, y): &(f64, f64)| {
            *level += Some(y - x.sin().powi(2)).filter(|step| step.abs() < limit).unwrap_or(0.0);
            Some((x, *level))
        };
        sorted.iter().scan(0.0, step).unzip()
    };
    for (name, (x, y)) in [
        ("sorted x", sorted.iter().copied().unzip()),
        ("100 values of x", mapped(|x| (x * 33.3).floor() / 33.3)),
        ("clustered x", mapped(|x| (x * 3.0).floor() / 3.0 + (x * 3.0).fract() * 1e-3)),
        ("heavy-tailed x", mapped(|x| ((x - 1.5) * std::f64::consts::FRAC_PI_3).tan())),
        ("a random walk", walk(0.5)),
        ("a random walk with 50,000 jumps", walk(f64::MAX)),
        ("no noise", (x.clone(), x.iter().map(|x| x.sin()).collect())),
    ] {
        report(&format!("{name}, given blur"), x.len(), || {
            into_vec(create_given_builder(0.06).fit(&x, &y).unwrap().fitted())
        });
        report(&format!("{name}, default fit"), x.len(), || {
            into_vec(RobustNw::try_fit(&x, &y).unwrap().fitted())
        });
    }
    for (kernel, blur) in [Kernel::Triangular, Kernel::Gaussian]
        .into_iter()
        .flat_map(|kernel| [1e-7, 3e-5, 3e-4, 3e-3, 100.0].map(|blur| (kernel, blur)))
    {
        report(&format!("{kernel:?}, blur {blur:e}"), x.len(), || {
            into_vec(create_given_builder(blur).kernel(kernel).fit(&x, &y).unwrap().fitted())
        });
    }
}

pub fn bench_features() {
    for rows in [100, 10_000, 1_000_000] {
        bench_one_column(rows);
    }
    bench_two_columns();
}

fn bench_one_column(rows: usize) {
    let (x, y) = generate_series(rows, 0.05);
    let report = |name: &str, count: usize, job: &dyn Fn() -> Vec<f64>| {
        report(&format!("{name}, {rows:e} rows"), count, job)
    };
    let (grid, weights): (_, Vec<f64>) = (create_grid(&x), x.iter().map(|x| 0.5 + x).collect());
    let robust = RobustNw::builder;
    for (name, builder) in [
        ("weights", robust().weights(&weights)),
        ("quadratic", robust().degree(Degree::Quadratic)),
        ("nothing else", robust()),
        ("Neighbors(n / 50)", robust().blur(Blur::Neighbors(rows / 50))),
        ("Blur::Local", robust().blur(Blur::Local)),
        ("Blur::Local, Degree::Auto", robust().blur(Blur::Local).degree(Degree::Auto)),
        ("Blur::Local, Gaussian", robust().blur(Blur::Local).kernel(Kernel::Gaussian)),
        ("Screening::PAPER", robust().screening(Screening::PAPER)),
    ] {
        report(&format!("default fit with {name}"), x.len(), &|| {
            into_vec(builder.fit(&x, &y).unwrap().fitted())
        });
    }
    let fit = || RobustNw::try_fit(&x, &y).unwrap();
    report("default fit, slopes at every row", x.len(), &|| into_vec(fit().slopes(&x).unwrap()));
    report("default fit, scores", x.len(), &|| into_vec(fit().scores()));
    report("default fit, band on a grid", x.len(), &|| {
        into_vec(fit().confidence_band(&grid, 0.95).unwrap().lower)
    });
    report("default fit, band at every row", x.len(), &|| {
        into_vec(fit().confidence_band(&x, 0.95).unwrap().lower)
    });
}

fn bench_two_columns() {
    let (x, robust) = (generate_points::<2>(100_000, 1), RobustNw::builder);
    let y = generate_readings(&x, 0.05);
    for (name, builder) in [
        ("Gaussian", robust().kernel(Kernel::Gaussian)),
        ("Blur::Local, Degree::Auto", robust().blur(Blur::Local).degree(Degree::Auto)),
        ("Neighbors(200)", robust().blur(Blur::Neighbors(200))),
        ("blur 10", robust().blur(10.0)),
    ] {
        report(&format!("2 columns, 1e5 rows, {name}"), x.len(), || {
            into_vec(builder.fit(&x, &y).unwrap().fitted())
        });
    }
    let band = || RobustNw::try_fit(&x, &y).unwrap().confidence_band(&x[..10_000], 0.95).unwrap();
    report("2 columns, 1e5 rows, band at 1e4", x.len(), || into_vec(band().lower));
}
