//! The plot: a curve for one x, a heat map for two, and readings against the fit for more.

use std::collections::HashSet;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use robust_nw::{Column as ColumnKind, Flag, RobustNw};

use super::axis::Axis;
use super::queries::{compute_cartesian_product, space_evenly};
use super::summary;
use crate::data::{Column, Data};
use crate::fit::GroupFit;
use crate::input::numbers::format_rounded;
use crate::input::quote_text;
use crate::input::scale::Scale;

/// Exceeded only if there are more y columns.
const MAX_PANELS: usize = 12;
/// These limits on the markers of one kind and on the points of curves keep the file under 2 MB.
const MAX_MARKERS: usize = 4000;
const MAX_CURVE_POINTS: usize = 16_000;
const CURVE_POINTS: usize = 4000;
/// With more rows than this the curve hides them, so the residuals are drawn too.
const RESIDUAL_PANEL_MIN_ROWS: usize = 2000;
const LEGEND_WIDTH: u32 = 170;
const HEAT_CELLS: usize = 8100;

const READING_COLOR: RGBColor = RGBColor(120, 120, 120);
const CURVE_COLOR: RGBColor = RGBColor(0, 90, 181);
const MARKED_COLOR: RGBColor = RGBColor(240, 160, 0);
const OUTLIER_COLOR: RGBColor = RGBColor(220, 50, 32);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;

pub fn get_max_group_count(data: &Data) -> usize {
    (MAX_PANELS / data.y.len()).max(1)
}

pub fn draw_plot(data: &Data, groups: &[Vec<GroupFit>], level: f64) -> Result<String> {
    let fitted: Vec<(&GroupFit, &RobustNw)> =
        groups.iter().flatten().filter_map(|fit| Some((fit, fit.model.as_ref().ok()?))).collect();
    let numeric_x: Vec<usize> = data.iter_numeric_x().collect();
    // One x with one category is a curve for each label.
    let labels: Vec<Option<usize>> = match (&numeric_x[..], &data.x[..]) {
        (&[x_index], [_, _]) => {
            (0..data.x[1 - x_index].field.label_rows.len().min((MAX_PANELS / fitted.len()).max(1)))
                .map(Some)
                .collect()
        }
        _ => vec![None],
    };
    let count = fitted.len() * labels.len();
    let create_panels =
        |&(fit, model)| labels.iter().map(move |&label| Panel::new(data, fit, model, label, count));
    let panels: Vec<Panel<'_>> = fitted.iter().flat_map(create_panels).collect();

    let mut svg = String::new();
    let has_residual_panel = panels.iter().any(|panel| panel.kept.len() > RESIDUAL_PANEL_MIN_ROWS);
    let height = if count == 1 { 600 } else { 340 } + if has_residual_panel { 160 } else { 0 };
    let root = SVGBackend::with_string(&mut svg, (1200, height * count as u32)).into_drawing_area();
    root.fill(&WHITE)?;
    for (area, panel) in root.split_evenly((count, 1)).iter().zip(&panels) {
        let area = area.titled(&remove_control_characters(&panel.format_title()), ("sans-serif", 18))?;
        let is_curve = numeric_x.len() == 1 && data.x.len() <= 2;
        match &data.x[..] {
            _ if is_curve => panel.draw_curve(&area, numeric_x[0], level)?,
            [horizontal, vertical] if numeric_x.len() == 2 => {
                panel.draw_heat_map(&area, horizontal, vertical)?
            }
            _ => panel.draw_against_fit(&area)?,
        }
        draw_legend(&area, is_curve.then_some(level))?;
    }
    root.present()?;
    drop(root);
    Ok(svg)
}

/// XML has no way to write control characters. plotters escapes the rest.
fn remove_control_characters(text: &str) -> String {
    text.chars()
        .take(160)
        .map(|c| if c.is_control() || c == '\u{fffe}' || c == '\u{ffff}' { ' ' } else { c })
        .collect()
}

