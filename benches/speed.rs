//! Throughput of the kernel sums, and the time of whole fits. `peers/` compares with other software.

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ndarray::Array2;
use rand::prelude::*;
use rand_distr::StandardNormal;
use robust_nw::{Blur, Degree, Kernel, Live, NadarayaWatson, RobustNw};

/// Unsorted points on [0, 3] in each column, and readings of which 5% are spikes.
fn sample(rows: usize, column_count: usize) -> (Array2<f64>, Vec<f64>) {
    let mut rng = StdRng::seed_from_u64(1);
    let x = Array2::from_shape_fn((rows, column_count), |_| rng.random_range(0.0..3.0f64));
    let mut error =
        || 0.05 * rng.sample::<f64, _>(StandardNormal) + if rng.random_bool(0.05) { 2.0 } else { 0.0 };
    let y = x.rows().into_iter().map(|point| point.sin().pow2().sum() + error()).collect();
    (x, y)
}

fn bench_kernel_sums(criterion: &mut Criterion) {
    for (column_count, blur, sizes) in [
        (1, 0.06, &[1000, 100_000, 1_000_000][..]),
        (2, 0.06, &[10_000, 100_000]),
        (3, 0.15, &[20_000]),
        (5, 0.375, &[10_000]),
    ] {
        for &rows in sizes {
            let (x, y) = sample(rows, column_count);
            let mut group = criterion.benchmark_group(format!("sums/{column_count} columns/{rows} rows"));
            group.throughput(Throughput::Elements(rows as u64));
            for kernel in Kernel::ALL {
                let blur = blur * kernel.canonical_blur() / Kernel::Triangular.canonical_blur();
                let model = NadarayaWatson::builder().kernel(kernel).blur(blur).fit(&x, &y).unwrap();
                group.bench_function(format!("{kernel:?}"), |bench| bench.iter(|| model.predict(&x)));
            }
        }
    }
}

fn bench_whole_fits(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("default fit");
    for (rows, column_count) in [(100, 1), (10_000, 1), (1_000_000, 1), (10_000, 2), (2000, 5)] {
        let (x, y) = sample(rows, column_count);
        group.throughput(Throughput::Elements(rows as u64));
        group.bench_function(format!("{rows} × {column_count}"), |bench| {
            bench.iter(|| RobustNw::try_fit(&x, &y).unwrap().fitted())
        });
    }
}

fn bench_correlated_series(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("default fit of a series");
    for (rows, rho) in [(100, 0.5), (30_000, 0.8), (30_000, 1.0)] {
        let (mut rng, mut noise) = (StdRng::seed_from_u64(1), 0.0);
        let x: Vec<f64> = (0..rows).map(f64::from).collect();
        let reading = |x: &f64| {
            noise = rho * noise + 0.1 * rng.sample::<f64, _>(StandardNormal);
            (6.0 * x / f64::from(rows)).sin() + noise
        };
        let y: Vec<f64> = x.iter().map(reading).collect();
        group.throughput(Throughput::Elements(x.len() as u64));
        group.bench_function(format!("{rows} rows, correlation {rho}"), |bench| {
            bench.iter(|| RobustNw::try_fit(&x, &y).unwrap().fitted())
        });
    }
}

fn bench_features(criterion: &mut Criterion) {
    for (rows, column_count) in [(100_000, 1), (3000, 2)] {
        let (x, y) = sample(rows, column_count);
        let mut group = criterion.benchmark_group(format!("features/{rows} × {column_count}"));
        let plain = NadarayaWatson::builder;
        for (name, builder) in [
            ("linear", plain().degree(Degree::Linear)),
            ("quadratic", plain().degree(Degree::Quadratic)),
            ("automatic degree", plain().degree(Degree::Auto)),
            ("neighbors", plain().blur(Blur::Neighbors(rows / 50))),
            ("local blur", plain().blur(Blur::Local)),
            ("weights", plain().weights(&x.column(0))),
        ] {
            group.bench_function(name, |bench| bench.iter(|| builder.fit(&x, &y).unwrap().fitted()));
        }
        let model = RobustNw::try_fit(&x, &y).unwrap();
        group.bench_function("slopes", |bench| bench.iter(|| model.slopes(&x)));
        group.bench_function("standard errors", |bench| bench.iter(|| model.standard_errors(&x)));
        group.bench_function("band", |bench| bench.iter(|| model.confidence_band(&x, 0.95)));
        group.bench_function("scores", |bench| bench.iter(|| model.scores()));
        group.bench_function("support", |bench| bench.iter(|| model.support(&x)));
        group.bench_function("one query", |bench| {
            bench.iter(|| model.predict(&x.slice(ndarray::s![..1, ..])))
        });
    }
}

fn bench_live_filter(criterion: &mut Criterion) {
    let (x, y) = sample(100_000, 1);
    let mut rows: Vec<(f64, f64)> = x.into_iter().zip(y).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut group = criterion.benchmark_group("live filter");
    group.throughput(Throughput::Elements(rows.len() as u64));
    for delay in [0, 12] {
        group.bench_function(format!("delay {delay}"), |bench| {
            bench.iter(|| {
                let mut live = Live::builder().delay(delay).build().unwrap();
                rows.iter()
                    .filter_map(|&(x, y)| live.push(x, y).unwrap())
                    .map(|reading| reading.fitted)
                    .sum::<f64>()
            })
        });
    }
}

fn configure_criterion() -> Criterion {
    let (warm_up, measurement) = (Duration::from_millis(150), Duration::from_millis(600));
    Criterion::default().sample_size(10).nresamples(2000).warm_up_time(warm_up).measurement_time(measurement)
}

criterion_group!(name = benches; config = configure_criterion(); targets = bench_kernel_sums, bench_whole_fits, bench_correlated_series, bench_features, bench_live_filter);
criterion_main!(benches);
