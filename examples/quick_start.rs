//! Five years of Mauna Loa CO₂ (Keeling and Whorf; see `data/README.md`), with spikes added.

mod support;

use robust_nw::RobustNw;

fn main() -> support::Result {
    let readings =
        include_str!("data/co2.csv").lines().filter_map(|line| line.split_once(',')?.1.parse().ok());
    let mut co2: Vec<f64> = readings.collect();
    let year: Vec<f64> = (1..=co2.len()).map(|week| 1995.0 + week as f64 * 7.0 / 365.25).collect();
    for (row, spike) in [
        (12, 6.0),
        (40, 4.0),
        (77, -7.0),
        (110, 8.0),
        (111, 7.5),
        (112, 8.2),
        (170, -5.0),
        (205, 5.0),
        (236, -9.0),
    ] {
        co2[row] += spike;
    }

    let model = RobustNw::try_fit(&year, &co2)?;
    let grid = support::space_evenly(year[0], year[year.len() - 1], 600);
    let curve = model.predict(&grid)?;
    println!("{model}\nrows dropped: {:?}", model.outliers());

    support::write_figure("quick_start", (860, 320), (1, 1), |panels| {
        let mut chart = support::create_chart(
            &panels[0],
            "Mauna Loa CO₂ (ppm) with spikes added: the fit, and the rows it dropped",
            &year,
            &co2,
        )?;
        support::draw_points(&mut chart, &year, &co2, model.outliers())?;
        support::draw_line(&mut chart, &grid, curve)
    })
}
