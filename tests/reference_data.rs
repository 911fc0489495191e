//! Other systems' results, and real data. These files are not ours to ship: set
//! `ROBUST_NW_REFERENCE` to the directory that holds `data/` and `vectors/`, and run with `--ignored`.

mod common;

use common::compute_max_difference;
use common::files::{get_path, read_column, read_points};
use common::reference::Data;
use rand::prelude::*;
use robust_nw::*;

#[test]
#[ignore = "needs the reference directory"]
fn matches_stata_lpoly() {
    let [x, y] = ["x", "y"].map(|name| read_column("vectors/stata_lpoly_input.csv", name));
    let expected = |name| read_column("vectors/stata_lpoly_expected.csv", name);
    for (name, kernel, blur) in [
        ("s_tri", Kernel::Triangular, 1.0),
        ("s_rec", Kernel::Uniform, 1.0),
        ("s_epan2", Kernel::Epanechnikov, 1.0),
        ("s_bi", Kernel::Biweight, 1.0),
        ("s_gau", Kernel::Gaussian, 1.0),
        ("s_epa", Kernel::Epanechnikov, 5f64.sqrt()),
    ] {
        let model = NadarayaWatson::builder().kernel(kernel).blur(blur).fit(&x, &y).unwrap();
        assert!(
            compute_max_difference(&model.predict(&expected("x")).unwrap(), &expected(name)) < 1e-6,
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn matches_r_ksmooth() {
    let [x, y] = ["times", "accel"].map(|name| read_column("data/mcycle.csv", name));
    let expected = |name| read_column("vectors/r_ksmooth_mcycle.csv", name);
    for (name, kernel, blur, tolerance) in
        [("box", Kernel::Uniform, 2.5, 1e-12), ("normal", Kernel::Gaussian, 1.853_253, 1e-2)]
    {
        let model = NadarayaWatson::builder().kernel(kernel).blur(blur).fit(&x, &y).unwrap();
        assert!(
            compute_max_difference(&model.predict(&expected("x")).unwrap(), &expected(name)) < tolerance,
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn matches_r_np() {
    let results: serde_json::Value =
        serde_json::from_slice(&std::fs::read(get_path("vectors/np_expected.json")).unwrap()).unwrap();
    let (x, y) = (
        read_points("vectors/np_2d_n60_input.csv", &["x1", "x2"]),
        read_column("vectors/np_2d_n60_input.csv", "y"),
    );
    for (name, degree, power) in [("lc_cv_ls", Degree::Constant, 0), ("ll_cv_ls", Degree::Linear, 1)] {
        let list = |key: &str| serde_json::from_value::<Vec<f64>>(results[name][key].clone()).unwrap();
        let builder = NadarayaWatson::builder().kernel(Kernel::Gaussian).degree(degree).floor(0);
        let fitted = builder.clone().blur(list("bandwidth")).fit(&x, &y).unwrap().fitted();
        assert!(compute_max_difference(fitted.iter().take(5), &list("fitted_first5")) < 1e-5, "{name}");

        let squared_error = |blur: &[f64], row: usize| {
            let weights = (0..y.len()).map(|other| f64::from(u8::from(other != row))).collect();
            let others =
                Data { x: x.clone(), y: y.clone(), weights, kinds: vec![robust_nw::Column::Continuous; 2] };
            (y[row] - others.fit(Kernel::Gaussian, power, blur, &x[row]).unwrap().value).powi(2)
        };
        let score = |blur: &[f64]| (0..y.len()).map(|row| squared_error(blur, row)).sum::<f64>();
        let ratio = score(builder.fit(&x, &y).unwrap().blur()) / score(&list("bandwidth"));
        println!("{name}: our score is {ratio} of theirs");
        assert!(ratio < 1.001, "{name}: {ratio}");
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn matches_lowess_and_nist() {
    for (file, name, neighbors, tolerance) in
        [("vectors/r_lowess_iter.csv", "out_0", 13, 1e-12), ("vectors/nist_loess.csv", "fitted", 7, 1e-4)]
    {
        let builder = NadarayaWatson::builder()
            .kernel(Kernel::Tricube)
            .degree(Degree::Linear)
            .blur(Blur::Neighbors(neighbors));
        let fitted = builder.fit(&read_column(file, "x"), &read_column(file, "y")).unwrap().fitted();
        assert!(compute_max_difference(&fitted, &read_column(file, name)) < tolerance, "{file}");
    }
}

/// Each file, its x and y, and the most that may be flagged, in percent.
const REAL: [(&str, &[&str], &str, f64); 20] = [
    ("airquality", &["Temp", "Wind"], "Ozone", 6.0),
    ("california_housing", &["longitude", "latitude"], "median_house_value", 6.0),
    ("co2_weekly", &["date"], "co2", 1.0),
    ("cps71", &["age"], "logwage", 6.0),
    ("engel", &["income"], "foodexp", 0.0),
    ("ethanol", &["E"], "NOx", 0.0),
    ("faithful", &["eruptions"], "waiting", 0.0),
    ("gold", &["time"], "value", 2.0),
    ("k2_epic201367065", &["time"], "flux", 6.0),
    ("k2_epic206154641", &["time"], "flux", 6.0),
    ("lidar", &["range"], "logratio", 0.0),
    ("mcycle", &["times"], "accel", 0.0),
    ("nab_ec2_request_latency_system_failure", &["unix_s"], "value", 1.0),
    ("nab_machine_temperature_system_failure", &["unix_s"], "value", 1.0),
    ("nab_speed_7578", &["unix_s"], "value", 6.0),
    ("nab_traveltime_451", &["unix_s"], "value", 6.0),
    ("nile", &["year"], "volume", 0.0),
    ("prestige", &["income", "education"], "prestige", 0.0),
    ("sunspots_yearly", &["YEAR"], "SUNACTIVITY", 0.0),
    ("telef", &["Year"], "Calls", 34.0),
];

#[test]
#[ignore = "needs the reference directory"]
fn drops_planted_errors_in_real_data() {
    for (name, x, y, max) in REAL {
        let file = format!("data/{name}.csv");
        let (x, y) = (read_points(&file, x), read_column(&file, y));
        let model = RobustNw::try_fit(&x, &y).unwrap();
        let present: Vec<usize> = (0..y.len()).filter(|row| !model.missing().contains(row)).collect();
        let flagged = 100.0 * model.outliers().len() as f64 / present.len() as f64;
        assert!(flagged <= max, "{name}: {flagged}% flagged");

        let values = ndarray::Array1::from_iter(present.iter().map(|&row| y[row]));
        let range = values.fold(f64::MIN, |max, &y| max.max(y)) - values.fold(f64::MAX, |min, &y| min.min(y));
        let rng = &mut StdRng::seed_from_u64(0);
        let moved: Vec<usize> = present.sample(rng, present.len().div_ceil(20)).copied().collect();
        let (mut corrupted, mut without) = (y.clone(), y.clone());
        for &row in &moved {
            corrupted[row] += range * rng.random_range(1.5..30.0) * [-1.0, 1.0].choose(rng).unwrap();
            without[row] = f64::NAN;
        }
        let model = RobustNw::try_fit(&x, &corrupted).unwrap();
        let actual =
            moved.iter().filter(|row| model.outliers().contains(row)).count() as f64 / moved.len() as f64;
        let clean = RobustNw::try_fit(&x, &without).unwrap();
        let differs = |row: &&usize| {
            !moved.contains(row) && model.outliers().contains(row) != clean.outliers().contains(row)
        };
        let changed = present.iter().filter(differs).count() as f64 / present.len() as f64;
        // With a third of the rows bad already, any more tip the balance.
        assert!(
            actual >= 0.98 && (changed <= 0.01 || max > 33.0),
            "{name}: {actual} actual, and {changed} of the other verdicts changed"
        );
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn drops_known_bad_readings() {
    let outliers = |file, x, y| {
        RobustNw::try_fit(&read_column(file, x), &read_column(file, y)).unwrap().outliers().to_vec()
    };
    assert!(outliers("data/gold.csv", "time", "value").contains(&769));
    let years = outliers("data/telef.csv", "Year", "Calls");
    assert!((14..=20).all(|row| years.contains(&row)), "{years:?}");
    assert!(outliers("data/k2_epic201367065.csv", "time", "flux").len() >= 70);
}
