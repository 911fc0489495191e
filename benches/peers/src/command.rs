//! The whole command, from a CSV file to a CSV file.

use std::process::Command;

use tempfile::TempDir;

use crate::measure::{Measured, measure_best_time};
use crate::peers;
use crate::script::R;
use crate::workload::{generate_autocorrelated, generate_series};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn build() {
    let build = ["build", "--quiet", "--release", "--features", "cli", "--target-dir", "target"];
    assert!(Command::new(env!("CARGO")).args(build).current_dir(ROOT).status().unwrap().success());
}

fn time(directory: &TempDir, flags: &str, threads: &str) -> f64 {
    measure_best_time(|| {
        let mut command = Command::new(format!("{ROOT}/target/release/robust-nw"));
        command
            .args("in.csv -x x -y y -o out.csv".split(' ').chain(flags.split_whitespace()))
            .current_dir(directory);
        assert!(command.env("RAYON_NUM_THREADS", threads).output().unwrap().status.success());
    })
}

/// Each feature through the command, on a correlated series.
pub fn bench_flags() {
    build();
    for rows in [100, 10_000, 1_000_000] {
        let (directory, (x, y)) = (tempfile::tempdir().unwrap(), generate_autocorrelated(rows, 0.8));
        let lines: String = (0..rows)
            .map(|row| format!("{:.7},{:.3},{},{}\n", x[row], y[row], 1 + row % 3, row / 100))
            .collect();
        std::fs::write(directory.path().join("in.csv"), format!("x,y,w,group\n{lines}")).unwrap();
        for flags in [
            "",
            "--add score",
            "--add slope",
            "--add lower,upper",
            "--add cleaned",
            "--weights w",
            "--blur local",
            "--by group",
            "--plot fit.svg",
            "--live --delay 12",
        ] {
            let seconds = time(&directory, flags, "2");
            println!(
                "| the command {flags}, {rows:e} rows | {:.2} | {:.0} | |",
                1e3 * seconds,
                1e9 * seconds / rows as f64
            );
        }
    }
}

pub fn bench_whole_command() {
    build();
    let (directory, (x, y)) = (tempfile::tempdir().unwrap(), generate_series(1_000_000, 0.05));
    let rows: String = x.iter().zip(&y).map(|(x, y)| format!("{x:.14},{y:.14}\n")).collect();
    std::fs::write(directory.path().join("in.csv"), format!("x,y\n{rows}")).unwrap();
    let seconds = ["1", "2"].map(|threads| time(&directory, "", threads));
    let output = std::fs::read_to_string(directory.path().join("out.csv")).unwrap();
    let answer =
        output.lines().skip(1).map(|line| line.split(',').nth(2).unwrap().parse().unwrap()).collect();
    // Another process's heap cannot be counted from here.
    let ours = Measured { seconds, peak_bytes: f64::NAN, answer };
    peers::compare(
        "the command, 1e6 rows",
        &ours,
        "read.csv + lowess + write.csv",
        R.run("command", &x, &y, &[], 0.0),
        0.33,
        0.01,
    );
}
