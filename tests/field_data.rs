//! Real series and tables, each with its right answer. These files are not ours to ship: set
//! `ROBUST_NW_REFERENCE` to the directory that holds `field/`, and run with `--ignored`.

mod common;

use common::files::{self, read_table};
use rand::prelude::*;
use robust_nw::*;

fn fit_default(name: &str) -> RobustNw {
    let (x, y) = read_table(&format!("field/{name}.csv"));
    RobustNw::try_fit(&x, &y).unwrap()
}

fn compute_dropped_fraction(model: &RobustNw) -> f64 {
    model.outliers().len() as f64 / model.fitted().len() as f64
}

#[test]
#[ignore = "needs the reference directory"]
fn drops_bad_rows_and_few_others() {
    for (name, bad, others) in [
        ("cases/clipped_solar", &[121, 240][..], 0.01),
        ("cases/weekend_dips", &[93], 0.0),
        ("cases/log_sweep", &[20, 60, 110, 160], 0.0),
        ("cases/intermittent_demand", &[], 0.0),
        ("cases/sales_collapse", &[], 0.01),
        ("cases/rain_peaks", &[], 0.02),
        ("series/lynx", &[], 0.0),
        ("series/sunlight", &[], 0.01),
        ("series/stuck_gauge", &[32], 0.03),
        ("tables/default01", &[], 0.0),
        ("tables/yacht", &[], 0.01),
        ("tables/energy", &[], 0.01),
    ] {
        let model = fit_default(name);
        let (actual, rows) = (model.outliers(), model.fitted().len() as f64);
        assert!(bad.iter().all(|row| actual.contains(row)), "{name}: {actual:?}");
        assert!((actual.len() - bad.len()) as f64 <= others * rows, "{name}: {actual:?}");
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn finds_faults_among_seasons_and_gaps() {
    let read_case = |name: &str, column: &str| files::read_column(&format!("field/cases/{name}.csv"), column);
    for (name, max_other_count) in [("seasonal_peak", 0), ("pitch_track", 3), ("burst_sampling", 1)] {
        let (y, bad) = (read_case(name, "y"), read_case(name, "bad"));
        let x = if name == "burst_sampling" {
            read_case(name, "time")
        } else {
            common::generate_indices(y.len())
        };
        let model = RobustNw::try_fit(&x, &y).unwrap();
        let bad_rows: Vec<usize> = (0..y.len()).filter(|&row| bad[row] == 1.0).collect();
        assert!(bad_rows.iter().all(|row| model.outliers().contains(row)), "{name}: {:?}", model.outliers());
        assert!(model.outliers().len() <= bad_rows.len() + max_other_count, "{name}: {:?}", model.outliers());
    }
    let y = read_case("pupil_blinks", "y");
    let model = RobustNw::try_fit(&read_case("pupil_blinks", "x"), &y).unwrap();
    assert!(y.iter().zip(model.get_flags()).all(|(&y, &flag)| y != 0.0 || flag != Flag::Good));
}

#[test]
#[ignore = "needs the reference directory"]
fn drops_every_sentinel() {
    for (name, code) in [("heart_rate_dropouts", 0.0), ("stuck_at_85", 85.0)] {
        let (x, y) = read_table(&format!("field/cases/{name}.csv"));
        let codes: Vec<usize> = (0..y.len()).filter(|&row| y[row] == code).collect();
        assert_eq!(RobustNw::try_fit(&x, &y).unwrap().outliers(), codes, "{name}");
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn estimates_rare_event_probability() {
    assert!((0.2..0.4).contains(&fit_default("tables/default01").predict(&[1800.0]).unwrap()[0]));
}

#[test]
#[ignore = "needs the reference directory"]
fn preserves_mean_of_skewed_values() {
    for name in ["med_spend", "doctor_visits", "cps88"] {
        let (x, y) = read_table(&format!("field/tables/{name}.csv"));
        let (mean, largest) = (y.iter().sum::<f64>() / y.len() as f64, y.iter().copied().fold(0.0, f64::max));
        for (seed, errors) in [0, y.len() / 100, y.len() / 100, y.len() / 100].into_iter().enumerate() {
            let (mut y, rng) = (y.clone(), &mut StdRng::seed_from_u64(seed as u64));
            for row in rand::seq::index::sample(rng, y.len(), errors) {
                y[row] += largest * rng.random_range(3.0..30.0) * [-1.0, 1.0].choose(rng).unwrap();
            }
            let ratio = RobustNw::try_fit(&x, &y).unwrap().fitted().mean().unwrap() / mean;
            assert!((0.9..1.1).contains(&ratio), "{name} with {errors} errors: {ratio}");
        }
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn clean_experiments_keep_their_rows_on_every_fold() {
    for name in ["yacht", "energy"] {
        let (x, y) = read_table(&format!("field/tables/{name}.csv"));
        let mut rows: Vec<usize> = (0..y.len()).collect();
        rows.shuffle(&mut StdRng::seed_from_u64(0));
        for held_out in rows.chunks(y.len().div_ceil(4)) {
            let mut y = y.clone();
            held_out.iter().for_each(|&row| y[row] = f64::NAN);
            let fraction = compute_dropped_fraction(&RobustNw::try_fit(&x, &y).unwrap()) / 0.75;
            assert!(fraction <= 0.01, "{name}: {fraction}");
        }
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn selects_expected_blur_for_series() {
    const HOUR: f64 = 3600.0;
    for (name, min, max) in [
        ("seattle_temperature", 20.0, 150.0),
        ("seattle_wind", 20.0, 250.0),
        ("seattle_rain", 20.0, 250.0),
        ("sunspots_monthly", 0.5, 2.0),
        ("nab_elb_request_count_8c0756", HOUR, 8.0 * HOUR),
        ("driver_deaths", 0.0, 0.5),
        ("air_passengers", 0.0, 0.5),
        ("lynx", 0.0, 4.5),
        ("nab_nyc_taxi", 0.0, 6.0 * HOUR),
    ] {
        let model = fit_default(&format!("series/{name}"));
        assert!((min..max).contains(&model.blur()[0]), "{name}: {model}");
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn long_dips_and_peaks_stay_in_the_curve() {
    for name in ["nab_speed_7578", "nab_traveltime_451"] {
        let [x, y] =
            ["unix_s", "value"].map(|column| common::files::read_column(&format!("data/{name}.csv"), column));
        let model = RobustNw::try_fit(&x, &y).unwrap();
        let plain = RobustNw::builder().noise(Noise::Independent).fit(&x, &y).unwrap();
        assert_eq!(model.blur(), plain.blur(), "{name}");
    }
}

#[test]
#[ignore = "needs the reference directory"]
fn fits_sparse_designs() {
    let heights = fit_default("tables/loblolly").predict(&[12.0, 13.0]).unwrap();
    assert!(common::compute_max_difference(&heights, &[33.0, 35.0]) < 0.6, "{heights}");

    let (x, y) = read_table("field/cases/log_sweep.csv");
    let fitted = RobustNw::try_fit(&x, &y).unwrap().fitted();
    let close =
        (0..y.len()).filter(|&row| (fitted[row] / (1e5 / x[row][0]).hypot(10.0) - 1.0).abs() <= 0.1).count();
    assert!(close as f64 >= 0.95 * y.len() as f64, "{close}");

    let (x, mut y) = read_table("field/tables/dnase.csv");
    (0..y.len()).filter(|&row| x[row] == [6.25]).for_each(|row| y[row] = f64::NAN);
    let band = RobustNw::try_fit(&x, &y).unwrap().confidence_band(&[6.25], 0.95).unwrap();
    assert!(band.lower[0] < 1.43 && 1.43 < band.upper[0], "{band:?}");

    let [x, y] = ["body", "brain"].map(|name| common::files::read_column("field/tables/mammals.csv", name));
    let model = RobustNw::try_fit(&x, &y).unwrap();
    let heaviest: Vec<usize> = (0..y.len()).filter(|&row| x[row] > 2000.0).collect();
    let is_fitted = |&row: &usize| {
        !model.outliers().contains(&row) && (0.5..2.0).contains(&(model.fitted()[row] / y[row]))
    };
    assert!(heaviest.len() == 2 && heaviest.iter().all(is_fitted), "{model}");
    assert!(model.predict(&[600.0, 2547.0, 4000.0, 6654.0]).unwrap().iter().is_sorted());
}

/// The four-fold RMSE on the first 2,000 rows. Row i is in fold i mod 4.
fn compute_held_out_error(kinds: &[Column], x: &[Vec<f64>], y: &[f64]) -> f64 {
    let squares = |fold: usize| {
        let training: Vec<f64> =
            (0..2000).map(|row| if row % 4 == fold { f64::NAN } else { y[row] }).collect();
        let fitted = RobustNw::builder().columns(kinds).fit(&x[..2000], &training).unwrap().fitted();
        (fold..2000).step_by(4).map(|row| (fitted[row] - y[row]).powi(2)).sum::<f64>()
    };
    ((0..4).map(squares).sum::<f64>() / 2000.0).sqrt()
}

/// R's np 0.60-20 scores 95.04 and 34.57 on these folds, with `npregbw` and `ukertype = "liracine"`.
#[test]
#[ignore = "needs ROBUST_NW_REFERENCE"]
fn periods_and_categories_match_np_error() {
    let (hours, bikers) = files::read_table("field/tables/bike_hour.csv");
    let bike_error = compute_held_out_error(&[Column::Periodic(24.0)], &hours, &bikers);

    let (mut x, wages) = files::read_table("field/tables/wage.csv");
    let mut reader = csv::Reader::from_path(files::get_path("field/tables/wage.csv")).unwrap();
    for (point, record) in x.iter_mut().zip(reader.records().map(Result::unwrap)) {
        // Each label starts with its number.
        (2..5).for_each(|column| point[column] = record[column][..1].parse().unwrap());
    }
    let kinds = [[Column::Continuous; 2].as_slice(), &[Column::Category; 3]].concat();
    let wage_error = compute_held_out_error(&kinds, &x, &wages);
    println!("{bike_error}, {wage_error}");
    assert!(bike_error <= 1.02 * 95.04 && wage_error <= 1.02 * 34.57);
}
