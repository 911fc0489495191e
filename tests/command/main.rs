//! The command, run as a process.

#[path = "../common/mod.rs"]
mod common;
mod destinations;
mod files;
mod lines;
mod options;
mod round_trip;
mod series;
mod stream;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use robust_nw::{Degree, Kernel, RobustNw, Screening};
use tempfile::TempDir;

struct Outcome {
    succeeded: bool,
    bytes: Vec<u8>,
    /// `bytes` as UTF-8, or as UTF-16 after its byte order mark.
    output: String,
    messages: String,
}

impl Outcome {
    fn get_column(&self, name: &str) -> Vec<String> {
        assert!(self.succeeded, "{}", self.messages);
        let header = self.output.lines().next().unwrap();
        let delimiter = header.bytes().rfind(|byte| b",;\t| ".contains(byte)).unwrap();
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(self.output.as_bytes());
        let index = reader.headers().unwrap().iter().position(|header| header == name).unwrap();
        reader.records().map(|record| record.unwrap()[index].to_owned()).collect()
    }

    fn parse_numbers(&self, name: &str) -> Vec<f64> {
        self.get_column(name).iter().map(|cell| cell.replace(',', ".").parse().unwrap_or(f64::NAN)).collect()
    }

    fn list_outliers(&self, name: &str) -> Vec<usize> {
        self.get_column(name)
            .iter()
            .enumerate()
            .filter(|(_, cell)| *cell == "true")
            .map(|(row, _)| row)
            .collect()
    }

    #[track_caller]
    fn assert_message(&self, expected: &str) {
        assert!(self.succeeded && self.messages.contains(expected), "{}", self.messages);
    }

    #[track_caller]
    fn assert_failure(&self, expected: &str) {
        assert!(
            !self.succeeded && self.output.is_empty() && self.messages.contains(expected),
            "{}",
            self.messages
        );
    }
}

fn create_command(directory: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_robust-nw"));
    command
        .args(arguments.split(' '))
        .current_dir(directory)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn run_in_directory(directory: &TempDir, arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
    let mut child = create_command(directory, arguments).spawn().unwrap();
    // It may refuse before it has read everything.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let result = child.wait_with_output().unwrap();
    let output = encoding_rs::UTF_8.decode(&result.stdout).0.into_owned();
    let messages = String::from_utf8(result.stderr).unwrap();
    Outcome { succeeded: result.status.success(), bytes: result.stdout, output, messages }
}

fn run_command(arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
    run_in_directory(&TempDir::new().unwrap(), arguments, input)
}

#[cfg(unix)]
fn send_signal(name: &str, process_id: u32) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -{name} {process_id}")]).status().unwrap().success()
    );
}

/// The wave with a spike at row 50.
fn generate_readings() -> (Vec<f64>, Vec<f64>) {
    let (x, mut y) = common::generate_wave(0);
    y[50] += 9.0;
    (x, y)
}

fn generate_file(header: &str, line: impl Fn(usize, f64) -> String) -> String {
    generate_readings()
        .1
        .into_iter()
        .enumerate()
        .fold(format!("{header}\n"), |text, (row, y)| text + &line(row, y) + "\n")
}

fn generate_clean_file() -> String {
    generate_file("time,level,note", |row, y| format!("{row},{y},café"))
}

/// A reading a day, with the date in the given format.
fn generate_dated_file(format: &str) -> String {
    let start = jiff::civil::date(2024, 1, 1).at(15, 30, 0, 0);
    generate_file("time,level", |row, y| {
        format!("\"{}\",{y}", (start + jiff::Span::new().days(row as i64)).strftime(format))
    })
}

