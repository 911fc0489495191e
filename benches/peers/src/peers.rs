//! This crate beside its peers, on the same data.

use robust_nw::{Degree, Kernel, NadarayaWatson, RobustNw};

use crate::baselines;
use crate::measure::{Measured, measure_on_one_and_two};
use crate::script::R;
use crate::workload::{create_grid, evaluate_truth, generate_points, generate_readings, generate_series};

const BLUR: f64 = 0.06;
/// The Gaussian that smooths as much as that triangle.
const GAUSSIAN_BLUR: f64 = 0.0268;

/// Prints one line. The answers must agree to `tolerance`, as a root mean square.
pub fn compare(
    job: &str,
    ours: &Measured,
    peer: &str,
    theirs: Option<Measured>,
    target: f64,
    tolerance: f64,
) {
    let Some(theirs) = theirs else { return println!("| {job} | {peer} | not installed |") };
    assert_eq!(ours.answer.len(), theirs.answer.len());
    let squares: f64 = ours.answer.iter().zip(&theirs.answer).map(|(a, b)| (a - b).powi(2)).sum();
    let difference = (squares / ours.answer.len() as f64).sqrt();
    assert!(difference <= tolerance, "{job}: the answer is {difference} from that of {peer}");
    let megabytes = |measured: &Measured| {
        if measured.peak_bytes.is_nan() {
            "–".to_owned()
        } else {
            format!("{:.1}", measured.peak_bytes / 1e6)
        }
    };
    let [one, two] = [0, 1].map(|threads| ours.seconds[threads] / theirs.seconds[threads]);
    let (ms, peer_ms, mb, peer_mb) =
        (1e3 * ours.seconds[1], 1e3 * theirs.seconds[1], megabytes(ours), megabytes(&theirs));
    println!(
        "| {job} | {peer} | {ms:.2} | {peer_ms:.2} | {one:.3} | **{two:.3}** | {target} | {mb} | {peer_mb} | {difference:.0e} |"
    );
}

fn create_plain_builder(kernel: Kernel, blur: f64) -> robust_nw::Builder {
    NadarayaWatson::builder().kernel(kernel).blur(blur)
}

fn reorder_by(x: &[f64], values: &[f64]) -> Vec<f64> {
    let mut pairs: Vec<_> = x.iter().zip(values).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(b.0));
    pairs.into_iter().map(|pair| *pair.1).collect()
}

/// The whole default fit with `fitted()`, and fastLowess with this span.
pub fn measure_with_fast_lowess(x: &[f64], y: &[f64], span: f64) -> [Measured; 2] {
    use fastLowess::prelude::*;
    let ours =
        measure_on_one_and_two(|| RobustNw::try_fit(x, y).unwrap().fitted().into_raw_vec_and_offset().0);
    let fast = measure_on_one_and_two(|| {
        let model = Lowess::new().fraction(span).iterations(3).boundary_policy("noboundary").parallel(true);
        model.build().unwrap().fit(x, y).unwrap().y
    });
    [ours, fast]
}

pub fn bench_default_fit() {
    for rows in [10_000, 100_000, 1_000_000] {
        let (x, y) = generate_series(rows, 0.05);
        let job = format!("default fit, {rows:e} rows");
        let [ours, fast] = measure_with_fast_lowess(&x, &y, 0.04);
        compare(&job, &ours, "fastLowess", Some(fast), 0.5, 0.01);
        let sorted = Measured { answer: reorder_by(&x, &ours.answer), ..ours };
        compare(&job, &sorted, "lowess", R.run("lowess", &x, &y, &[], 0.0), 0.5, 0.01);
    }
    let x = generate_points::<2>(100_000, 1);
    let y = generate_readings(&x, 0.05);
    let ours = measure_on_one_and_two(|| RobustNw::try_fit(&x, &y).unwrap().fitted().to_vec());
    assert!(x.iter().zip(&ours.answer).all(|(x, fitted)| (fitted - evaluate_truth(x)).abs() < 0.1));
    // At its default span, loess is far from the truth.
    compare(
        "default fit, 2 columns, 1e5 rows",
        &ours,
        "loess",
        R.run("loess", x.as_flattened(), &y, &[], 0.0),
        0.25,
        0.2,
    );
}

