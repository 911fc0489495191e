//! The options for columns, groups and added output.

use std::fs;

use robust_nw::{Column, RobustNw};
use tempfile::TempDir;

use crate::{common, generate_clean_file, generate_file, generate_readings, run_command, run_in_directory};

#[test]
fn applies_valid_range_for_each_y() {
    let directory = TempDir::new().unwrap();
    let input = generate_file("t,a,b,dead", |row, y| {
        format!("{row},{y},{},-9999", if row > 179 { 20.0 + y } else { -y })
    });
    let outcome = run_in_directory(
        &directory,
        "-x t -y a -y b,dead --valid-range b=-10,10 --valid-range -50,50 --add score --plot fit.svg",
        input,
    );
    assert!(outcome.output.starts_with("t,a,b,dead,a_fitted,a_residual,a_outlier,a_score,b_fitted,"));
    assert_eq!(
        outcome.parse_numbers("a_fitted"),
        run_command("-x time -y level", generate_clean_file()).parse_numbers("fitted")
    );
    assert_eq!(outcome.list_outliers("b_outlier"), [50].into_iter().chain(180..200).collect::<Vec<_>>());
    assert_eq!(outcome.list_outliers("dead_outlier").len(), 200);
    outcome.assert_message("warning: \"b\": a large fraction of the rows is flagged");
    outcome.assert_message("\"dead\": none of the 200 readings is within the valid range");
    assert_eq!(fs::read_to_string(directory.path().join("fit.svg")).unwrap().matches("95% band").count(), 2);
}

#[test]
fn added_columns_match_library() {
    let (x, mut y) = generate_readings();
    y[100..160].fill(f64::NAN);
    y[20] = f64::NAN;
    let input = generate_file("t,level", |row, _| format!("{row},{}", y[row]));
    let outcome = run_command("-x t -y level --add score,cleaned --add lower,upper,slope --level 0.8", input);
    let model = RobustNw::try_fit(&x, &y).unwrap();
    let (band, expected) = (model.confidence_band(&x, 0.8).unwrap(), model.get_cleaned_values());
    assert_eq!(
        (outcome.parse_numbers("lower"), outcome.parse_numbers("upper")),
        (band.lower.to_vec(), band.upper.to_vec())
    );
    assert_eq!(outcome.parse_numbers("slope"), model.slopes(&x).unwrap().column(0).to_vec());
    assert_eq!(outcome.parse_numbers("score")[50], model.scores()[50]);
    let cleaned = outcome.parse_numbers("cleaned");
    assert_eq!([cleaned[10], cleaned[20], cleaned[50]], [y[10], expected[20], expected[50]]);
    assert!(cleaned[120..140].iter().all(|value| value.is_nan()));
}

#[test]
fn groups_may_have_several_keys() {
    let input =
        generate_file("site,depth,level", |_, y| format!("a,1,{y}\na,2,{}\nb,1,{}", y + 10.0, y + 20.0));
    let outcome = run_command("-y level --by site --by depth", &input);
    assert_eq!(outcome.list_outliers("outlier"), [150, 151, 152]);
    outcome.assert_message("\"a\", \"2\": rows 200");
    assert!(
        run_command("-y level --by site,depth --grid 2", &input)
            .output
            .starts_with("site,depth,row,fitted,lower,upper\na,1,1.0,")
    );
}

#[test]
fn smooths_along_logarithm() {
    let frequency = |row: usize| (row as f64 / 20.0).exp();
    let input = generate_file("f,level", |row, y| format!("{},{y}", frequency(row)));
    let (outcome, plain) = (
        run_command("-x f --log f -y level --blur 0.4 --add slope", &input),
        run_command("-x time -y level --blur 8 --add slope", generate_clean_file()),
    );
    assert!(
        common::compute_max_difference(&outcome.parse_numbers("fitted"), &plain.parse_numbers("fitted"))
            < 1e-9
    );
    assert!(
        (outcome.parse_numbers("slope")[99] * frequency(99) - 20.0 * plain.parse_numbers("slope")[99]).abs()
            < 1e-9
    );
    assert_eq!(
        run_command("--log f -y y --grid 3", "f,y\n1,1\n100,2\n").parse_numbers("f"),
        [1.0, 10.0, 100.0]
    );
    run_command("--log f -y y", "f,y\n1,1\n0,2\n")
        .assert_failure("line 3, column \"f\": \"0\" is not a positive number");
}