#[test]
fn matches_library() {
    let (x, y) = generate_readings();
    let model = RobustNw::try_fit(&x, &y).unwrap();
    for arguments in ["-x time -y level", "- -x 1 -y 2", "-x TIME -y Level"] {
        let outcome = run_command(arguments, generate_clean_file());
        assert!(outcome.output.starts_with("time,level,note,fitted,residual,outlier\n"));
        assert_eq!(
            (outcome.parse_numbers("fitted"), outcome.parse_numbers("residual")),
            (model.fitted().to_vec(), model.residuals().to_vec())
        );
        assert_eq!(
            outcome.get_column("outlier"),
            (0..200).map(|row| (row == 50).to_string()).collect::<Vec<_>>()
        );
        assert!(
            outcome.messages.starts_with(
                "input: 1 header line, at line 1: \"time,level,note\"\ndropped: spike 1\nrows 200, missing 0, blur "
            ) && outcome.messages.ends_with("outliers 1\n")
        );
    }
    assert!(
        common::compute_max_difference(
            &run_command("-y level", generate_clean_file()).parse_numbers("fitted"),
            &model.fitted()
        ) < 1e-9
    );

    let builder = RobustNw::builder().kernel(Kernel::Gaussian).degree(Degree::Linear).blur(4.0).weights(&x);
    let expected = builder.screening(Screening::PAPER.passes(3)).fit(&x, &y).unwrap().fitted().to_vec();
    let flags = "-x time -y level --kernel gaussian --degree linear --blur 4 --weights time --screening paper --passes 3";
    assert_eq!(run_command(flags, generate_clean_file()).parse_numbers("fitted"), expected);
}

#[test]
fn reads_spreadsheet_dialects() {
    let (clean, expected) = (
        generate_clean_file(),
        run_command("-x time -y level", generate_clean_file()).parse_numbers("fitted"),
    );
    let european = clean.replace(',', ";").replace('.', ",");
    let titled = format!("Gauge 7, north bank\n{european}");
    assert_eq!(run_command("-x time -y level", titled).parse_numbers("fitted"), expected);
    let variants: [(Vec<u8>, &str); 9] = [
        (european.clone().into(), "time;level;note;fitted;residual;outlier\n0;0,"),
        (clean.replace(',', "\t").into(), "time\tlevel\t"),
        (format!("\u{feff}{clean}").into(), "time,"),
        (format!("\u{feff}{european}").encode_utf16().flat_map(u16::to_le_bytes).collect(), "time;"),
        (clean.chars().map(|c| c as u8).collect(), "time,"),
        (clean.replace('\n', "\r\n").into(), "time,level,note,fitted,residual,outlier\r\n"),
        (format!("Gauge 7,,\nExported today\n\n{clean}").into(), "time,"),
        (clean.replace("\n1", "\n\n,,\n1").into(), "time,"),
        (clean.replacen("time,level", " Time , LEVEL", 1).into(), " Time , LEVEL,"),
    ];
    for (input, start) in variants {
        for arguments in ["-x time -y level", "-x 1 -y 2"] {
            let outcome = run_command(arguments, &input);
            assert!(
                outcome.output.starts_with(start)
                    && outcome.output.contains(",caf") != start.contains([';', '\t']),
                "{start}: {}",
                outcome.messages
            );
            assert_eq!(outcome.parse_numbers("fitted"), expected);
        }
    }
    assert_eq!(run_command("-x 1 -y 2", clean.split_once('\n').unwrap().1).parse_numbers("fitted"), expected);
}

#[test]
fn parses_common_date_formats() {
    let expected = run_command("-x time -y level --blur 7", generate_clean_file()).parse_numbers("fitted");
    for format in [
        "%F",
        "%FT%TZ",
        "%F %R",
        "%Y%m%d",
        "%Y%m%d%H%M",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%-m/%-d/%y %-I:%M %p",
        "%d.%m.%Y %T",
        "%d-%b-%y",
        "%B %-d, %Y",
        "%a, %d %b %Y %T +0100",
        "%F %-I:%M %p +01:00",
        "'%F %T'",
        "%d/%m/%y",
    ] {
        let outcome = run_command("-x time -y level --blur 168h", generate_dated_file(format));
        assert!(
            common::compute_max_difference(&outcome.parse_numbers("fitted"), &expected) < 1e-9,
            "{format}"
        );
        assert!(outcome.messages.contains("blur 7d,"), "{}", outcome.messages);
    }
    assert!(
        run_command("-x time -y level --blur 1.5d", generate_dated_file("%F"))
            .messages
            .contains("blur 1.5d,")
    );
    run_command("-x time -y level --blur 7", generate_dated_file("%F")).assert_failure("give a time such as");
}

