//! The one order in which the screening sees the rows.
//!
//! Neighbours in the order are neighbours in x. It does not depend on the sign of a column or on
//! the order of the columns, so no flag does.

use super::Seasonality;
use crate::blur::bins::{Standardizer, Y_LIMIT};
use crate::data::columns::Columns;
use crate::data::kinds::Column;
use crate::data::rows::{self, Coords, Rows};
use crate::data::sort::sort_points;
use crate::{parallel, stats, sums};

/// The inverse of the golden ratio, whose multiples spread evenly.
const GOLDEN: f64 = 0.618_034;
/// The factor on x, which leaves room for differences of huge values.
const X_FACTOR: f64 = 0.25;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// The columns that vary, and y in `unit`s.
    pub rows: Rows,
    pub unit: f64,
    /// The sample's rows that are left out, ascending.
    pub set_aside: Vec<u32>,
    /// Among the other rows, those that only copy the one before them, ascending.
    copies: Vec<u32>,
    /// Each row's index among those that are neither.
    source_indices: Vec<u32>,
    axes: Vec<Axis>,
}

/// Where one of the layout's columns comes from.
#[derive(Clone, Copy, Debug)]
struct Axis {
    column: usize,
    /// ±[`X_FACTOR`].
    factor: f64,
}

impl Layout {
    /// Lays out all of a sample's rows but those of an ascending list, which must leave some.
    pub fn new(sample: &Rows, set_aside: Vec<u32>) -> Self {
        let rows = sample.exclude_rows(&set_aside);
        let copies = find_copies(&rows);
        let rows = rows.exclude_rows(&copies);
        let (axes, unit) = (select_axes(&rows), Standardizer::new(&rows.y).scale.log2().floor().exp2());
        let mut layout = Self { rows, unit, set_aside, copies, source_indices: Vec::new(), axes };
        layout.source_indices = layout.compute_order();
        layout.rows = layout.convert_rows(&layout.rows, &layout.source_indices);
        layout
    }

    /// Puts values for its rows and for those that were set aside in the sample's order.
    pub fn restore_sample_order<T: Copy>(&self, values: &[T], set_aside: &[T]) -> Vec<T> {
        let mut ordered = values.to_vec();
        self.source_indices.iter().zip(values).for_each(|(&row, &value)| ordered[row as usize] = value);
        if !self.copies.is_empty() {
            let originals =
                self.copies.iter().enumerate().map(|(count, &row)| ordered[row as usize - count - 1]);
            ordered = rows::interleave(&ordered, &self.copies, &originals.collect::<Vec<_>>());
        }
        if set_aside.is_empty() { ordered } else { rows::interleave(&ordered, &self.set_aside, set_aside) }
    }

    /// The sample's column that is its first.
    pub fn get_first_column(&self) -> usize {
        self.axes[0].column
    }

    /// The same periods in its units, ascending.
    pub fn convert_seasonality(&self, seasonality: &Seasonality) -> Seasonality {
        let Seasonality::Periods(periods) = seasonality else { return seasonality.clone() };
        let mut periods = stats::sort_values(periods.iter().map(|period| period * X_FACTOR));
        periods.dedup();
        Seasonality::Periods(periods)
    }

    /// A distance along its x, in the sample's units.
    pub fn restore_distance(distance: f64) -> f64 {
        distance / X_FACTOR
    }

    /// The chosen rows in the layout's columns and units.
    pub fn convert_rows(&self, source: &Rows, chosen: &[u32]) -> Rows {
        let per_unit = self.unit.recip();
        let y = |row: usize| (source.y[chosen[row] as usize] * per_unit).clamp(-Y_LIMIT, Y_LIMIT);
        let weights = source.weights.as_ref().map(|weights| rows::gather(weights, chosen));
        let kind = |axis: &Axis| match source.kinds.get_kind(axis.column) {
            Column::Periodic(period) => Column::Periodic(period * axis.factor.abs()),
            kind => kind,
        };
        let rows = Rows::new(
            self.axes.len(),
            self.convert_points(source, chosen),
            parallel::collect_indexed(chosen.len(), y),
            weights,
        );
        Rows { kinds: self.axes.iter().map(kind).collect(), ..rows }
    }

    fn convert_points(&self, source: &Rows, chosen: &[u32]) -> Vec<f64> {
        let mut x = vec![0.0; chosen.len() * self.axes.len()];
        for (target, axis) in x.chunks_mut(chosen.len().max(1)).zip(&self.axes) {
            let column = source.get_coords().get_column(axis.column);
            // Adding 0 turns −0 into 0.
            parallel::fill_indexed(target, |row| column[chosen[row] as usize] * axis.factor + 0.0);
        }
        x
    }

    /// Orders the distinct points, and the rows at each.
    fn compute_order(&self) -> Vec<u32> {
        let (points, len) = (self.rows.get_coords(), self.rows.len());
        let is_reversed = self.axes[0].factor < 0.0;
        if self.axes.len() == 1 && points.get_column(self.axes[0].column).is_sorted_by(|a, b| a < b) {
            return parallel::collect_indexed(
                len,
                |row| if is_reversed { len - 1 - row } else { row } as u32,
            );
        }
        let starts = points.find_run_starts();
        let distinct = self.convert_points(&self.rows, &starts[..starts.len() - 1]);
        let mut order = Vec::with_capacity(len);
        for point in order_points(Coords::new(&distinct, self.axes.len())) {
            let (start, end) = (starts[point as usize], starts[point as usize + 1]);
            order.extend(shuffle_ranks((end - start) as usize).map(|rank| start + rank as u32));
        }
        order
    }
}

