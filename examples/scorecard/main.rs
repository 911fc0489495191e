//! The accuracy scorecard. `docs/accuracy.md` explains it.
//!
//! `--fresh` uses curves and seeds that played no part in development, and `--no-r` leaves out R.
//! `--live` stops after the live filter.

mod correlated;
mod coverage;
mod live;
mod r;
mod samples;
mod scoring;

use std::ops::Range;

use rayon::prelude::*;
use robust_nw::{Blur, Builder, Degree, RobustNw, Screening};

use samples::{CURVES, Cell, Design, FRESH_CURVES, FRESH_SURFACES, Kind, SURFACES, Truth, list_cells};
use scoring::{Measurement, Trial, compute_percent, compute_score, find_worst_ratio};

fn create_adaptive_builder() -> Builder<Screening> {
    RobustNw::builder().degree(Degree::Auto).blur(Blur::Local)
}

fn create_trials(cells: Vec<Cell>, seeds: Range<u64>) -> Vec<Trial> {
    cells.into_par_iter().map(|cell| Trial::new(cell, seeds.clone())).collect()
}

fn run(trials: &[Trial], builder: &Builder<Screening>) -> Vec<Measurement> {
    trials.par_iter().map(|trial| trial.run(builder)).collect()
}

fn print_header(names: impl IntoIterator<Item = String>) {
    let names: Vec<String> = names.into_iter().collect();
    println!("\n| {} |\n|{}", names.join(" | "), " --- |".repeat(names.len()));
}

/// A table of each smoother's score by truth, and one by kind.
fn print_breakdown(results: &[(&str, Vec<Measurement>)], truths: &[Truth]) {
    let table = |names: Vec<String>, name_of: &dyn Fn(&Cell) -> String| {
        print_header(["smoother".to_owned(), "all".to_owned()].into_iter().chain(names.clone()));
        let short = |score: f64| if score < 1000.0 { format!("{score:.2}") } else { format!("{score:.0e}") };
        for (smoother, measurements) in results {
            let scores: Vec<String> = names
                .iter()
                .map(|name| short(compute_score(measurements, |cell| name_of(cell) == *name)))
                .collect();
            println!(
                "| {smoother} | **{:.3}** | {} |",
                compute_score(measurements, |_| true),
                scores.join(" | ")
            );
        }
    };
    table(truths.iter().map(|truth| truth.name.to_owned()).collect(), &|cell| cell.truth.name.to_owned());
    table(Kind::GRID.iter().map(|kind| format!("{kind:?}")).collect(), &|cell| format!("{:?}", cell.kind));
}

fn run_screenings(trials: &[Trial]) -> Vec<(&'static str, Vec<Measurement>)> {
    let screenings = [
        ("default", Screening::default()),
        ("`Screening::PAPER`", Screening::PAPER),
        ("no screening", Screening::OFF),
    ];
    screenings
        .into_iter()
        .map(|(name, screening)| (name, run(trials, &RobustNw::builder().screening(screening))))
        .collect()
}