#[test]
fn refuses_ambiguous_dates_and_numbers() {
    let dates = "d,y\n03/04/2025,1\n04/04/2025,2\n05/04/2025,4\n";
    run_command("-x d -y y", dates).assert_failure("line 2, column \"d\": \"03/04/2025\" is ambiguous: the day or the month may come first; give --date-order");
    assert_eq!(
        run_command("-x d -y y --date-order mdy --grid 2", dates).get_column("d"),
        ["2025-03-04T00:00:00", "2025-05-04T00:00:00"]
    );

    let numbers = "x\ty\n1\t1,250\n2\t1,250\n";
    run_command("-x x -y y", numbers).assert_failure("--decimal");
    assert_eq!(run_command("-x x -y y --decimal point", numbers).parse_numbers("fitted"), [1250.0; 2]);
    assert_eq!(run_command("-x x -y y --decimal comma", numbers).parse_numbers("fitted"), [1.25; 2]);
}

#[test]
fn missing_cells_keep_their_rows() {
    let outcome = run_command("-x x -y y --blur 9", "x,y\n1,2\n2,NA\n,2\n4\n5,2\n");
    assert_eq!(outcome.get_column("fitted"), ["2.0", "2.0", "", "2.0", "2.0"]);
    assert_eq!(outcome.get_column("residual"), ["0.0", "", "", "", "0.0"]);
    assert!(outcome.messages.contains("missing 3"));
}

#[test]
fn evaluates_groups_on_grids_and_query_files() {
    let directory = TempDir::new().unwrap();
    let input =
        generate_file("time,level,site", |row, y| format!("{row},{y},a\n{row},{},b", y + 100.0)) + "1,,c\n";
    let fitted = run_command("-x time -y level --by site", &input).parse_numbers("fitted");
    assert!(
        fitted[..400].chunks(2).all(|pair| (pair[1] - pair[0] - 100.0).abs() < 1e-6) && fitted[400].is_nan()
    );

    let grid = run_command("-x time -y level --by site --grid 200", &input);
    assert!(grid.output.starts_with("site,time,fitted,lower,upper\na,0.0,"));
    let [lower, curve, upper] = ["lower", "fitted", "upper"].map(|name| grid.parse_numbers(name));
    assert!((0..400).all(|i| lower[i] <= curve[i] && curve[i] <= upper[i] && upper[i] - lower[i] < 0.5));

    fs::write(directory.path().join("new.csv"), "site;time\nb;10\na;10\n").unwrap();
    let at = run_in_directory(&directory, "-x time -y level --by site --at new.csv", &input)
        .parse_numbers("fitted");
    assert!(common::compute_max_difference(&at, &[fitted[21], fitted[20]]) < 1e-9);
}

#[test]
fn errors_name_position_and_preserve_output() {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("out.csv"), "precious").unwrap();
    for (arguments, input, expected) in [
        ("-y y", "x,y\r\n1,2\r\n\r\n2,oops\r\n", "line 4, column \"y\": \"oops\" is not a finite number"),
        ("-y y", "x,y\n1,2\n2,inf\n", "line 3, column \"y\": \"inf\""),
        ("-y z", "x,y\n1,2\n", "there is no column \"z\"; the columns are \"x\", \"y\""),
        ("-y y", "y,y\n1,2\n", "both named"),
        ("-y y", "x,y\n1,2\n2,3\n3,4,5\n4,4\n", "line 4, column 3: \"5\" lies beyond"),
        ("-y y", "x,y,note\n1,2,a\n2,3,\"b\n3,4,c\n", "line 3: a quote is opened and never closed"),
        (
            "-x x -y y",
            "x,y\n2024-01-31,2\n2024-02-31,3\n",
            "line 3, column \"x\": \"2024-02-31\" is not a date",
        ),
        ("-y y --weights x", "x,y\n-1,2\n", "line 2, column \"x\": \"-1\" is a negative weight"),
        ("-y y", "", "empty"),
        ("-y y", "x,y\n", "no rows"),
        ("-y y", "x,y\n1,NA\n", "no usable rows"),
        ("-y y --blur -1", "x,y\n1,2\n", "is -1"),
        ("-y y --grid 1", "x,y\n1,2\n", "--grid is 1"),
        ("-y y --plot nowhere/fit.svg", "x,y\n1,2\n", "cannot write nowhere/fit.svg"),
        ("-y y", &format!("x,y\n1,{}", "1".repeat(3 << 20)), "line 2 is longer than the limit"),
    ] {
        run_in_directory(&directory, &format!("{arguments} -o out.csv"), input).assert_failure(expected);
        assert_eq!(fs::read_to_string(directory.path().join("out.csv")).unwrap(), "precious");
    }
    assert!(run_in_directory(&directory, "-y level -o out.csv", generate_clean_file()).succeeded);
    assert_eq!(
        fs::read_to_string(directory.path().join("out.csv")).unwrap(),
        run_command("-y level", generate_clean_file()).output
    );
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn exits_silently_on_closed_pipe() {
    let directory = TempDir::new().unwrap();
    let mut child = create_command(&directory, "-y level").spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(generate_clean_file().as_bytes()).unwrap();
    let result = child.wait_with_output().unwrap();
    assert!(result.status.success() && result.stderr.is_empty());
}

