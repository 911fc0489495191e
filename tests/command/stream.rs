//! `--live`.

use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc;
use std::time::Duration;

use robust_nw::Live;
use tempfile::TempDir;

use crate::{
    Outcome, common, create_command, generate_clean_file, generate_dated_file, generate_file,
    generate_readings, run_command,
};

#[test]
fn matches_live_filter_for_each_group() {
    let (x, y) = generate_readings();
    for delay in [0, 12] {
        let mut live = Live::builder().delay(delay).build().unwrap();
        let mut expected: Vec<f64> = x
            .iter()
            .zip(&y)
            .filter_map(|(&x, &y)| live.push(x, y).unwrap())
            .map(|reading| reading.fitted)
            .collect();
        expected.extend(live.finish().iter().map(|reading| reading.fitted));
        let outcome = run_command(
            &format!("--live --delay {delay} -x time -y level --add cleaned"),
            generate_clean_file(),
        );
        assert_eq!(
            (outcome.parse_numbers("fitted"), outcome.list_outliers("outlier")),
            (expected.clone(), vec![50])
        );
        assert_eq!(outcome.parse_numbers("cleaned")[49..=50], [y[49], expected[50]]);

        let input = generate_file("site,t,a,b", |row, y| format!("north,{row},{y},1\nsouth,{row},2,{y}"));
        let outcome = run_command(&format!("--live --delay {delay} -x t -y a,b --by site"), input);
        for (site, name) in [("north", "a_fitted"), ("south", "b_fitted")] {
            let own = outcome
                .get_column("site")
                .into_iter()
                .zip(outcome.parse_numbers(name))
                .filter(|row| row.0 == site);
            assert_eq!(own.map(|row| row.1).collect::<Vec<_>>(), expected);
        }
        assert!(
            common::compute_max_difference(
                &run_command(&format!("--live --delay {delay} -x time -y level"), generate_dated_file("%F"))
                    .parse_numbers("fitted"),
                &expected
            ) < 1e-6
        );
    }
}

#[test]
fn flushes_each_row_after_its_delay() {
    let directory = TempDir::new().unwrap();
    let mut child = create_command(&directory, "--live --delay 1 -y temp").spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
    // The timeout only keeps a failure from hanging.
    let next = || lines.recv_timeout(Duration::from_secs(30)).unwrap();
    for line in ["# a logger", "n;temp", "count;degC", "1;20"] {
        writeln!(input, "{line}").unwrap();
    }
    assert_eq!(next(), "n;temp;fitted;residual;outlier");
    for (line, answer) in [("2;20,5", "1;20;20,0;"), ("3;21", "2;20,5;20,")] {
        writeln!(input, "{line}").unwrap();
        assert!(next().starts_with(answer));
    }
    drop(input);
    assert!(next().starts_with("3;21;") && child.wait().unwrap().success());
}

#[test]
fn reports_invalid_line_and_continues() {
    let mut input = generate_file("t,level", |row, y| match row {
        3 => "3,oops".to_owned(),
        70 => "70,1,2,3".to_owned(),
        80 => format!("8,{y}"),
        90 => "\"90".to_owned(),
        95 => "95,~".to_owned(),
        _ => format!("{row},{y}"),
    })
    .into_bytes();
    input.iter_mut().filter(|byte| **byte == b'~').for_each(|byte| *byte = 0xff);
    let outcome = run_command("--live -x t -y level --encoding utf-8", input);
    for line in [5, 72, 82, 97] {
        outcome.assert_message(&format!("warning: line {line}"));
    }
    let residuals = outcome.parse_numbers("residual");
    assert_eq!((0..200).filter(|&row| residuals[row].is_nan()).collect::<Vec<_>>(), [3, 70, 80, 90, 95]);
    assert_eq!(outcome.get_column("level")[70], "1,2,3");
    assert!(outcome.bytes.array_windows().any(|bytes| bytes == b"\n95,\xff,"));
}

#[test]
fn refuses_ambiguous_first_lines() {
    run_command("--live -x t -y y", "t,y\n03/04/2025,1\n").assert_failure("--date-order");
    run_command("--live -y y", "t\ty\n1\t1,250\n").assert_failure("--decimal");
    run_command("--live -x t -y y", "t,y\n01/01/2025,1\n").assert_failure("--date-order");
    run_command("--live -y z", "t,y\n1,2\n").assert_failure("there is no column \"z\"");
    run_command("--live -y y --plot fit.svg", "").assert_failure("cannot be used with");
    run_command("--delay 3 -y y", "").assert_failure("--live");
}

