//! Saving and loading models.

mod common;

use common::{compute_max_difference, generate_spiked};
use robust_nw::*;
use serde_json::{Value, json};

const VERSION_1: &str = include_str!("fixtures/model-v1.json");
const VERSION_2: &str = include_str!("fixtures/model-v2.json");
const VERSION_3: &str = include_str!("fixtures/model-v3.json");

#[test]
fn round_trips_column_kinds() {
    let x: Vec<[usize; 4]> = (0..600).map(|row| [row % 3, row * 7 % 48, row * 37 % 101, 5]).collect();
    let y = common::add_noise(&common::generate_indices(600), 0.1, 0, |row| {
        let [site, hour, ..] = x[row as usize];
        site as f64 + (hour as f64 * std::f64::consts::TAU / 24.0).sin()
    });
    let kinds = [Column::Category, Column::Periodic(24.0), Column::Continuous, Column::Continuous];
    for blur in [Blur::Auto, Blur::Local, Blur::Neighbors(40), [0.0, 3.0, 50.0, 1.0].into()] {
        let model = RobustNw::builder().columns(kinds).blur(blur).degree(Degree::Auto).fit(&x, &y).unwrap();
        let loaded: RobustNw = serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
        assert_eq!((loaded.columns(), loaded.dropped_columns()), (kinds.to_vec(), model.dropped_columns()));
        assert_eq!((loaded.fitted(), loaded.scores()), (model.fitted(), model.scores()));
        assert_eq!(
            loaded.confidence_band(&[[9, 30, 0, 0]], 0.9),
            model.confidence_band(&[[9, 30, 0, 0]], 0.9)
        );
    }
}

#[test]
fn round_trips_model_exactly() {
    let bits =
        |values: ndarray::Array1<f64>| values.mapv(|value| if value.is_nan() { 0 } else { value.to_bits() });
    for (column_count, blur, weighted) in [
        (1, Blur::Auto, false),
        (1, Blur::Local, true),
        (2, Blur::Local, false),
        (2, Blur::Neighbors(30), true),
        (3, 1.5.into(), true),
    ] {
        let (mut x, mut y) = generate_spiked(300, column_count, 0);
        (x[5][0], y[6], y[7]) = (f64::NAN, f64::NAN, -40.0);
        let mut builder = RobustNw::builder().blur(blur).degree(Degree::Auto).kernel(Kernel::Biweight);
        if weighted {
            let weights: Vec<f64> =
                (0..300).map(|row| if row == 8 { f64::NAN } else { 0.3 * f64::from(row % 7) }).collect();
            builder = builder.weights(&weights).screening(
                Screening::default()
                    .direction(Direction::Up)
                    .noise_floor(0.06)
                    .valid_range(-9.0..=9.0)
                    .longest_burst(3),
            );
        }
        let model = builder.fit(&x, &y).unwrap();
        let loaded: RobustNw = serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
        let results = |model: &RobustNw| {
            let band = model.confidence_band(&x, 0.9).unwrap();
            [
                model.predict(&x).unwrap(),
                model.residuals(),
                model.scores(),
                model.get_cleaned_values(),
                band.lower,
            ]
            .map(bits)
        };
        assert_eq!(results(&loaded), results(&model));
        assert_eq!((loaded.get_flags(), loaded.threshold()), (model.get_flags(), model.threshold()));
        assert_eq!(
            (loaded.outliers(), loaded.missing(), loaded.passes()),
            (model.outliers(), model.missing(), model.passes())
        );
        assert_eq!((loaded.search(), loaded.to_string()), (model.search(), model.to_string()));

        let plain: NadarayaWatson = serde_json::from_value(serde_json::to_value(&*model).unwrap()).unwrap();
        assert_eq!(bits(plain.fitted()), bits(model.fitted()));
    }
}

#[test]
fn loads_version_1() {
    let model: RobustNw = serde_json::from_str(VERSION_1).unwrap();
    assert_eq!((model.outliers(), model.missing()), (&[0, 20][..], &[6][..]));
    assert!(
        compute_max_difference(
            &model.predict(&[0.5, 1.5, 2.5]).unwrap(),
            &[0.47825313417649706, 0.97542825698953, 0.6176953407823536]
        ) < 1e-9
    );
}

