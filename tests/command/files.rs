//! Files as loggers and people write them.

use crate::{
    common, generate_clean_file, generate_dated_file, generate_file, generate_readings, run_command,
};

/// Half-hourly times from the start of a day.
fn format_time(row: usize, format: &str) -> String {
    (jiff::civil::date(2024, 5, 13).at(0, 0, 0, 0) + jiff::Span::new().minutes(30 * row as i64))
        .strftime(format)
        .to_string()
}

#[test]
fn reads_logger_formats() {
    let expected = run_command("-x time -y level --blur 8", generate_clean_file()).parse_numbers("fitted");
    let stamp = |row| format_time(row, "%F %T");
    let (by_number, by_date) = ("-x t -y level --blur 8", "-x t -y level --blur 4h");
    for (arguments, input, expected_message) in [
        (
            by_number,
            generate_file("  t   flag   level", |row, y| format!("{row:>3}   {:>4}  {y:>22}", row % 7)),
            "",
        ),
        (by_number, generate_file("# t level", |row, y| format!("{row} {y:e}")), ""),
        (
            "-x 1 -y 2 --blur 8",
            generate_file("# made by hand\n# t,level", |row, y| format!("{row},{y}")),
            "1 comment line",
        ),
        (
            by_number,
            generate_file("#t  MM level\n#s  mo     m", |row, y| format!("{row}  5 {y}")),
            "1 comment line",
        ),
        (
            by_number,
            generate_file("% the level of \"gauge 7\n%\nt;level", |row, y| {
                format!("{row};{y}\n// checked,;\"so")
            }),
            "202 comment lines",
        ),
        (by_number, generate_file("id,t,level", |row, y| format!("#{row},{row},{y}")), ""),
        (
            by_number,
            generate_file("t,level\ns,m", |row, y| {
                format!("{row},{y}{}", if row == 99 { "\nt,level\ns,m" } else { "" })
            }),
            "2 units lines",
        ),
        (by_number, generate_file("t,level", |row, y| format!("{row} s,{y}°C")), ""),
        (
            by_number,
            generate_file("t\tlevel", |row, y| format!("{row}\t{} %", y.to_string().replace('.', ","))),
            "",
        ),
        (
            by_number,
            generate_file("t,level", |row, y| {
                format!("{row},{}${}", if y < 0.0 { "-" } else { "" }, y.abs())
            }),
            "",
        ),
        (
            "-x 1 -y 2 --blur 8",
            generate_file("", |row, y| format!("{row},0;{}", y.to_string().replace('.', ","))),
            "",
        ),
        (
            by_date,
            generate_file("TOA5,Meadow,CR1000,1111\nt,n,level\nTS,RN,Deg C\n,,Avg", |row, y| {
                format!("{},{row},{y}", stamp(row))
            }),
            "2 units lines",
        ),
        (
            "-x 1 -y 3 --blur 4h",
            generate_file("TOA5,Meadow,CR1000,1111\nt,n,level\nTS,RN,Deg C", |row, y| {
                format!("{},{row},{y}", stamp(row))
            }),
            "1 units line",
        ),
        (
            by_date,
            generate_file("# a gauge\nsite\tt\tlevel\n5s\t20d\t14n", |row, y| {
                format!("USGS\t{}\t{y}", stamp(row))
            }),
            "1 units line",
        ),
        (by_date, generate_file("t level", |row, y| format!("{}  {y}", stamp(row))), ""),
        (
            "-x clock,day -y level --blur 4h",
            generate_file("day,clock,level", |row, y| {
                format!("{},{y}", format_time(row, "%d.%m.%Y,%-I:%M %p"))
            }),
            "\"day clock\"",
        ),
        (
            "-x t -y level --blur 8ns",
            generate_file("t,level", |row, y| format!("2024-05-13T12:00:00.{row:09}Z,{y}")),
            "blur 8ns",
        ),
        (
            by_number,
            generate_file("t,level", |row, y| format!("{},{y}", 1_715_558_400_000_000_000 + row)),
            "",
        ),
    ] {
        let outcome = run_command(arguments, &input);
        outcome.assert_message(expected_message);
        assert!(
            common::compute_max_difference(&outcome.parse_numbers("fitted"), &expected) < 1e-9,
            "{}",
            &input[..150]
        );
        assert_eq!(outcome.list_outliers("outlier"), [50]);
    }
}