/// Sends one line at a time, and waits for each row's output, so that the command never sees ahead.
fn run_line_by_line(arguments: &str, input: &str) -> Outcome {
    let directory = TempDir::new().unwrap();
    let mut child = create_command(&directory, arguments).spawn().unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let mut output = String::new();
    for (index, line) in input.lines().enumerate() {
        writeln!(stdin, "{line}").unwrap();
        // The command may need two rows to infer the format.
        while index >= 2 && output.lines().count() <= index {
            assert!(stdout.read_line(&mut output).unwrap() > 0, "{:?}", child.wait_with_output());
        }
    }
    drop(stdin);
    let result = child.wait_with_output().unwrap();
    Outcome {
        succeeded: result.status.success(),
        bytes: Vec::new(),
        output,
        messages: String::from_utf8(result.stderr).unwrap(),
    }
}

#[test]
fn one_wrong_line_costs_only_that_line() {
    let start = jiff::civil::date(2025, 1, 20).at(23, 30, 0, 0);
    for (format, wrong_row, wrong_line) in [
        ("%F %T", 20, "2099-01-01 00:00:00,0.8"),
        ("%F %T", 20, "2025-01-21 02:00:00,0.8"),
        ("%F %T", 0, "9999-01-01 00:00:00,0.0"),
        ("%F %T", 1, "1970-01-01 00:00:00,0.0"),
        ("%F %T", 0, "2025-0,0.0"),
        ("%F %T", 0, "2025,0.0"),
        ("%F %T", 0, "2025-01-20 23:30:00,15.03E"),
        ("%F %T", 1, "2025-01-20 23:31:00,15.03E"),
        ("%T", 20, "23:50:00,\"1,002\""),
    ] {
        let input = generate_file("t,level", |row, y| match row {
            _ if row == wrong_row => wrong_line.to_owned(),
            _ => format!("{},{y}", (start + jiff::Span::new().minutes(row as i64)).strftime(format)),
        });
        let arguments = "--live -x t -y level";
        for outcome in
            [run_line_by_line(arguments, &input), run_command(&format!("{arguments} --delay 5"), &input)]
        {
            let residuals = outcome.parse_numbers("residual");
            assert_eq!(residuals.len(), 200);
            assert!(
                (0..200).all(|row| row == wrong_row || residuals[row].is_finite()),
                "{wrong_line}: {}",
                outcome.messages
            );
            assert!(outcome.list_outliers("outlier").contains(&50), "{wrong_line}");
        }
    }
}

#[test]
fn resumes_after_a_clock_reset() {
    let outcome = run_command(
        "--live --delay 3 -x t -y level",
        generate_file("t,level", |row, y| format!("{},{y}", if row < 20 { 5000 + row } else { row })),
    );
    outcome.assert_message("the filter restarts");
    assert_eq!(outcome.parse_numbers("residual").iter().filter(|residual| residual.is_nan()).count(), 1);
    assert_eq!(outcome.list_outliers("outlier"), [50]);
}

#[test]
fn ambiguous_number_does_not_end_the_stream() {
    let input = "t,y\n1,996\n2,997\n3,\"1,002\"\n4,998\n5,999\n";
    for outcome in
        [run_line_by_line("--live -x t -y y", input), run_command("--live --delay 3 -x t -y y", input)]
    {
        outcome.assert_message("line 4, column \"y\": \"1,002\" is ambiguous");
        let is_missing: Vec<bool> =
            outcome.parse_numbers("residual").iter().map(|residual| residual.is_nan()).collect();
        assert_eq!(is_missing, [false, false, true, false, false]);
    }
}

#[test]
fn closed_standard_error_loses_no_row() {
    let directory = TempDir::new().unwrap();
    let mut child = create_command(&directory, "--live -y level -o out.csv").spawn().unwrap();
    drop(child.stderr.take());
    child.stdin.take().unwrap().write_all(generate_clean_file().replace("\n7,", "\n7,x").as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(std::fs::read_to_string(directory.path().join("out.csv")).unwrap().lines().count(), 201);
}

#[cfg(target_os = "linux")]
#[test]
fn signal_writes_the_waiting_rows_unless_it_is_ignored() {
    use std::process::{Command, Stdio};

    for (setup, signal, expected_status) in [(":", "INT", 130), (":", "TERM", 143), ("trap '' HUP", "HUP", 0)]
    {
        let script = format!("{setup}; exec \"$0\" --live --delay 12 -y level");
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_robust-nw")]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        input.write_all(generate_clean_file().as_bytes()).unwrap();
        assert_eq!(lines.by_ref().take(189).count(), 189);
        crate::send_signal(signal, child.id());
        let _open_input = (expected_status != 0).then_some(input);
        assert_eq!(lines.count(), 12);
        assert_eq!(child.wait().unwrap().code(), Some(expected_status));
    }
}
