//! The files of the reference directory.

use std::path::PathBuf;

pub fn get_path(file: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ROBUST_NW_REFERENCE").expect("ROBUST_NW_REFERENCE is not set")).join(file)
}

pub fn read_column(file: &str, name: &str) -> Vec<f64> {
    let mut reader = csv::Reader::from_path(get_path(file)).unwrap();
    let index = reader.headers().unwrap().iter().position(|header| header == name).unwrap();
    reader.records().map(|record| parse_number(&record.unwrap()[index])).collect()
}

/// A time is read as seconds.
fn parse_number(cell: &str) -> f64 {
    let time = format!("{}Z", cell.trim_end_matches('Z')).parse::<jiff::Timestamp>();
    cell.parse().ok().or(time.ok().map(|time| time.as_second() as f64)).unwrap_or(f64::NAN)
}

pub fn read_points(file: &str, names: &[&str]) -> Vec<Vec<f64>> {
    let columns: Vec<Vec<f64>> = names.iter().map(|name| read_column(file, name)).collect();
    (0..columns[0].len()).map(|row| columns.iter().map(|column| column[row]).collect()).collect()
}

/// A file's last column as y, and the others as x.
pub fn read_table(file: &str) -> (Vec<Vec<f64>>, Vec<f64>) {
    let header = csv::Reader::from_path(get_path(file)).unwrap().headers().unwrap().clone();
    let names: Vec<&str> = header.iter().collect();
    let (y, x) = names.split_last().unwrap();
    (read_points(file, x), read_column(file, y))
}