#[test]
fn escapes_formulas_and_markup() {
    let directory = TempDir::new().unwrap();
    let outcome = run_in_directory(
        &directory,
        "-x 1 -y 2 --plot fit.svg",
        "<b>&\u{1},=SUM(A1),@note\n1,-2.5,@SUM(A1)\n2,+3,-2+3+cmd|x\n3,1,-$3.50\n",
    );
    assert_eq!(outcome.get_column("'=SUM(A1)"), ["-2.5", "+3", "1"]);
    assert_eq!(outcome.get_column("@note"), ["'@SUM(A1)", "'-2+3+cmd|x", "-$3.50"]);
    let svg = fs::read_to_string(directory.path().join("fit.svg")).unwrap();
    assert!(svg.contains("&lt;b&gt;&amp;") && !svg.contains(['\u{1}']) && !svg.contains("<b>"));
}

#[test]
fn plots_are_labelled_and_small() {
    let directory = TempDir::new().unwrap();
    let plot = |arguments: &str, input: String| {
        let outcome = run_in_directory(&directory, &format!("{arguments} -o out.csv --plot fit.svg"), input);
        assert!(outcome.succeeded, "{}", outcome.messages);
        fs::read_to_string(directory.path().join("fit.svg")).unwrap()
    };
    let svg = plot("-x time -y level", generate_dated_file("%F") + "2024-03-01,1e30\n");
    assert!(
        ["2024-03", "\n0.5\n", "level", "<polygon opacity=\"1\" fill=\"#DC3220\"", "95% band"]
            .iter()
            .all(|part| svg.contains(part))
    );

    let (x, y) = common::generate_spiked(60_000, 2, 0);
    let large =
        x.iter().zip(y).fold("a,b,y\n".to_owned(), |text, (x, y)| text + &format!("{},{},{y}\n", x[0], x[1]));
    for arguments in ["-x a -y y --screening paper", "-x a -x b -y y"] {
        assert!(plot(arguments, large.clone()).len() < 2_000_000);
    }
    for (arguments, input) in [
        ("-y y", "y\n5\n"),
        ("-x x -x x -y y", "x,y\n1,1\n1,1\n"),
        ("-x x -x x -x x -y y", "x,y\n-1e308,1e308\n1e308,-1e308\n"),
        ("-x x -y y", "x,y\n0,1e-320\n1e-320,0\n"),
    ] {
        assert!(plot(arguments, input.to_owned()).ends_with("</svg>\n"));
    }
}

#[test]
fn applies_screening_flags() {
    let input = generate_file("row,ph", |row, y| {
        format!("{row},{}", if (100..120).contains(&row) { y + 3.0 } else { y })
    });
    let flagged = |flags: &str| {
        run_command(&format!("-y ph {flags}"), &input)
            .get_column("outlier")
            .iter()
            .filter(|cell| *cell == "true")
            .count()
    };
    assert_eq!(flagged("--longest-burst 12"), 1);
    assert_eq!(flagged("--longest-burst 20"), 21);
    assert_eq!(flagged("--valid-range -1.5,1.5"), 21);
    assert_eq!(flagged("--valid-range PH=,1.5"), 21);
    run_command("-y ph --valid-range row=0,9", &input).assert_failure("not a -y column");
    run_command("-y ph --valid-range 0", &input).assert_failure("LOW,HIGH");
    let summary = run_command("-y ph --noise correlated", &input).messages;
    assert!(summary.contains("correlated noise (") && summary.contains("cross-validated error"), "{summary}");
}
