//! Times this crate beside its peers, then across its features. Name sections to run only those.

mod baselines;
mod command;
mod features;
mod measure;
mod peers;
mod python;
#[allow(dead_code, reason = "only the scorecard reads the labels")]
#[path = "../../../examples/field/records.rs"]
mod records;
mod script;
mod series;
mod workload;

type Section = (&'static str, fn());

const PEERS: [Section; 10] = [
    ("boosting", python::bench_boosting),
    ("python", python::bench_package),
    ("live", series::bench_live),
    ("series", series::bench_default_fit),
    ("default", peers::bench_default_fit),
    ("automatic", peers::bench_automatic_blur),
    ("given", peers::bench_given_blur),
    ("columns", peers::bench_several_columns),
    ("dense", peers::bench_dense_sums),
    ("command", command::bench_whole_command),
];
const FEATURES: [Section; 6] = [
    ("wide", features::bench_wide_windows),
    ("flags", command::bench_flags),
    ("growth", features::bench_growth),
    ("small", features::bench_small),
    ("shapes", features::bench_shapes),
    ("features", features::bench_features),
];

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(2).build_global().expect("two threads can start");
    let requested: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    for (header, sections) in [
        (
            "| job | peer | our ms | its ms | ratio, 1 thread | ratio, 2 threads | target | our MB | its MB | RMS difference |",
            &PEERS[..],
        ),
        ("| job | ms | ns a row | peak bytes a row |", &FEATURES[..]),
    ] {
        let sections: Vec<_> = sections
            .iter()
            .filter(|(name, _)| requested.is_empty() || requested.iter().any(|requested| requested == name))
            .collect();
        if !sections.is_empty() {
            println!("\n{header}\n|{}", " --- |".repeat(header.matches('|').count() - 1));
            sections.iter().for_each(|(_, run)| run());
        }
    }
}
