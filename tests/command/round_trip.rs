//! Property tests: a random table in a random dialect comes back with every row unchanged, or is refused.

use std::fs;

use rand::prelude::*;
use tempfile::TempDir;

use crate::{Outcome, run_in_directory};

const SEED_COUNT: u64 = 400;
const MAX_REFUSED_FRACTION: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
enum ColumnRole {
    X,
    Y,
    Label,
    UnusedNumber,
}

struct Case {
    arguments: String,
    delimiter: &'static str,
    is_latin1: bool,
    input: String,
    rows: Vec<String>,
    /// NaN where missing.
    y: Vec<f64>,
    other_lines: Vec<String>,
}

fn choose_text(rng: &mut StdRng, choices: &[&'static str]) -> &'static str {
    choices.choose(rng).unwrap()
}

fn generate_case(seed: u64, is_live: bool) -> Case {
    let rng = &mut StdRng::seed_from_u64(seed);
    let delimiter = choose_text(rng, &[",", ",", ";", "\t", "|", " "]);
    let (terminator, has_dates) = (choose_text(rng, &["\n", "\r\n"]), rng.random_bool(0.4));
    let mark = if delimiter != "," && rng.random_bool(0.4) { "," } else { "." };
    let (quotes_all, missing_fraction) = (rng.random_bool(0.15), *[0.0, 0.1, 0.4].choose(rng).unwrap());
    let mut roles = vec![ColumnRole::X, ColumnRole::Y];
    roles.extend(
        [ColumnRole::Label, ColumnRole::UnusedNumber, ColumnRole::Label]
            .into_iter()
            .filter(|_| rng.random_bool(0.5)),
    );
    roles.shuffle(rng);

    let join_cells = |cells: Vec<String>| {
        let quote_cell =
            |cell: String| match quotes_all || cell.contains(delimiter) || cell.contains(['\n', '"']) {
                true => format!("\"{}\"", cell.replace('"', "\"\"")),
                false => cell,
            };
        cells.into_iter().map(quote_cell).collect::<Vec<_>>().join(delimiter)
    };
    let labels = ["north", "#2", "% Fat", "//x", "Mühle", "µS/cm", "a,b;c", "5\" pipe", "NA", "Old\nMill"];
    let labels = &labels[..labels.len() - usize::from(is_live)];
    let missing_words = &["", "NA", "NaN", "-", "ND"][usize::from(delimiter == " ")..];
    let (mut rows, mut y) = (Vec::new(), Vec::new());
    for row in 0..rng.random_range(4..40) {
        let (value, is_missing) =
            (f64::from(rng.random_range(-999..9999)) / 100.0, row != 3 && rng.random_bool(missing_fraction));
        let format_cell = |role: &ColumnRole| match role {
            ColumnRole::X if has_dates => format!("2025-03-14T10:{row:02}"),
            ColumnRole::X => row.to_string(),
            ColumnRole::Y if is_missing => choose_text(rng, missing_words).to_owned(),
            ColumnRole::Y => format!("{value:.2}").replace('.', mark),
            ColumnRole::Label => choose_text(rng, labels).to_owned(),
            ColumnRole::UnusedNumber if rng.random_bool(missing_fraction) => missing_words[0].to_owned(),
            ColumnRole::UnusedNumber => choose_text(rng, &["1.2", "7", "1.004"]).to_owned(),
        };
        rows.push(join_cells(roles.iter().map(format_cell).collect()));
        y.push(if is_missing { f64::NAN } else { value });
    }

    let preambles = ["Gauge", "# exported, \"raw", "% v2", "Serial:1234"];
    let mut other_lines: Vec<String> =
        preambles.into_iter().filter(|_| rng.random_bool(0.25)).map(String::from).collect();
    let mut lines = other_lines.clone();
    let has_header = rng.random_bool(0.8);
    if has_header {
        lines.push(join_cells(
            roles.iter().map(|&role| ["t", "level", "note", "volts"][role as usize].to_owned()).collect(),
        ));
        if rng.random_bool(0.3) {
            other_lines.push(join_cells(
                roles.iter().map(|&role| ["s", "°C", "text", "V"][role as usize].to_owned()).collect(),
            ));
            lines.extend(other_lines.last().cloned());
        }
    }
    for row in &rows {
        lines.push(row.clone());
        if rng.random_bool(0.05) {
            other_lines.push("# cleaned".to_owned());
            lines.extend(other_lines.last().cloned());
        }
    }
    if !is_live && rng.random_bool(0.2) {
        other_lines.push(">>>End<<<".to_owned());
        lines.extend(other_lines.last().cloned());
    }
    let [x_number, y_number] =
        [ColumnRole::X, ColumnRole::Y].map(|role| 1 + roles.iter().position(|&other| other == role).unwrap());
    let columns = if has_header && rng.random() {
        "-x t -y level".to_owned()
    } else {
        format!("-x {x_number} -y {y_number}")
    };
    let arguments = format!("in.csv {columns} --missing ND --screening off --add cleaned");
    Case {
        arguments,
        delimiter,
        is_latin1: rng.random_bool(0.3),
        input: lines.join(terminator) + terminator,
        rows,
        y,
        other_lines,
    }
}

impl Case {
    fn encode_text(&self, text: &str) -> Vec<u8> {
        if self.is_latin1 { text.chars().map(|c| c as u8).collect() } else { text.into() }
    }

    fn decode_bytes(&self, bytes: &[u8]) -> String {
        if self.is_latin1 {
            bytes.iter().copied().map(char::from).collect()
        } else {
            String::from_utf8(bytes.to_vec()).unwrap()
        }
    }

    /// Runs the command, and also returns the input file as it is afterwards.
    fn run_with(&self, flags: &str) -> (Outcome, String) {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("in.csv"), self.encode_text(&self.input)).unwrap();
        let outcome = run_in_directory(&directory, &format!("{} {flags}", self.arguments), "");
        (outcome, self.decode_bytes(&fs::read(directory.path().join("in.csv")).unwrap()))
    }

    /// Asserts that the output is a header and then exactly the rows, each with its reading as `cleaned`.
    fn assert_rows(&self, output: &str) {
        let context = format!("{}\n{}\n{output}", self.arguments, self.input);
        let mut rest = output.split_once('\n').unwrap().1;
        for (row, &y) in self.rows.iter().zip(&self.y) {
            let added;
            (added, rest) = rest
                .strip_prefix(&format!("{row}{}", self.delimiter))
                .and_then(|rest| rest.split_once('\n'))
                .expect(&context);
            let cleaned =
                added.trim_end_matches('\r').rsplit(self.delimiter).next().unwrap().replace(',', ".");
            assert!(y.is_nan() || cleaned.parse() == Ok(y), "{context}");
        }
        assert_eq!(rest, "", "{context}");
    }
}

/// `check_case` returns the message of a refusal.
fn check_cases(is_live: bool, check_case: impl Fn(&Case) -> Option<String>) {
    let refusals: Vec<String> =
        (0..SEED_COUNT).filter_map(|seed| check_case(&generate_case(seed, is_live))).collect();
    assert!(refusals.len() as f64 <= MAX_REFUSED_FRACTION * SEED_COUNT as f64, "{}", refusals.concat());
}

#[test]
fn returns_every_row_unchanged() {
    for (is_live, flags) in [(false, "-o -"), (true, "--live --delay 2")] {
        check_cases(is_live, |case| {
            let (outcome, _) = case.run_with(flags);
            if outcome.succeeded {
                case.assert_rows(&case.decode_bytes(&outcome.bytes));
            }
            (!outcome.succeeded).then_some(outcome.messages)
        });
    }
}

#[test]
fn overwriting_the_input_loses_no_line() {
    check_cases(false, |case| {
        let (outcome, file) = case.run_with("-o in.csv");
        let mut lines = case.rows.iter().chain(&case.other_lines);
        assert!(
            if outcome.succeeded { lines.all(|line| file.contains(line)) } else { file == case.input },
            "{}",
            case.input
        );
        (!outcome.succeeded).then_some(outcome.messages)
    });
}
