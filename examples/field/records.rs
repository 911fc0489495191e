//! Records whose readings are labelled.
//!
//! A record has a `time` column, and a `NAME_label` column for each channel `NAME`: 0 for a good
//! reading, 1 for a fault, and 2 for one that is not scored. An empty cell is a missing reading.

use std::error::Error;
use std::path::Path;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub struct Channel {
    pub name: String,
    pub seconds: Vec<f64>,
    pub readings: Vec<f64>,
    pub labels: Vec<f64>,
}

pub fn read_channels(path: &Path) -> Result<Vec<Channel>> {
    let mut reader = csv::Reader::from_path(path)?;
    let header = reader.headers()?.clone();
    let records: Vec<csv::StringRecord> = reader.records().collect::<csv::Result<_>>()?;
    let read_column = |name: &str, parse: fn(&str) -> Result<f64>| -> Result<Vec<f64>> {
        let column = header.iter().position(|other| other == name).ok_or(format!("no column {name}"))?;
        records.iter().map(|record| parse(&record[column])).collect()
    };
    let parse_number = |cell: &str| Ok(if cell.is_empty() { f64::NAN } else { cell.parse()? });
    let seconds =
        read_column("time", |cell| Ok(format!("{cell}Z").parse::<jiff::Timestamp>()?.as_second() as f64))?;
    let read_channel = |name: &str| {
        Ok(Channel {
            name: format!("{} {name}", path.file_stem().unwrap_or_default().display()),
            seconds: seconds.clone(),
            readings: read_column(name, parse_number)?,
            labels: read_column(&format!("{name}_label"), parse_number)?,
        })
    };
    header.iter().filter_map(|name| name.strip_suffix("_label")).map(read_channel).collect()
}