#[test]
fn applies_named_time_zone() {
    let input = "t,y\n2024-03-10T01:00[America/New_York],1\n2024-03-10T04:00[America/New_York],2\n";
    assert_eq!(
        run_command("-x t -y y --grid 2", input).get_column("t"),
        ["2024-03-10T06:00:00", "2024-03-10T08:00:00"]
    );
    run_command("-x t -y y", input.replace("America", "Atlantis")).assert_failure("line 2");
}

#[test]
fn ambiguous_format_names_its_flag() {
    run_command("-x time -y level", generate_dated_file("%y-%m-%d")).assert_failure("--date-order ymd");
    assert_eq!(
        run_command("-x time -y level --date-order ymd --grid 2", generate_dated_file("%y-%m-%d"))
            .get_column("time")[0],
        "2024-01-01T00:00:00"
    );

    run_command("-y 1", "15,13\n15,5\n").assert_failure("--delimiter none");
    assert_eq!(run_command("-y v --blur 0.5", "v\n15,13\n15,5\n").parse_numbers("fitted"), [15.13, 15.5]);
    let grouped = "12 845\n13 001\n12 990\n";
    run_command("-y 1", grouped).assert_failure("--delimiter none");
    assert_eq!(
        run_command("-y 1 --delimiter none --blur 0.5", grouped).parse_numbers("fitted"),
        [12_845.0, 13_001.0, 12_990.0]
    );
    assert_eq!(
        run_command("-y count --blur 0.5", format!("count\n{grouped}")).parse_numbers("fitted")[0],
        12_845.0
    );
    assert_eq!(run_command("-y b --blur 0.5", format!("a b\n{grouped}")).parse_numbers("fitted")[0], 845.0);

    run_command("-y b", "a   b   c\n1   2   3\n4       6\n7   8   9\n")
        .assert_failure("line 3 has 2 cells for 3 columns");
    run_command("-y power", "t,power\n1,900 W\n2,1.2 kW\n3,800 W\n")
        .assert_failure("line 3, column \"power\": \"1.2 kW\" is not a number in \"W\"");
}

#[test]
fn counts_missing_words_and_codes() {
    let words = ["unavailable", "MM", "unknown", "BAD", "7999.0", "-99"];
    let input = generate_file("t,level", |row, y| {
        format!(
            "{},{}",
            row + 7900,
            words.get(row.wrapping_sub(10)).map_or(y.to_string(), |word| word.to_string())
        )
    });
    run_command("-x t -y level", &input)
        .assert_failure("\"BAD\" is not a finite number; if it means no value, give it to --missing");
    let outcome = run_command("-x t -y level --missing bad --missing 7999 --missing -99", &input);
    outcome.assert_message("6 cells taken as missing");
    outcome.assert_message("missing 6,");
    assert!(
        outcome.output.contains("7913,BAD,")
            && outcome.parse_numbers("fitted").iter().all(|value| value.abs() < 1.1)
    );
}

#[test]
fn quotes_and_blank_lines_lose_no_row() {
    run_command("-x t -y y", "t,y,note\n1,2,\"\n2,3,a\n3,4,\"\n4,5,b\n")
        .assert_failure("line 2: a quote is opened, and closed only on line 4");
    let notes = run_command("-x t -y y", "t,y,note\n1,2,\"wet,\r\nwindy, cold, dark\"\n2,3,a\n");
    assert_eq!(notes.get_column("note"), ["wet,\r\nwindy, cold, dark", "a"]);
    assert_eq!(notes.output.matches('\r').count(), 1);

    let y = generate_readings().1;
    let column =
        generate_file(
            "level",
            |row, y| if [0, 20, 21].contains(&row) { String::new() } else { y.to_string() },
        ) + "\n\n";
    for input in [column.replace('\n', "\r\n"), column] {
        let outcome = run_command("-y level", input);
        assert_eq!(
            (outcome.list_outliers("outlier"), outcome.parse_numbers("level").len()),
            (vec![50], y.len())
        );
    }
}

