//! An order of points in which neighbours in space are neighbours in memory.

use crate::data::input::MAX_COLUMNS;
use crate::data::rows::Coords;
use crate::data::sort::sort_points;
use crate::{parallel, stats};

/// Points in local order.
pub(crate) struct Ordered {
    pub values: Vec<f64>,
    /// Each point's index among those given.
    pub source_indices: Vec<u32>,
}

/// Sorts one column, and puts several in k-d order: every aligned run of `leaf` · 2ⁿ points is a
/// cell, cut across its longest side as measured in `units`. `None` if they are in order already.
pub(crate) fn compute_local_order(points: Coords<'_>, units: &[f64], leaf: usize) -> Option<Ordered> {
    if points.column_count == 1 {
        return (!points.values.is_sorted()).then(|| {
            let (values, source_indices) = sort_points(points);
            Ordered { values, source_indices }
        });
    }
    (points.len > leaf).then(|| {
        let mut keyed: Vec<u64> = (0..points.len as u64).collect();
        let side = |(column, unit): (&[f64], &f64)| {
            stats::compute_trimmed_range(&stats::sample_sorted(column), 0.02) / unit
        };
        let mut sides: Vec<f64> = points.iter_columns().zip(units).map(side).collect();
        KdPartitioner { points, units, leaf }.cut(&mut keyed, &mut sides, &mut Vec::new());
        let source_indices: Vec<u32> = keyed.into_iter().map(|key| key as u32).collect();
        Ordered { values: points.gather(&source_indices), source_indices }
    })
}

struct KdPartitioner<'a> {
    points: Coords<'a>,
    units: &'a [f64],
    leaf: usize,
}

impl KdPartitioner<'_> {
    /// The low half of each key is a row; the high half is scratch for its rank along the cut.
    /// `sides` bounds the cell's sides from above, so that only the longest needs measuring.
    fn cut(&self, keyed: &mut [u64], sides: &mut [f64], values: &mut Vec<f64>) {
        if keyed.len() <= self.leaf {
            return;
        }
        let longest = |sides: &[f64]| {
            (0..sides.len()).fold(0, |best, i| if sides[i] > sides[best] * 1.001 { i } else { best })
        };
        let mut bounds = [0.0; MAX_COLUMNS];
        bounds[..sides.len()].copy_from_slice(sides);
        let (axis, low, high) = loop {
            let axis = longest(sides);
            let column = self.points.get_column(axis);
            values.clear();
            values.extend(keyed.iter().map(|&key| column[key as u32 as usize]));
            let (low, high) = stats::find_min_max(values);
            sides[axis] = sides[axis].min((high - low) / self.units[axis]);
            if longest(sides) == axis || 2.0 * sides[axis] >= sides[longest(sides)] {
                break (axis, low, high);
            }
        };
        let scale = f64::from(u32::MAX) / (high - low);
        for (key, value) in keyed.iter_mut().zip(&*values) {
            *key = u64::from(((value - low) * scale) as u32) << 32 | u64::from(*key as u32);
        }
        let len = keyed.len();
        let middle = self.leaf * len.div_ceil(self.leaf).next_power_of_two() / 2;
        keyed.select_nth_unstable(middle);
        let cut = self.points.get_column(axis)[keyed[middle] as u32 as usize];
        let (below, above) = keyed.split_at_mut(middle);
        let halves = [(below, cut - low), (above, high - cut)];
        let side = sides[axis];
        if len > parallel::GRAIN_SIZE / 8 {
            parallel::map_jobs(8 * len, halves, |(half, extent)| {
                let mut sides = sides.to_vec();
                sides[axis] = side.min(extent / self.units[axis]);
                self.cut(half, &mut sides, &mut Vec::new());
            });
        } else {
            for (half, extent) in halves {
                sides[axis] = side.min(extent / self.units[axis]);
                self.cut(half, sides, values);
            }
        }
        sides.copy_from_slice(&bounds[..sides.len()]);
    }
}