#[test]
fn fits_periods_and_categories() {
    let directory = TempDir::new().unwrap();
    let x: Vec<[usize; 3]> = (0..600).map(|row| [row * 5, row % 5 % 2, row * 37 % 101]).collect();
    let y = common::add_noise(&common::generate_indices(600), 0.1, 0, |row| {
        (5.0 * row * std::f64::consts::TAU / 24.0).sin() + row % 5.0 % 2.0
    });
    let start = jiff::civil::date(2024, 1, 1).at(0, 0, 0, 0);
    let line = |([hour, site, other], y): (&[usize; 3], &f64)| {
        format!(
            "{},{},{other},{y}\n",
            start + jiff::Span::new().hours(*hour as i64),
            ["none", "=north"][*site]
        )
    };
    let input = "t,site,other,y\n".to_owned() + &x.iter().zip(&y).map(line).collect::<String>();

    let outcome = run_command("-x t,site,other -y y --period t=1d --category site", &input);
    // The command numbers the labels in sorted order.
    let points: Vec<[usize; 3]> = x.iter().map(|&[hour, site, other]| [hour, 1 - site, other]).collect();
    let model = RobustNw::builder()
        .columns([Column::Periodic(24.0), Column::Category, Column::Continuous])
        .fit(&points, &y)
        .unwrap();
    assert!(common::compute_max_difference(&outcome.parse_numbers("fitted"), &model.fitted()) < 1e-6);
    outcome.assert_message("\"other\" dropped out");

    let flags = "-y y --period t=1d --category site -x t";
    assert_eq!(
        run_in_directory(&directory, &format!("{flags} --grid 2 --plot fit.svg"), &input).get_column("site"),
        ["none", "'=north", "none", "'=north"]
    );
    assert_eq!(fs::read_to_string(directory.path().join("fit.svg")).unwrap().matches("95% band").count(), 2);
    fs::write(directory.path().join("new.csv"), "site,t\nnone,2030-01-01 06:00\nsouth,2030-01-01 06:00\n")
        .unwrap();
    let outcome = run_in_directory(&directory, &format!("{flags} --at new.csv"), &input);
    outcome.assert_message("line 3, column \"site\": \"south\" is a label that no fitted row has");
    let at = outcome.parse_numbers("fitted");
    assert!(common::compute_max_difference(&at, &[1.0, 1.4]) < 0.15, "{at:?}");
}

#[test]
fn reads_labelled_first_row_as_data() {
    assert_eq!(
        run_command("-x 1,2 --category 2 -y 3", "1,a,5\n2,b,6\n3,a,7\n").parse_numbers("column3"),
        [5.0, 6.0, 7.0]
    );
}

#[test]
fn reads_name_with_leading_digit() {
    let outcome = run_command("-x 1 -y 2", generate_file("10m_wind,2m_temp", |row, y| format!("{row},{y}")));
    assert_eq!(outcome.get_column("2m_temp").len(), generate_readings().1.len());
}

#[test]
fn reports_backward_clock() {
    let minute = |row: usize| if row < 120 { row } else { row - 60 };
    let input = generate_file("t,level", |row, y| {
        format!("2024-10-27 {:02}:{:02},{y}", minute(row) / 60, minute(row) % 60)
    });
    run_command("-x t -y level", input)
        .assert_message("the clock runs backwards once, by 59m, at line 122, column \"t\"");
    let shuffled = generate_file("t,level", |row, y| format!("{},{y}", row * 77 % 200));
    assert!(!run_command("-x t -y level", shuffled).messages.contains("backwards"));
    run_command("-x time -y level", generate_clean_file())
        .assert_message("degree constant, \"level\" against \"time\"");
}

#[test]
fn flags_an_out_of_range_reading_without_x() {
    for mode in ["", " --live"] {
        let outcome =
            run_command(&format!("-x t -y y --valid-range 0,14 --add cleaned{mode}"), "t,y\n1,7\n,99\n3,7\n");
        assert_eq!(outcome.list_outliers("outlier"), [1]);
        assert_eq!(outcome.get_column("cleaned"), ["7.0", "", "7.0"]);
    }
}
