//! Timing the peers in R and Python.

use std::process::Command;

use crate::measure::Measured;

pub struct Script {
    /// The variable that names the program to run it with, and the program otherwise.
    variable: &'static str,
    program: &'static str,
    file: &'static str,
}

pub const R: Script = Script { variable: "RSCRIPT", program: "Rscript", file: "peers.R" };
pub const PYTHON: Script = Script { variable: "PYTHON", program: "python3", file: "peers.py" };

impl Script {
    /// Runs one of its jobs. `None`, with the reason on standard error, if it cannot. Points go row after row.
    pub fn run(&self, job: &str, x: &[f64], y: &[f64], queries: &[f64], blur: f64) -> Option<Measured> {
        let directory = tempfile::tempdir().ok()?;
        for (name, values) in [("x", x), ("y", y), ("queries", queries)] {
            std::fs::write(
                directory.path().join(name),
                values.iter().flat_map(|value| value.to_ne_bytes()).collect::<Vec<u8>>(),
            )
            .ok()?;
        }
        let program = std::env::var(self.variable).unwrap_or_else(|_| self.program.to_owned());
        let mut command = Command::new(&program);
        command.arg(format!("{}/{}", env!("CARGO_MANIFEST_DIR"), self.file)).args([job, &blur.to_string()]);
        let status = command
            .envs([("RAYON_NUM_THREADS", "2"), ("OMP_NUM_THREADS", "2")])
            .current_dir(&directory)
            .status();
        status.inspect_err(|error| eprintln!("cannot run {program}: {error}")).ok()?;
        let bytes = std::fs::read(directory.path().join("result")).ok()?;
        let values: Vec<f64> = bytes.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)).collect();
        Some(Measured { seconds: [values[0]; 2], peak_bytes: values[1], answer: values[2..].to_vec() })
    }
}
