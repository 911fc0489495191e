//! The default fit on series that cannot be binned, and on small ones.

use std::path::Path;

use crate::measure::measure_on_two_threads;
use crate::peers::{compare, measure_with_fast_lowess};
use crate::records;
use crate::workload::{generate_autocorrelated, generate_readings, generate_series};

type Series = (Vec<f64>, Vec<f64>);

/// fastLowess does not model autocorrelated noise, so the curves are not expected to agree.
const ANY_DIFFERENCE: f64 = f64::INFINITY;

pub fn bench_default_fit() {
    let time = |job: &str, (x, y): Series, span: f64, target: f64| {
        let [ours, fast] = measure_with_fast_lowess(&x, &y, span);
        let ratio = ours.seconds[1] / fast.seconds[1];
        compare(job, &ours, "fastLowess", Some(fast), target, ANY_DIFFERENCE);
        ratio
    };
    time("100 rows", generate_series(100, 0.05), 0.1, 1.5);
    time("1,000 rows", generate_series(1000, 0.05), 0.04, 1.0);
    time("a random walk, 1e6 rows", generate_autocorrelated(1_000_000, 1.0), 0.04, 1.0);
    time("AR(0.8) noise, 1e6 rows", generate_autocorrelated(1_000_000, 0.8), 0.04, 1.0);

    let channels = read_channels();
    if channels.is_empty() {
        return;
    }
    let ratios: Vec<f64> =
        channels.into_iter().map(|(name, channel)| time(&name, channel, 0.04, 2.0)).collect();
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("| the sensors' geometric mean | fastLowess | | | | **{mean:.3}** | 1 | | | |");
}

/// A reading at a time, beside the online adapter with a window of 200 and a span of 0.2.
pub fn bench_live() {
    let smooth = |outliers: f64| {
        let x: Vec<[f64; 1]> = (0..100_000).map(|row| [3e-5 * f64::from(row)]).collect();
        (x.as_flattened().to_vec(), generate_readings(&x, outliers))
    };
    let sensors: Vec<Series> = read_channels().into_iter().map(|channel| channel.1).collect();
    for (name, all) in [
        ("1e5 clean rows", vec![smooth(0.0)]),
        ("1e5 rows, 5% spikes", vec![smooth(0.05)]),
        ("all the sensors", sensors),
    ] {
        let feed = |start: &dyn Fn() -> Box<dyn FnMut(f64, f64) -> Option<f64>>| {
            measure_on_two_threads(|| {
                let sum = |(x, y): &Series| {
                    let mut push = start();
                    x.iter().zip(y).filter_map(|(&x, &y)| push(x, y)).filter(|fitted| !fitted.is_nan()).sum()
                };
                all.iter().map(sum).collect()
            })
        };
        for delay in [0, 12].into_iter().filter(|_| !all.is_empty()) {
            let ours = feed(&|| {
                let mut live = robust_nw::Live::builder().delay(delay).build().unwrap();
                Box::new(move |x, y| live.push(x, y).unwrap().map(|reading| reading.fitted))
            });
            let theirs = feed(&|| {
                let mut online = fastLowess::prelude::OnlineLowess::new()
                    .window_capacity(200)
                    .fraction(0.2)
                    .build()
                    .unwrap();
                Box::new(move |x, y| online.add_point(x, y).unwrap().map(|output| output.y))
            });
            compare(
                &format!("live, delay {delay}, {name}"),
                &ours,
                "fastLowess online",
                Some(theirs),
                0.5,
                ANY_DIFFERENCE,
            );
        }
    }
}

/// Every labelled channel of the sensor records, against its time in seconds.
fn read_channels() -> Vec<(String, Series)> {
    let Some(reference) = std::env::var_os("ROBUST_NW_REFERENCE") else {
        eprintln!("ROBUST_NW_REFERENCE is not set, so the sensor records are omitted");
        return Vec::new();
    };
    let directory = Path::new(&reference).join("field/sensors");
    let mut paths: Vec<_> = directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "csv"));
    paths.sort();
    let channels = paths.iter().flat_map(|path| records::read_channels(path).unwrap());
    channels.map(|channel| (channel.name, (channel.seconds, channel.readings))).collect()
}