fn create_chart<'a, 'b>(area: &'a Area<'b>, axes: [Axis; 2], names: [&str; 2]) -> Result<Chart<'a, 'b>> {
    let longest_label = axes[1]
        .list_ticks()
        .into_iter()
        .map(|tick| axes[1].format_label(tick).len() as u32)
        .fold(6, u32::max);
    let mut builder = ChartBuilder::on(area);
    builder
        .margin(10)
        .margin_right(LEGEND_WIDTH)
        .x_label_area_size(45)
        .y_label_area_size(40 + 8 * longest_label);
    let mut chart = builder.build_cartesian_2d(axes[0], axes[1])?;
    let mut mesh = chart.configure_mesh();
    mesh.light_line_style(TRANSPARENT).bold_line_style(BLACK.mix(0.07)).label_style(("sans-serif", 15));
    mesh.x_desc(remove_control_characters(names[0])).y_desc(remove_control_characters(names[1])).draw()?;
    Ok(chart)
}

/// Keeps one point for each cell of the finest grid that leaves at most `max_count`.
fn thin_points(mut points: Vec<(f64, f64)>, axes: [Axis; 2], max_count: usize) -> Vec<(f64, f64)> {
    let mut cells = 1000.0;
    while points.len() > max_count {
        let mut occupied = HashSet::new();
        points.retain(|&(x, y)| {
            occupied.insert([
                (axes[0].compute_fraction(x) * cells) as u16,
                (axes[1].compute_fraction(y) * cells * 0.5) as u16,
            ])
        });
        cells *= 0.7;
    }
    points
}

/// The range of the values, without the extremes that would flatten the others.
fn find_display_range(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
    values.sort_unstable_by(f64::total_cmp);
    let Some(last) = values.len().checked_sub(1) else { return [0.0; 2] };
    let skipped = (values.len() / 100).max(usize::from(values.len() >= 8));
    let (low, high) = (values[skipped], values[last - skipped]);
    let margin = if high > low { 10.0 * (high - low) } else { f64::INFINITY };
    [
        values[values.partition_point(|&value| value < low - margin)],
        values[values.partition_point(|&value| value <= high + margin) - 1],
    ]
}

#[derive(Clone, Copy)]
enum Marker {
    Reading,
    /// Kept, but perhaps a fault.
    Marked,
    Outlier,
}

/// One fit's part of the plot, or that of one of its labels.
struct Panel<'a> {
    data: &'a Data,
    fit: &'a GroupFit,
    model: &'a RobustNw,
    y: &'a Column,
    label: Option<usize>,
    /// Rows of the table.
    kept: Vec<usize>,
    /// Some of the kept ones.
    marked: Vec<usize>,
    dropped: Vec<usize>,
    panel_count: usize,
}

impl<'a> Panel<'a> {
    fn new(
        data: &'a Data,
        fit: &'a GroupFit,
        model: &'a RobustNw,
        label: Option<usize>,
        panel_count: usize,
    ) -> Self {
        let has_label = |row: usize| {
            label.is_none_or(|label| {
                data.x.iter().any(|x| x.field.scale == Scale::Label && x.values[row] == label as f64)
            })
        };
        let list_rows = |is_listed: fn(Flag) -> bool| {
            let rows = data.groups.get_rows(fit.group).iter().zip(model.get_flags());
            rows.filter(|&(&row, &flag)| is_listed(flag) && has_label(row)).map(|(&row, _)| row).collect()
        };
        let kept = list_rows(|flag| flag != Flag::Missing && !flag.is_dropped());
        let (marked, dropped) = (list_rows(Flag::is_marked), list_rows(Flag::is_dropped));
        Self { data, fit, model, y: &data.y[fit.y_index], label, kept, marked, dropped, panel_count }
    }