pub fn bench_automatic_blur() {
    for rows in [10_000, 100_000, 1_000_000] {
        let (x, y) = generate_series(rows, 0.0);
        let grid = create_grid(&x);
        let ours = measure_on_one_and_two(|| {
            NadarayaWatson::builder().fit(&x, &y).unwrap().predict(&grid).unwrap().to_vec()
        });
        compare(
            &format!("automatic blur, {rows:e} rows → grid"),
            &ours,
            "dpill",
            R.run("dpill", &x, &y, &[], 0.0),
            0.5,
            0.01,
        );
    }
}

pub fn bench_given_blur() {
    let (x, y) = generate_series(1_000_000, 0.0);
    let every_row = |builder: robust_nw::Builder| {
        measure_on_one_and_two(|| builder.fit(&x, &y).unwrap().fitted().into_raw_vec_and_offset().0)
    };
    let (job, ours) =
        ("given blur, 1e6 rows → every row", every_row(create_plain_builder(Kernel::Triangular, BLUR)));
    compare(
        job,
        &ours,
        "sort + running sums",
        Some(measure_on_one_and_two(|| baselines::estimate_by_running_sums(&x, &y, BLUR))),
        1.0,
        1e-8,
    );
    compare(job, &ours, "locpoly + approx", R.run("locpoly_approx", &x, &y, &[], GAUSSIAN_BLUR), 0.75, 1e-3);

    let grid = create_grid(&x);
    let on_grid = measure_on_one_and_two(|| {
        create_plain_builder(Kernel::Triangular, BLUR).fit(&x, &y).unwrap().predict(&grid).unwrap().to_vec()
    });
    compare(
        "given blur, 1e6 rows → grid",
        &on_grid,
        "locpoly",
        R.run("locpoly", &x, &y, &[], GAUSSIAN_BLUR),
        1.0,
        1e-3,
    );

    let alike = |kernel: Kernel| {
        create_plain_builder(kernel, BLUR * kernel.canonical_blur() / Kernel::Triangular.canonical_blur())
    };
    let others = Kernel::ALL.into_iter().skip(1).map(|kernel| (format!("{kernel:?}"), alike(kernel)));
    for (name, builder) in
        others.chain([("local linear".to_owned(), alike(Kernel::Triangular).degree(Degree::Linear))])
    {
        let triangular = Measured { answer: ours.answer.clone(), ..ours };
        compare(
            &format!("{name}, 1e6 rows → every row"),
            &every_row(builder),
            "our triangular",
            Some(triangular),
            4.0,
            1e-3,
        );
    }
}

fn columns<const D: usize>(blur: f64) {
    let (x, queries) = (generate_points::<D>(100_000, 1), generate_points::<D>(10_000, 2));
    let (y, job) = (generate_readings(&x, 0.0), format!("{D} columns, 1e5 rows → 1e4 queries"));
    let ours = |kernel| {
        measure_on_one_and_two(|| {
            create_plain_builder(kernel, blur).fit(&x, &y).unwrap().predict(&queries).unwrap().to_vec()
        })
    };
    compare(
        &job,
        &ours(Kernel::Triangular),
        "kiddo",
        Some(measure_on_one_and_two(|| baselines::kiddo(&x, &y, &queries, blur))),
        0.5,
        1e-10,
    );
    compare(
        &job,
        &ours(Kernel::Epanechnikov),
        "np",
        R.run("np", x.as_flattened(), &y, queries.as_flattened(), blur),
        0.07,
        1e-8,
    );
}

pub fn bench_several_columns() {
    columns::<2>(0.06);
    columns::<3>(0.15);
    columns::<5>(0.375);
}

/// Every row is in every window.
fn dense<const D: usize>() {
    let (x, queries) = (generate_points::<D>(4096, 1), generate_points::<D>(8192, 2));
    let (y, columns) =
        (generate_readings(&x, 0.0), std::array::from_fn(|column| x.iter().map(|x| x[column]).collect()));
    let model = create_plain_builder(Kernel::Triangular, 3.5).fit(&x, &y).unwrap();
    let ours = measure_on_one_and_two(|| model.predict(&queries).unwrap().to_vec());
    let yardstick = || baselines::dense(&columns, &y, &queries, 3.5);
    let theirs = yardstick().map(|_| measure_on_one_and_two(|| yardstick().unwrap()));
    compare(&format!("dense sum, {D} columns, 4096 × 8192"), &ours, "AVX2 loop", theirs, 1.25, 1e-10);
}

pub fn bench_dense_sums() {
    dense::<1>();
    dense::<2>();
    dense::<3>();
    dense::<5>();
}
