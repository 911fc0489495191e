//! The peers in R, on the same samples.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::samples::{Cell, Sample};
use crate::scoring::{Measurement, Trial};

pub const PEERS: [&str; 5] = ["lowess", "loess", "lowess, best span", "loess, best span", "mgcv"];

/// Each peer's outcomes, or `None` if R cannot be run.
pub fn measure_all(trials: &[Trial]) -> Option<Vec<Vec<Measurement>>> {
    let samples = trials.iter().flat_map(|trial| trial.samples.iter().map(|sample| (&trial.cell, sample)));
    let errors = compute_errors("independent", samples)?;
    let of_peer = |peer: usize| {
        let mut errors = errors.iter().copied().skip(peer).step_by(PEERS.len());
        trials.iter().map(|trial| trial.measurement(errors.by_ref().take(trial.samples.len()))).collect()
    };
    Some((0..PEERS.len()).map(of_peer).collect())
}

/// For each sample, the errors of the peers that `peers.R` has for this kind of noise.
pub fn compute_errors<'a>(
    noise: &str,
    samples: impl Iterator<Item = (&'a Cell, &'a Sample)>,
) -> Option<Vec<f64>> {
    let line = |values: Vec<f64>| {
        values.iter().map(|value| format!("{value:e}")).collect::<Vec<_>>().join(" ") + "\n"
    };
    let mut input = String::new();
    for (cell, sample) in samples {
        let truth = sample.grid.iter().map(|x| (cell.truth.value)(x)).collect();
        input.extend([sample.x.concat(), sample.y.clone(), sample.grid.concat(), truth].map(line));
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/scorecard/peers.R");
    let program = std::env::var("RSCRIPT").unwrap_or_else(|_| "Rscript".to_owned());
    let mut r = Command::new(program)
        .args([script, noise])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .ok()?;
    r.stdin.take()?.write_all(input.as_bytes()).ok()?;
    let output = r.wait_with_output().ok().filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()?.split_whitespace().map(|error| error.parse().ok()).collect()
}