fn main() {
    let has_flag = |flag: &str| std::env::args().any(|argument| argument == flag);
    let (curves, surfaces, first): (&[Truth], &[Truth], u64) =
        if has_flag("--fresh") { (&FRESH_CURVES, &FRESH_SURFACES, 5000) } else { (&CURVES, &SURFACES, 0) };
    let set = |truths, sizes: &[usize], kinds: &[Kind], design, seeds| {
        create_trials(list_cells(truths, sizes, kinds, design), first..first + seeds)
    };

    live::print_report(curves, first..first + 11);
    if has_flag("--live") {
        return;
    }
    let grid = set(curves, &[100, 1000], &Kind::GRID, Design::Uniform, 11);
    let mut on_grid = run_screenings(&grid);
    on_grid.push(("`Degree::Auto`", run(&grid, &RobustNw::builder().degree(Degree::Auto))));
    on_grid.push(("`Degree::Auto`, `Blur::Local`", run(&grid, &create_adaptive_builder())));
    if !has_flag("--no-r") {
        match r::measure_all(&grid) {
            Some(measurements) => on_grid.extend(r::PEERS.into_iter().zip(measurements)),
            None => eprintln!("R could not be run, so its smoothers are left out"),
        }
    }
    print_breakdown(&on_grid, curves);
    let on_surfaces = run_screenings(&set(surfaces, &[300, 1000], &Kind::GRID, Design::Uniform, 5));
    print_breakdown(&on_surfaces, surfaces);

    print_header(
        ["the default on", "score", "worst cell", "clean", "good rows flagged", "outliers missed"]
            .map(String::from),
    );
    let default = |trials: Vec<Trial>| run(&trials, &RobustNw::builder());
    for (name, measurements) in [
        ("the grid", on_grid.swap_remove(0).1),
        ("surfaces", on_surfaces[0].1.clone()),
        (
            "30% on one side, 1000 rows",
            default(set(curves, &[1000], &[Kind::DenseOneSided], Design::Uniform, 11)),
        ),
        ("clustered x", default(set(curves, &[100, 1000], &Kind::GRID, Design::Clustered, 11))),
        ("even x", default(set(curves, &[100, 1000], &Kind::GRID, Design::Even, 11))),
        ("30 rows", default(set(curves, &[30], &Kind::GRID, Design::Uniform, 11))),
        ("10,000 rows", default(set(curves, &[10_000], &Kind::GRID, Design::Uniform, 5))),
    ] {
        let (all, clean) = (
            compute_score(&measurements, |_| true),
            compute_score(&measurements, |cell| cell.kind == Kind::Clean),
        );
        let (flagged, missed) = (
            compute_percent(&measurements, |measurement| measurement.flagged),
            compute_percent(&measurements, |measurement| measurement.missed),
        );
        let clean = if clean.is_nan() { String::new() } else { format!("{clean:.3}") };
        println!(
            "| {name} | {all:.3} | {:.2} | {clean} | {flagged:.2}% | {missed:.2}% |",
            find_worst_ratio(&measurements)
        );
    }

    correlated::print_report(curves, first..first + 11, !has_flag("--no-r"));

    let of_degree = |degree| RobustNw::builder().degree(degree);
    let fits = [
        RobustNw::builder(),
        of_degree(Degree::Linear),
        of_degree(Degree::Quadratic),
        create_adaptive_builder(),
    ];
    print_header(
        ["coverage (width; of new readings)", "default", "linear", "quadratic", "`Auto`, `Local`"]
            .map(String::from),
    );
    for (truth, rows) in
        [(curves[0], 200), (curves[0], 1000), (curves[1], 200), (curves[1], 1000), (surfaces[0], 1000)]
    {
        let results =
            fits.each_ref().map(|builder| coverage::measure(builder, truth, rows, first..first + 100));
        let results = results.map(|[covered, width, new]| format!("{covered:.1}% ({width:.3}; {new:.1}%)"));
        println!("| {}, {rows} rows | {} |", truth.name, results.join(" | "));
    }
}

#[test]
fn default_matches_the_oracle_on_curves() {
    let grid = create_trials(list_cells(&CURVES, &[100, 1000], &Kind::GRID, Design::Uniform), 0..11);
    let measurements = run(&grid, &RobustNw::builder());
    assert!(
        compute_score(&measurements, |_| true) <= 1.05
            && compute_score(&measurements, |cell| cell.kind == Kind::Clean) <= 1.02
    );
    assert!(
        compute_percent(&measurements, |measurement| measurement.flagged) <= 0.5
            && compute_percent(&measurements, |measurement| measurement.missed) <= 3.0
    );
    let adaptive_score = compute_score(&run(&grid, &create_adaptive_builder()), |_| true);
    assert!(adaptive_score <= 0.7, "{adaptive_score}");
    let swamped = create_trials(list_cells(&CURVES, &[1000], &[Kind::DenseOneSided], Design::Uniform), 0..5);
    assert!(compute_score(&run(&swamped, &RobustNw::builder()), |_| true) <= 1.25);
}

#[test]
fn default_matches_the_oracle_on_surfaces() {
    let surfaces = create_trials(
        list_cells(&SURFACES[..4], &[400], &[Kind::Clean, Kind::Spikes, Kind::OneSided], Design::Uniform),
        0..3,
    );
    assert!(compute_score(&run(&surfaces, &RobustNw::builder()), |_| true) <= 1.1);
}

#[test]
fn bands_have_nominal_coverage() {
    for builder in [RobustNw::builder(), create_adaptive_builder()] {
        let [curve, _, readings] = coverage::measure(&builder, CURVES[1], 500, 0..100);
        assert!((92.0..98.0).contains(&curve) && (92.0..98.0).contains(&readings), "{curve}, {readings}");
    }
}