    fn get_rows(&self) -> &'a [usize] {
        self.data.groups.get_rows(self.fit.group)
    }

    fn format_title(&self) -> String {
        let get_label = |Column { field, .. }: &Column| {
            Some(self.data.table.get_row(*field.label_rows.get(self.label?)?).get_text(field.column))
        };
        let label = self.data.x.iter().find_map(get_label);
        format!(
            "{}{}{} rows, {} outliers, blur {}",
            self.fit.format_prefix(self.data),
            label.map_or_else(String::new, |label| quote_text(&label) + ": "),
            self.kept.len() + self.dropped.len(),
            self.dropped.len(),
            summary::format_blur(self.data, self.model),
        )
    }

    /// The curve at a row of the table.
    fn get_fitted_lookup(&self) -> impl Fn(usize) -> f64 {
        let (fitted, rows) = (self.model.fitted(), self.get_rows());
        move |row| rows.binary_search(&row).map_or(f64::NAN, |index| fitted[index])
    }

    /// Spans the kept readings, and the outliers that are near enough to leave them room.
    fn create_y_axis(&self, height: impl Fn(usize) -> f64) -> Axis {
        let [kept, dropped] = [&self.kept, &self.dropped].map(|rows| rows.iter().map(|&row| height(row)));
        let [low, high] = find_display_range(kept);
        let near = dropped.filter(|y| (low - (high - low)..=high + (high - low)).contains(y));
        Axis::new(near.fold([low, high], |[low, high], y| [low.min(y), high.max(y)]), 0.05, Scale::Number)
    }

    fn create_x_axis(&self, column: &Column, margin: f64) -> Axis {
        Axis::new(
            find_display_range(self.get_rows().iter().map(|&row| column.values[row])),
            margin,
            column.field.scale,
        )
    }

    /// Marks the kept rows or the outliers. Those off the chart are triangles at its edge.
    fn draw_markers(
        &self,
        chart: &mut Chart<'_, '_>,
        axes: [Axis; 2],
        marker: Marker,
        get_position: impl Fn(usize) -> (f64, f64),
    ) -> Result<()> {
        let (rows, size, style) = match marker {
            Marker::Reading => (&self.kept, 3, READING_COLOR.mix(0.55).filled()),
            Marker::Marked => (&self.marked, 3, MARKED_COLOR.filled()),
            Marker::Outlier => (&self.dropped, 4, OUTLIER_COLOR.stroke_width(2)),
        };
        let size = if rows.len() > 1000 { size - 1 } else { size };
        let points = rows.iter().map(|&row| get_position(row)).filter(|(x, y)| !x.is_nan() && !y.is_nan());
        let points = thin_points(points.collect(), axes, (MAX_MARKERS / self.panel_count).max(100));
        let is_inside = |&(x, y): &(f64, f64)| axes[0].range().contains(&x) && axes[1].range().contains(&y);
        let (inside, outside): (Vec<_>, Vec<_>) = points.into_iter().partition(is_inside);
        chart.draw_series(inside.into_iter().map(|point| Circle::new(point, size, style)))?;
        chart.draw_series(outside.into_iter().map(|point| TriangleMarker::new(point, 6, style.filled())))?;
        Ok(())
    }

    fn draw_curve(&self, area: &Area<'_>, x_index: usize, level: f64) -> Result<()> {
        let x = &self.data.x[x_index];
        // A periodic x is drawn modulo its period.
        let (get_x, extent): (&dyn Fn(usize) -> f64, _) = match self.data.roles.kinds[x_index] {
            ColumnKind::Periodic(period) => (&move |row| x.values[row].rem_euclid(period), [0.0, period]),
            _ => (&|row| x.values[row], find_display_range(self.get_rows().iter().map(|&row| x.values[row]))),
        };
        let (horizontal, mut area) = (Axis::new(extent, 0.02, x.field.scale), area.clone());
        if self.kept.len() > RESIDUAL_PANEL_MIN_ROWS {
            let below;
            (area, below) = area.split_vertically(area.dim_in_pixel().1 * 3 / 5);
            let fitted = self.get_fitted_lookup();
            let residual = |row: usize| self.y.values[row] - fitted(row);
            let axes = [horizontal, self.create_y_axis(residual)];
            let mut chart = create_chart(&below, axes, [&x.field.name, "residual"])?;
            for marker in [Marker::Reading, Marker::Marked, Marker::Outlier] {
                self.draw_markers(&mut chart, axes, marker, |row| (get_x(row), residual(row)))?;
            }
        }
        let axes = [horizontal, self.create_y_axis(|row| self.y.values[row])];
        let mut chart = create_chart(&area, axes, [&x.field.name, &self.y.field.name])?;
        let get_position = |row: usize| (get_x(row), self.y.values[row]);
        self.draw_markers(&mut chart, axes, Marker::Reading, get_position)?;

        let grid = space_evenly(extent, CURVE_POINTS.min(MAX_CURVE_POINTS / self.panel_count).max(2));
        let mut values = vec![Vec::from_iter(self.label.map(|label| label as f64)); self.data.x.len()];
        values[x_index].clone_from(&grid);
        let points = compute_cartesian_product(&values);
        let (fitted, band) = (self.model.predict(&points)?, self.model.confidence_band(&points, level)?);
        let curve: Vec<_> =
            (0..grid.len()).map(|i| (grid[i], [fitted[i], band.lower[i], band.upper[i]])).collect();
        let iter_segments = || curve.split(|(_, values)| values[0].is_nan());
        let side = |segment: &[(f64, [f64; 3])], side: usize| {
            segment.iter().map(|(x, values)| (*x, values[side])).collect::<Vec<_>>()
        };
        let outline = |segment| {
            side(segment, 1).into_iter().chain(side(segment, 2).into_iter().rev()).collect::<Vec<_>>()
        };
        chart.draw_series(
            iter_segments().map(|segment| Polygon::new(outline(segment), CURVE_COLOR.mix(0.25))),
        )?;
        chart.draw_series(iter_segments().map(|segment| {
            PathElement::new(
                side(segment, 0),
                CURVE_COLOR.stroke_width(if self.kept.len() > RESIDUAL_PANEL_MIN_ROWS { 1 } else { 2 }),
            )
        }))?;
        self.draw_markers(&mut chart, axes, Marker::Marked, get_position)?;
        self.draw_markers(&mut chart, axes, Marker::Outlier, get_position)
    }

    fn draw_heat_map(&self, area: &Area<'_>, horizontal: &Column, vertical: &Column) -> Result<()> {
        let (_, color_bar_area) = area.split_horizontally(area.dim_in_pixel().0 - LEGEND_WIDTH);
        let axes = [self.create_x_axis(horizontal, 0.02), self.create_x_axis(vertical, 0.02)];
        let steps = (HEAT_CELLS / self.panel_count).isqrt().max(2);
        let halves = axes.map(|axis| 0.5 * (axis.high - axis.low) / steps as f64);
        let cells = compute_cartesian_product(
            &[0, 1].map(|i| space_evenly([axes[i].low + halves[i], axes[i].high - halves[i]], steps)),
        );
        let (values, support) = (self.model.predict(&cells)?, self.model.support(&cells)?);

        // Cells far from every row stay blank.
        let find_cell = |row: usize| {
            [(0, horizontal), (1, vertical)]
                .map(|(i, column)| (axes[i].compute_fraction(column.values[row]) * steps as f64) as usize)
        };
        let occupied: HashSet<[usize; 2]> = self.kept.iter().map(|&row| find_cell(row)).collect();
        let iter_visible_cells = || {
            (0..values.len()).filter(|&i| {
                !values[i].is_nan() && (support[i] > 0.0 || occupied.contains(&[i / steps, i % steps]))
            })
        };
        let scale =
            Axis::new(find_display_range(iter_visible_cells().map(|i| values[i])), 0.0, Scale::Number);
        let get_color = |value: f64| ViridisRGB::get_color(scale.compute_fraction(value)).filled();

        let mut heat = create_chart(area, axes, [&horizontal.field.name, &vertical.field.name])?;
        // Cells overlap a little, or rounding to pixels leaves seams.
        let corner =
            |i: usize, side: f64| (cells[[i, 0]] + side * halves[0], cells[[i, 1]] + side * halves[1]);
        heat.draw_series(
            iter_visible_cells()
                .map(|i| Rectangle::new([corner(i, -1.0), corner(i, 1.4)], get_color(values[i]))),
        )?;
        let get_position = |row: usize| (horizontal.values[row], vertical.values[row]);
        // Many readings would hide the map.
        if self.kept.len() <= 1000 {
            self.draw_markers(&mut heat, axes, Marker::Reading, get_position)?;
        }
        self.draw_markers(&mut heat, axes, Marker::Marked, get_position)?;
        self.draw_markers(&mut heat, axes, Marker::Outlier, get_position)?;

        let mut builder = ChartBuilder::on(&color_bar_area);
        let mut bar = builder
            .margin(10)
            .margin_top(90)
            .margin_bottom(55)
            .right_y_label_area_size(120)
            .build_cartesian_2d(0.0..1.0, scale)?;
        bar.configure_mesh()
            .disable_mesh()
            .label_style(("sans-serif", 15))
            .y_desc(remove_control_characters(&self.y.field.name))
            .draw()?;
        let levels = space_evenly([scale.low, scale.high], 65);
        bar.draw_series(
            (0..64).map(|i| Rectangle::new([(0.0, levels[i]), (1.0, levels[i + 1])], get_color(levels[i]))),
        )?;
        Ok(())
    }

    fn draw_against_fit(&self, area: &Area<'_>) -> Result<()> {
        let (fitted, reading) = (self.get_fitted_lookup(), |row: usize| self.y.values[row]);
        let axes = [
            Axis::new(
                find_display_range(self.get_rows().iter().map(|&row| fitted(row))),
                0.05,
                Scale::Number,
            ),
            self.create_y_axis(reading),
        ];
        let mut chart = create_chart(area, axes, ["fitted", &self.y.field.name])?;
        for marker in [Marker::Reading, Marker::Marked, Marker::Outlier] {
            self.draw_markers(&mut chart, axes, marker, |row| (fitted(row), reading(row)))?;
        }
        let diagonal =
            [axes[0].low.max(axes[1].low), axes[0].high.min(axes[1].high)].map(|value| (value, value));
        chart.draw_series([PathElement::new(diagonal, CURVE_COLOR.stroke_width(2))])?;
        Ok(())
    }
}