#[test]
fn loads_version_2() {
    let model: RobustNw = serde_json::from_str(VERSION_2).unwrap();
    assert_eq!((model.outliers(), model.missing(), model.threshold()), (&[0, 20][..], &[6][..], 5.5));
    assert!(
        compute_max_difference(
            &model.predict(&[0.5, 1.5, 2.5]).unwrap(),
            &[0.5072862995532981, 0.9917362584503894, 0.6240579612252357]
        ) < 1e-9
    );
}

#[test]
fn loads_version_3() {
    let model: RobustNw = serde_json::from_str(VERSION_3).unwrap();
    assert_eq!((model.outliers(), model.get_seasonal_periods()), (&[20, 33][..], &[6.0][..]));
    let flags = [5, 6, 7, 20, 33].map(|row| model.get_flags()[row]);
    assert_eq!(flags, [Flag::Good, Flag::Missing, Flag::Missing, Flag::Spike, Flag::OutOfRange]);
    // Its `max_gap` is 1.
    let cleaned = model.get_cleaned_values();
    assert!(cleaned[6].is_nan() && (cleaned[20] - 2.0).abs() < 0.2);
}

#[test]
fn older_versions_get_flags_that_match_their_outliers() {
    for file in [VERSION_1, VERSION_2] {
        let model: RobustNw = serde_json::from_str(file).unwrap();
        let dropped = (0..model.row_count()).filter(|&row| model.get_flags()[row].is_dropped());
        assert_eq!(Vec::from_iter(dropped), model.outliers());
    }
}

#[test]
fn round_trips_paper_scores() {
    let (x, y) = generate_spiked(100, 1, 0);
    let model = RobustNw::builder().screening(Screening::PAPER.passes(2)).fit(&x, &y).unwrap();
    let loaded: RobustNw = serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
    assert_eq!((loaded.scores(), loaded.get_flags()), (model.scores(), model.get_flags()));
}

#[test]
fn loads_every_version_from_postcard() {
    // Each was written by postcard, and is followed by other data.
    for (bytes, json) in [
        (&include_bytes!("fixtures/model-v1.bin")[..], VERSION_1),
        (include_bytes!("fixtures/model-v2.bin"), VERSION_2),
        (include_bytes!("fixtures/model-v3.bin"), VERSION_3),
    ] {
        let (model, after): (RobustNw, u8) = postcard::from_bytes(&[bytes, &[77]].concat()).unwrap();
        let expected: RobustNw = serde_json::from_str(json).unwrap();
        assert_eq!(
            (model.outliers(), model.predict(&[1.5]), after),
            (expected.outliers(), expected.predict(&[1.5]), 77)
        );
    }
}

#[test]
fn round_trips_through_f64_numbers() {
    fn through_floats(value: &mut Value) {
        match value {
            Value::Number(number) => *value = json!(number.as_f64().unwrap() as u64),
            Value::Array(items) => items.iter_mut().for_each(through_floats),
            Value::Object(fields) => fields.values_mut().for_each(through_floats),
            _ => {}
        }
    }
    let (x, y) = generate_spiked(100, 1, 0);
    let builder = RobustNw::builder().blur(Blur::Neighbors(usize::MAX)).floor(usize::MAX);
    let file =
        serde_json::to_value(builder.screening(Screening::default().passes(usize::MAX)).fit(&x, &y).unwrap())
            .unwrap();
    let mut passed = file.clone();
    through_floats(&mut passed);
    assert_eq!(passed, file);
    assert!(serde_json::from_value::<RobustNw>(passed).is_ok());
}

