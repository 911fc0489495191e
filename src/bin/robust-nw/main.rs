//! Reads a CSV file, and writes its rows with the fitted curve and the outliers, and a plot.

#![forbid(unsafe_code)]

mod args;
mod batch;
mod clock;
mod data;
mod fit;
mod input;
mod live;
mod output;
mod roles;
mod signals;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::args::Args;
use crate::output::summary::print_message;

fn main() -> ExitCode {
    run_command(&Args::parse()).unwrap_or_else(|error| {
        print_message(&format!("error: {error:#}\n"));
        ExitCode::FAILURE
    })
}

fn run_command(args: &Args) -> Result<ExitCode> {
    args.validate_options()?;
    ensure!(args.file.is_some() || !io::stdin().is_terminal(), "name a file, or pipe one in");
    if args.live { live::run_stream(args) } else { batch::run_batch(args).map(|()| ExitCode::SUCCESS) }
}