#[test]
fn writes_cells_in_the_input_encoding() {
    let encode_latin1 = |text: &str| text.chars().map(|c| c as u8).collect::<Vec<u8>>();
    for (header, row) in [
        ("t,µg/m³", "2"),
        ("t,T (°C),EC (µS/cm),As (µg/L)", "2,3,4"),
        ("t,price", "£15.0"),
        ("t,y,site", "2,£ód\u{9f}"),
    ] {
        let outcome = run_command("-x t -y 2", encode_latin1(&format!("{header}\n1,{row}\n2,{row}\n")));
        outcome.assert_message("input: read as ");
        let lines: Vec<&[u8]> = outcome.bytes.split(|&byte| byte == b'\n').collect();
        assert!(lines[0].starts_with(&encode_latin1(&format!("{header},fitted"))));
        assert!(
            lines[2].starts_with(&encode_latin1(&format!("2,{row},"))) && lines[2].ends_with(b",0.0,false")
        );
    }
    run_command("-y °C", encode_latin1("°C,µS/cm,µg/L\n1,2,3\n")).assert_message("rows 1");
    let polish = b"t,\xb3\xf3d\x9f\n1,2\n";
    assert!(run_command("-y łódź --encoding windows-1250", polish).bytes.starts_with(b"t,\xb3\xf3d\x9f,"));
    run_command("-y 2 --encoding utf-8", polish).assert_failure("line 1 has bytes that are not UTF-8");
}

#[test]
fn only_used_columns_settle_the_decimal_mark() {
    for input in
        ["x;y;fw\n1;996;1.2\n2;1.004;1.2\n", "x\ty\n1\t996\n2\t1.004\n", "x\ty\n1\t1.004\n2\t1.013\n3\t1,5\n"]
    {
        run_command("-x x -y y", input).assert_failure("--decimal");
    }
    assert_eq!(
        run_command("-x x -y y --blur 0.5", "x\ty\n1\t15.023\n2\t15.104\n").parse_numbers("fitted"),
        [15.023, 15.104]
    );
}

#[test]
fn one_invalid_cell_does_not_change_its_column() {
    let create_input = |invalid_row: usize, cell: &str| {
        generate_file("t,level", |row, y| {
            format!(
                "{},{y}",
                if row == invalid_row { cell.to_owned() } else { format_time(row, "%Y%m%d%H%M") }
            )
        })
    };
    run_command("-x t -y level --blur 4h", create_input(48, "202405132400"))
        .assert_message("missing 0, blur 4h");
    for row in [0, 48] {
        run_command("-x t -y level --blur 4h --missing 99999999", create_input(row, "99999999"))
            .assert_message("missing 1, blur 4h");
        run_command("-x t -y level", create_input(row, "202405139900"))
            .assert_failure(&format!("line {}, column \"t\"", row + 2));
    }
    for first_row in ["2024-01-01,1.5", "1,15.03E", "1,\"1,5\""] {
        run_command("-x t -y y", format!("t,y\n{first_row}\n2,1.5\n3,2.5\n"))
            .assert_failure("line 2, column");
    }
    run_command("-x t -y y", "t,y\n13/01/2025,1\n01/14/2025,2\n01/15/2025,3\n")
        .assert_failure("line 2, column");
}

#[test]
fn orders_the_repeated_autumn_hour() {
    let start: jiff::ZonedDateTime = "2024-11-02T12:00[America/New_York]".parse().unwrap();
    for minutes in [10, 60] {
        let format_row = |row: usize, y: f64| {
            format!(
                "{}[America/New_York],{y}",
                (&start + jiff::SignedDuration::from_mins(minutes * row as i64)).datetime()
            )
        };
        let input = generate_file("t,level", format_row);
        let expected = run_command("-y level --blur 6", &input).parse_numbers("fitted");
        let outcome = run_command(&format!("-x t -y level --blur {}m", 6 * minutes), &input);
        assert!(common::compute_max_difference(&outcome.parse_numbers("fitted"), &expected) < 1e-9);
        assert!(!run_command("--live -x t -y level", &input).messages.contains("warning"));
    }
}

#[test]
fn daily_period_follows_the_local_clock() {
    let start: jiff::ZonedDateTime = "2024-03-26T00:00[Europe/Oslo]".parse().unwrap();
    for format in ["%FT%R%:z", "%FT%R[%Q]"] {
        let input = generate_file("t,level", |row, _| {
            let time = &start + jiff::SignedDuration::from_hours(row as i64);
            format!("{},{}", time.strftime(format), time.hour())
        });
        let outcome = run_command("--period t=1d -y level --blur 30m --screening off", input);
        assert!(
            common::compute_max_difference(&outcome.parse_numbers("fitted"), &outcome.parse_numbers("level"))
                < 1e-9
        );
    }
}