#[test]
fn reports_unknown_version() {
    let error = serde_json::from_str::<RobustNw>(r#"{"version": 4, "anything": []}"#).unwrap_err();
    assert!(error.to_string().contains("format version 4"), "{error}");
}

#[test]
fn refuses_corrupted_file() {
    fn list_damaged_variants(value: &Value) -> Vec<Value> {
        let within = |put: &dyn Fn(&mut Value, Value), part: &Value| -> Vec<Value> {
            let replace = |damage| {
                let mut whole = value.clone();
                put(&mut whole, damage);
                whole
            };
            list_damaged_variants(part).into_iter().map(replace).collect()
        };
        match value {
            Value::Number(number) => vec![json!(number.as_u64().unwrap() ^ 1)],
            Value::Bool(flag) => vec![json!(!flag)],
            Value::String(_) => ["Uniform", "Nan", "TooFewRows"].map(Value::from).into(),
            Value::Array(items) if items.is_empty() => vec![json!([1])],
            Value::Array(items) => {
                [vec![json!(items[1..])], within(&|whole, item| whole[0] = item, &items[0])].concat()
            }
            Value::Object(fields) => {
                let each =
                    fields.iter().flat_map(|(key, part)| within(&|whole, part| whole[key] = part, part));
                each.chain([Value::Null]).collect()
            }
            Value::Null => Vec::new(),
        }
    }
    let files = [VERSION_1, VERSION_2, VERSION_3]
        .map(|file| list_damaged_variants(&serde_json::from_str(file).unwrap()))
        .concat();
    assert!(files.len() > 30);
    for file in files {
        assert!(serde_json::from_value::<RobustNw>(file.clone()).is_err(), "{file}");
        assert!(serde_json::from_value::<NadarayaWatson>(file).is_err());
    }
}

/// A reading of a feed with spikes, a burst, a step and missing rows.
fn generate_feed_row(row: usize) -> (f64, f64) {
    let x = row as f64;
    let fault = match row % 97 {
        13 => f64::NAN,
        40..=43 | 70 => 3.0,
        _ => 0.0,
    };
    (x, (x / 40.0).sin() + 0.05 * (x * x).sin() + fault + if row >= 450 { 2.0 } else { 0.0 })
}

fn collect_readings(mut live: Live, rows: std::ops::Range<usize>) -> Vec<Reading> {
    let mut readings: Vec<Reading> =
        rows.map(generate_feed_row).filter_map(|(x, y)| live.push(x, y).unwrap()).collect();
    readings.extend(live.finish());
    readings
}

#[test]
fn live_filter_resumes_exactly() {
    for delay in [0, 12] {
        let mut live = Live::builder().delay(delay).kernel(Kernel::Tricube).build().unwrap();
        for row in 0..500 {
            if row % 7 == 0 {
                let from_json: Live = serde_json::from_str(&serde_json::to_string(&live).unwrap()).unwrap();
                let loaded: Live = postcard::from_bytes(&postcard::to_vec(&from_json).unwrap()).unwrap();
                let [expected, actual] =
                    [live.clone(), loaded].map(|live| format!("{:?}", collect_readings(live, row..600)));
                assert_eq!(actual, expected);
            }
            live.push(generate_feed_row(row).0, generate_feed_row(row).1).unwrap();
        }
    }
}

#[test]
fn loads_version_1_filter_unless_corrupted() {
    let text = include_str!("fixtures/live-v1.json");
    for live in [
        serde_json::from_str(text).unwrap(),
        postcard::from_bytes(include_bytes!("fixtures/live-v1.bin")).unwrap(),
    ] {
        let readings = collect_readings(live, 335..400);
        let outliers: Vec<usize> =
            readings.iter().filter(|reading| reading.outlier).map(|reading| reading.row).collect();
        assert_eq!((readings[0].row, outliers), (323, vec![331, 332, 333, 334, 361]));
        assert!(readings.iter().all(|reading| (reading.fitted - (reading.x / 40.0).sin()).abs() < 0.06));
    }
    for (old, new, expected) in
        [("\"delay\":12", "\"delay\":13", "checksum"), ("\"version\":1", "\"version\":2", "version 2")]
    {
        assert!(
            serde_json::from_str::<Live>(&text.replace(old, new)).unwrap_err().to_string().contains(expected)
        );
    }
}
