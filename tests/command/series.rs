//! Flags, seasons, cleaned values and durations.

use super::*;

/// Twenty days of hourly load, with a spike at row 100, a burst from row 200 and a gap from row 300.
fn generate_load_file() -> String {
    let mut y = common::add_noise(&common::generate_indices(480), 0.5, 0, evaluate_load);
    y[100] += 30.0;
    y[200..206].iter_mut().for_each(|y| *y -= 25.0);
    y[300..308].fill(f64::NAN);
    let format_line =
        |(row, y): (usize, &f64)| format!("2025-01-{:02} {:02}:20,{y}\n", 1 + row / 24, row % 24);
    "time,load\n".to_owned() + &y.iter().enumerate().map(format_line).collect::<String>().replace("NaN", "")
}

fn evaluate_load(hour: f64) -> f64 {
    100.0 + 10.0 * (hour * std::f64::consts::TAU / 24.0).sin()
}

fn run_on_load(arguments: &str) -> Outcome {
    run_command(&format!("-x time -y load {arguments}"), generate_load_file())
}

#[test]
fn writes_flags_explanations_and_cleaned_values() {
    let outcome = run_on_load("--add flag,expected,min_accepted,max_accepted,cleaned");
    let flags = outcome.get_column("flag");
    assert_eq!([99, 100, 200, 300].map(|row| &flags[row]), ["good", "spike", "burst", "missing"]);
    outcome.assert_message("dropped: spike 1, burst 6; seasonal period: 1d\n");
    let [y, expected, min, max, cleaned] = ["load", "expected", "min_accepted", "max_accepted", "cleaned"]
        .map(|name| outcome.parse_numbers(name));
    assert!(min[99] < y[99] && y[99] < max[99] && y[100] > max[100] && cleaned[99] == y[99]);
    for row in [100, 203, 304] {
        assert!((cleaned[row] - evaluate_load(row as f64)).abs() < 1.0 && cleaned[row] == expected[row]);
    }
}

#[test]
fn takes_durations() {
    let count_empty = |arguments: &str| {
        run_on_load(arguments).get_column("cleaned").iter().filter(|cell| cell.is_empty()).count()
    };
    assert_eq!(["--add cleaned --max-gap 8h", "--add cleaned --max-gap 7h"].map(count_empty), [0, 8]);
    assert_eq!(run_on_load("--longest-burst 3h").output, run_on_load("--longest-burst 3").output);
    assert!(!run_on_load("--longest-burst 3h").list_outliers("outlier").contains(&203));
    run_on_load("--seasonality 1d,7d").assert_message("seasonal period: 1d, 7d");
    assert!(!run_on_load("--seasonality none").messages.contains("seasonal"));
    let times = run_on_load("--grid 15min").get_column("time");
    assert_eq!(
        (times.len(), &times[0][..], &times[1][..]),
        (479 * 4, "2025-01-01T00:30:00", "2025-01-01T00:45:00")
    );
}

#[test]
fn refuses_invalid_durations() {
    run_on_load("--seasonality 24").assert_failure("--seasonality 24, for \"time\"");
    run_on_load("--max-gap 0s").assert_failure("`max_gap` must be positive and finite");
    run_on_load("--grid 1ms").assert_failure("it must make at most");
    run_command("-y load --grid 15min", generate_load_file()).assert_failure("holds no dates");
    run_command("-y load --longest-burst 2h", generate_load_file()).assert_failure("one column of dates");
}

#[test]
fn labels_do_not_depend_on_row_order() {
    let y = common::add_noise(&common::generate_indices(800), 0.3, 0, |row| {
        (row % 40.0 * 7.0).sin() + row / 400.0
    });
    let lines: Vec<String> =
        y.iter().enumerate().map(|(row, y)| format!("site{},{},{y}\n", row % 40, row / 40)).collect();
    let run_on_lines = |text: String| {
        run_command("-x t --category site -y y --add score", format!("site,t,y\n{text}")).get_column("score")
    };
    let mut reversed = run_on_lines(lines.iter().rev().cloned().collect());
    reversed.reverse();
    assert_eq!(reversed, run_on_lines(lines.concat()));
}
