//! Drawing for the examples. Figures go to `target/figures`.

#![allow(dead_code, reason = "each example uses its own part")]

use std::error::Error;
use std::ops::Range;

use plotters::coord::{Shift, types::RangedCoordf64};
use plotters::prelude::*;
use robust_nw::Band;

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

const BLUE: RGBColor = RGBColor(0, 90, 181);
const GREY: RGBColor = RGBColor(120, 120, 120);
const ORANGE: RGBColor = RGBColor(230, 159, 0);
const RED: RGBColor = RGBColor(220, 50, 32);

/// Writes one figure, with a grid of (rows, columns) panels.
pub fn write_figure(
    name: &str,
    size: (u32, u32),
    grid: (usize, usize),
    draw: impl FnOnce(&[Area<'_>]) -> Result,
) -> Result {
    std::fs::create_dir_all("target/figures")?;
    let path = format!("target/figures/{name}.svg");
    let root = SVGBackend::new(&path, size).into_drawing_area();
    root.fill(&WHITE)?;
    draw(&root.split_evenly(grid))?;
    root.present()?;
    println!("wrote {path}");
    Ok(())
}

fn compute_axis_range(values: &[f64]) -> Range<f64> {
    let (low, high) =
        values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    low - 0.04 * (high - low)..high + 0.04 * (high - low)
}

/// Axes that span the points.
pub fn create_chart<'a, 'b>(area: &'a Area<'b>, title: &str, x: &[f64], y: &[f64]) -> Result<Chart<'a, 'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.caption(title, ("sans-serif", 18)).margin(12).x_label_area_size(25).y_label_area_size(55);
    let mut chart = builder.build_cartesian_2d(compute_axis_range(x), compute_axis_range(y))?;
    let short = |value: &f64| ((value * 1e6).round() / 1e6 + 0.0).to_string();
    let mut mesh = chart.configure_mesh();
    mesh.disable_mesh().x_labels(7).y_labels(7).x_label_formatter(&short).y_label_formatter(&short);
    mesh.label_style(("sans-serif", 14)).draw()?;
    Ok(chart)
}

/// The rows as dots, with the outliers ringed in red.
pub fn draw_points(chart: &mut Chart<'_, '_>, x: &[f64], y: &[f64], outliers: &[usize]) -> Result {
    chart.draw_series(x.iter().zip(y).map(|(&x, &y)| Circle::new((x, y), 2, GREY.filled())))?;
    chart.draw_series(outliers.iter().map(|&row| Circle::new((x[row], y[row]), 5, RED.stroke_width(2))))?;
    Ok(())
}

pub fn draw_line(chart: &mut Chart<'_, '_>, x: &[f64], y: impl IntoIterator<Item = f64>) -> Result {
    draw_path(chart, x, y, BLUE)
}

/// A curve to compare the fit with.
pub fn draw_reference_line(chart: &mut Chart<'_, '_>, x: &[f64], y: impl IntoIterator<Item = f64>) -> Result {
    draw_path(chart, x, y, ORANGE)
}

fn draw_path(
    chart: &mut Chart<'_, '_>,
    x: &[f64],
    y: impl IntoIterator<Item = f64>,
    color: RGBColor,
) -> Result {
    chart.draw_series([PathElement::new(
        x.iter().copied().zip(y).collect::<Vec<_>>(),
        color.stroke_width(2),
    )])?;
    Ok(())
}

pub fn draw_band(chart: &mut Chart<'_, '_>, x: &[f64], band: &Band, opacity: f64) -> Result {
    let (lower, upper) = (x.iter().zip(&band.lower), x.iter().zip(&band.upper).rev());
    chart.draw_series([Polygon::new(
        lower.chain(upper).map(|(&x, &y)| (x, y)).collect::<Vec<_>>(),
        BLUE.mix(opacity),
    )])?;
    Ok(())
}

/// Evenly spaced points, both ends included.
pub fn space_evenly(low: f64, high: f64, count: usize) -> Vec<f64> {
    ndarray::Array1::linspace(low, high, count).to_vec()
}
