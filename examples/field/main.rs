//! The field scorecard: the default on real sensors and real tables. `docs/accuracy.md` explains it.
//!
//! `field SENSORS [--wide] [--fresh] [--worst]`. SENSORS is a directory of labelled records, and `grids.csv` and
//! `collection.csv` are read from beside it if they are there. `--fresh` sweeps the
//! tables that played no part in development, and `--worst` names the worst of them. `--wide` sweeps
//! tables of four to eight columns, in place of all the rest.

mod collection;
mod grids;
mod records;
mod sensors;
mod sweep;
mod tables;
mod wide;

use std::path::Path;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let has_flag = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let half = if has_flag("--fresh") { "fresh" } else { "development" };
    if has_flag("--wide") {
        return wide::print_report(&tables::load("wide", half)?, has_flag("--worst"));
    }
    match arguments.iter().find(|argument| !argument.starts_with("--")) {
        Some(directory) => print_series_reports(Path::new(directory), has_flag("--worst"))?,
        None => eprintln!("no directory of sensor records was given, so they are omitted"),
    }
    sweep::print_report(&tables::load("narrow", half)?, has_flag("--worst"))
}

fn print_series_reports(sensor_directory: &Path, is_by_channel: bool) -> Result {
    sensors::print_report(sensor_directory, is_by_channel)?;
    let find_file = |name: &str| Some(sensor_directory.with_file_name(name)).filter(|path| path.exists());
    find_file("grids.csv").map_or(Ok(()), |path| grids::print_report(&path, is_by_channel))?;
    find_file("collection.csv").map_or(Ok(()), |path| collection::print_report(&path))
}

fn print_worst<'a>(title: &str, severity: impl Iterator<Item = (f64, &'a tables::Table)>) {
    let mut worst: Vec<_> = severity.collect();
    worst.sort_by(|a, b| b.0.total_cmp(&a.0));
    let named: Vec<String> =
        worst.iter().take(20).map(|(severity, table)| format!("{} {severity:.2}", table.name)).collect();
    println!("\n{title}: {}", named.join(", "));
}

/// A count out of a total.
#[derive(Clone, Copy, Default)]
struct Proportion {
    count: usize,
    total: usize,
}

impl Proportion {
    fn from_booleans(measurements: impl IntoIterator<Item = bool>) -> Self {
        measurements.into_iter().map(|measurement| Self { count: measurement.into(), total: 1 }).sum()
    }

    fn get_fraction(self) -> f64 {
        self.count as f64 / self.total as f64
    }
}

impl std::iter::Sum for Proportion {
    fn sum<I: Iterator<Item = Self>>(fractions: I) -> Self {
        fractions.fold(Self::default(), |a, b| Self { count: a.count + b.count, total: a.total + b.total })
    }
}

impl std::fmt::Display for Proportion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.*}%", f.precision().unwrap_or(2), 100.0 * self.get_fraction())
    }
}