/// If nearly every row of a sorted sample was entered several times over, which says no more than once does,
/// the rows that are such copies.
fn find_copies(rows: &Rows) -> Vec<u32> {
    let points = rows.get_coords();
    if points.get_column(0).is_sorted_by(|a, b| a < b) {
        return Vec::new();
    }
    let get_reading = |row: usize| (rows.y[row], rows.get_weight(row));
    let starts = rows::select_indices(rows.len() + 1, |row| {
        points.is_run_start(row) || get_reading(row) != get_reading(row - 1)
    });
    let mut lengths: Vec<u32> = starts.array_windows().map(|[start, end]| end - start).collect();
    let decile = lengths.len() / 10;
    let multiplicity = *lengths.select_nth_unstable(decile).1;
    if 10 * lengths.iter().filter(|length| length.is_multiple_of(multiplicity)).count() < 9 * lengths.len() {
        return Vec::new();
    }
    let list_copies = |&[start, end]: &[u32; 2]| {
        (start..end).filter(move |row| !(row - start).is_multiple_of(multiplicity))
    };
    starts.array_windows().flat_map(list_copies).collect()
}

/// The ranks below `len`, with neighbours far apart. The sample sorts ties by y, which would pass for a trend.
fn shuffle_ranks(len: usize) -> impl Iterator<Item = usize> {
    let steps = (GOLDEN * len as f64).round() as usize..;
    let step = steps.take(len).find(|&step| stats::compute_gcd(step, len) == 1).unwrap_or(1);
    let next = move |&rank: &usize| Some(if rank + step < len { rank + step } else { rank + step - len });
    std::iter::successors(Some(len / 2), next).take(len)
}

/// An order of distinct points that keeps near ones together, whatever order they come in.
fn order_points(points: Coords<'_>) -> Vec<u32> {
    let (sorted, order) = sort_points(points);
    let sorted = Coords::new(&sorted, points.column_count);
    match sums::compute_local_order(sorted, &sorted.compute_spreads(), 2) {
        Some(ordered) => ordered.source_indices.into_iter().map(|point| order[point as usize]).collect(),
        None => order,
    }
}

/// Orients each column so that y deviates most at its high end, and orders them by how much it does, with
/// the categories last. A series is oriented as time seems to run in it.
fn select_axes(rows: &Rows) -> Vec<Axis> {
    // Brings values within ±1, with a mean of 0.
    let create_centerer = |values: &[f64]| {
        let (low, high) = stats::find_min_max(values);
        let inverse = (0.5 * high - 0.5 * low).max(f64::MIN_POSITIVE).recip();
        let fraction = move |value: f64| (0.5 * value - 0.5 * low) * inverse;
        let mean =
            stats::sum_pairs_parallel(values, values, |value, _| fraction(value)) / values.len() as f64;
        move |value: f64| fraction(value) - mean
    };
    let centred_y = create_centerer(&rows.y);
    let compute_covariance = |column: usize| {
        let values = rows.get_coords().get_column(column);
        let centred_x = create_centerer(values);
        (column, stats::sum_pairs_parallel(values, &rows.y, |x, y| centred_x(x) * centred_y(y).abs()))
    };
    let mut covariances: Vec<(usize, f64)> =
        Columns::find_varying(rows).get_used().iter().copied().map(compute_covariance).collect();
    covariances.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    covariances.sort_by_key(|covariance| rows.kinds.is_category(covariance.0));
    if let [(column, covariance)] = &mut covariances[..]
        && !rows.kinds.is_category(*column)
    {
        *covariance = measure_time_direction(rows).unwrap_or(*covariance);
    }
    covariances
        .into_iter()
        .map(|(column, covariance)| Axis { column, factor: X_FACTOR.copysign(covariance) })
        .collect()
}

/// Positive if a series' large moves tend to come before its small ones, as when events strike and then
/// decay, and negative if after. `None` if it reads the same both ways.
fn measure_time_direction(rows: &Rows) -> Option<f64> {
    let starts = rows.get_coords().find_run_starts();
    let medians = (starts.len() <= rows.len()).then(|| {
        starts.array_windows().map(|[start, end]| rows.y[start.midpoint(*end) as usize]).collect::<Vec<_>>()
    });
    let y = medians.as_ref().unwrap_or(&rows.y);
    // Roots keep a few gross errors from deciding.
    let moves =
        parallel::map_pairs(y, &y[1..], |before, after| (0.5 * after - 0.5 * before).abs().sqrt().sqrt());
    let later = moves.get(1..)?;
    let moves = &moves[..later.len()];
    let asymmetry = stats::sum_pairs(moves, later, |first, second| first * second * (first - second));
    let total = stats::sum_pairs(moves, later, |first, second| first * second * (first + second));
    (asymmetry.abs() > 1e-9 * total).then_some(asymmetry)
}