/// Names the marks beside the chart, and the curve and its band if it has a `level`.
fn draw_legend(area: &Area<'_>, level: Option<f64>) -> Result<()> {
    let x = (area.dim_in_pixel().0 - LEGEND_WIDTH) as i32 + 25;
    let y = |line: i32| 20 + 22 * line;
    area.draw(&Circle::new((x, y(0)), 3, READING_COLOR.filled()))?;
    area.draw(&Circle::new((x, y(1)), 4, OUTLIER_COLOR.stroke_width(2)))?;
    area.draw(&TriangleMarker::new((x, y(2)), 6, OUTLIER_COLOR.filled()))?;
    area.draw(&Circle::new((x, y(3)), 3, MARKED_COLOR.filled()))?;
    let mut names = ["readings", "outliers", "off the scale", "kept but marked"].map(String::from).to_vec();
    if let Some(level) = level {
        area.draw(&PathElement::new([(x - 10, y(4)), (x + 10, y(4))], CURVE_COLOR.stroke_width(2)))?;
        area.draw(&Rectangle::new([(x - 10, y(5) - 5), (x + 10, y(5) + 5)], CURVE_COLOR.mix(0.25).filled()))?;
        names.extend(["fitted".to_owned(), format!("{}% band", format_rounded(100.0 * level, 6))]);
    }
    for (name, line) in names.into_iter().zip(0..) {
        area.draw(&Text::new(name, (x + 18, y(line) - 5), ("sans-serif", 15)))?;
    }
    Ok(())
}
