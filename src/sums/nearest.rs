//! The rows nearest to a point. A distance is the largest over the columns, each in its own unit.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::axis::load_padded;
use super::single_window::{PARTS, iter_set_bits, load_leaf};
use super::tree::{Node, Tree};
use super::{LANES, Lanes};
use crate::data::kinds::Column;

/// From this many neighbours on, the furthest is found by counting the others, not by listing them.
const MIN_COUNTED_NEIGHBORS: usize = 256;

/// How eight columns count in a distance, or one column in every lane.
#[derive(Clone, Copy)]
struct Metric<Value = Lanes> {
    /// The point that distances are from.
    centre: Value,
    /// 1 / the unit; 0 for a category.
    scale: Value,
    /// Infinite unless the column is periodic.
    period: Value,
    /// The distance between two labels; 0 unless the column is a category.
    label: Value,
}

impl Metric {
    const BLANK: Self = Self {
        centre: [0.0; LANES],
        scale: [0.0; LANES],
        period: [f64::INFINITY; LANES],
        label: [0.0; LANES],
    };

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> Metric<f64x8<S>> {
        Metric {
            centre: f64x8::load_array(simd, self.centre),
            scale: f64x8::load_array(simd, self.scale),
            period: f64x8::load_array(simd, self.period),
            label: f64x8::load_array(simd, self.label),
        }
    }

    #[inline(always)]
    fn broadcast_lane<S: Simd>(&self, simd: S, lane: usize) -> Metric<f64x8<S>> {
        Metric {
            centre: f64x8::splat(simd, self.centre[lane]),
            scale: f64x8::splat(simd, self.scale[lane]),
            period: f64x8::splat(simd, self.period[lane]),
            label: f64x8::splat(simd, self.label[lane]),
        }
    }
}

impl<S: Simd> Metric<f64x8<S>> {
    /// The distance to something that is `direct` away one way, and a period less `far` the other.
    #[inline(always)]
    fn length(self, direct: f64x8<S>, far: f64x8<S>) -> f64x8<S> {
        let apart = direct.min(f64::MAX).min(self.period - far.min(f64::MAX));
        apart.simd_gt(0.0).select((apart * self.scale).max(self.label), f64x8::splat(apart.simd, 0.0))
    }

    /// The minimum distance to anything from `low` to `high`, and no less than the greatest.
    #[inline(always)]
    fn to_range(self, low: f64x8<S>, high: f64x8<S>) -> [f64x8<S>; 2] {
        let (near, far) =
            ((low - self.centre).max(self.centre - high), (self.centre - low).max(high - self.centre));
        [self.length(near, far), (far.min(f64::MAX) * self.scale).max(self.label)]
    }
}

/// A search for nearest rows, with its scratch space.
pub(crate) struct NeighborSearch<'a> {
    tree: &'a Tree,
    units: &'a [f64],
    metrics: Vec<Metric>,
    stack: Vec<(f64, Node)>,
    candidates: Vec<(f64, u32)>,
    /// No row further than this can be among those requested.
    limit: f64,
    /// The search may stop once it has found its rows within this distance.
    early_exit_distance: f64,
    /// Where the last point fell among the rows of one column.
    index: usize,
    /// The last point for which many neighbours were sought, and the distance to the furthest.
    last: Option<(Vec<f64>, f64)>,
}

impl<'a> NeighborSearch<'a> {
    /// Categories add nothing to a distance.
    pub fn new(tree: &'a Tree, units: &'a [f64]) -> Self {
        let mut metrics = vec![Metric::BLANK; units.len().div_ceil(LANES)];
        for (column, unit) in units.iter().enumerate().take(tree.count_numeric_columns()) {
            let metric = &mut metrics[column / LANES];
            metric.scale[column % LANES] = unit.max(f64::MIN_POSITIVE).recip();
            if let Column::Periodic(period) = tree.get_kinds().get_kind(column) {
                metric.period[column % LANES] = period;
            }
        }
        Self {
            tree,
            units,
            metrics,
            stack: Vec::new(),
            candidates: Vec::new(),
            limit: 0.0,
            early_exit_distance: 0.0,
            index: 0,
            last: None,
        }
    }

    /// Puts other labels at a distance that depends on their weight: one unit for each factor of e.
    pub fn with_label_distances(mut self) -> Self {
        for (column, weight) in self.units.iter().enumerate().skip(self.tree.count_numeric_columns()) {
            self.metrics[column / LANES].label[column % LANES] = -weight.max(f64::MIN_POSITIVE).ln();
        }
        self
    }

    /// The distances to the nearest row and to the `k`th nearest, or the last if there are fewer.
    /// If both are within `early_exit_distance`, any others within it may be given.
    pub fn compute_distances(&mut self, point: &[f64], k: usize, early_exit_distance: f64) -> [f64; 2] {
        self.early_exit_distance = early_exit_distance;
        let k = k.min(self.tree.len());
        if self.tree.is_line() {
            return self.search_line(point[0], k);
        }
        let nearest =
            |candidates: &[(f64, u32)]| candidates.iter().fold(f64::INFINITY, |min, row| min.min(row.0));
        if k < MIN_COUNTED_NEIGHBORS {
            let candidates = self.find_rows(point, k);
            return [nearest(candidates), candidates[k - 1].0];
        }
        let kth = self.search_near_previous(point, k).unwrap_or_else(|| self.find_rows(point, k)[k - 1].0);
        self.last = Some((point.to_vec(), kth));
        [nearest(self.find_rows(point, 1)), kth]
    }

    fn search_line(&mut self, centre: f64, k: usize) -> [f64; 2] {
        let x = &self.tree.rows.x[..];
        if self.index > 0 && x[self.index - 1] >= centre || x.get(self.index + 8).is_some_and(|&x| x < centre)
        {
            self.index = x.partition_point(|&x| x < centre);
        }
        self.index += x[self.index..].iter().take(8).filter(|&&x| x < centre).count();
        let index = self.index;
        let distance = |k: usize| {
            // The k nearest rows are consecutive: find the first of them.
            let (mut low, mut high) = (index.saturating_sub(k), index.min(x.len() - k));
            while low < high {
                let start = low.midpoint(high);
                let later = centre - x[start] > x[start + k] - centre;
                (low, high) = std::hint::select_unpredictable(later, (start + 1, high), (low, start));
            }
            (centre - x[low]).max(x[low + k - 1] - centre) / self.units[0]
        };
        [distance(1), distance(k)]
    }

    /// The distance to the `k`th row, which differs from the last point's by no more than the point has moved.
    fn search_near_previous(&mut self, point: &[f64], k: usize) -> Option<f64> {
        let (last, kth) = self.last.take()?;
        self.select_windows(point);
        self.candidates.clear();
        let nearer = dispatch!(Level::new(), simd => {
            let moved = self.to_box(simd, &last, &last)[0] + 1e-12 * kth;
            self.list_shell(simd, [kth - moved, kth + moved])
        });
        let rank = (k - 1).checked_sub(nearer)?;
        (rank < self.candidates.len())
            .then(|| self.candidates.select_nth_unstable_by_key(rank, get_distance_key).1.0)
    }

    /// Lists the rows whose distance is from `inner` to `outer`, and counts those that are nearer.
    #[inline(always)]
    fn list_shell<S: Simd>(&mut self, simd: S, [inner, outer]: [f64; 2]) -> usize {
        let mut nearer = 0;
        self.stack.push((0.0, self.tree.get_root()));
        while let Some((_, node)) = self.stack.pop() {
            let (low, high) = self.tree.get_padded_corners(node);
            match self.to_box(simd, low, high) {
                [min, _] if min > outer => {}
                [_, max] if max < inner => nearer += self.tree.get_span(node).len(),
                _ if node.level > 0 => {
                    let (first, second) = self.tree.get_children(node);
                    self.stack.extend(std::iter::once(first).chain(second).map(|child| (0.0, child)));
                }
                _ => {
                    let distances = self.to_rows(simd, node);
                    let inside = self.within(&distances, node, inner.next_down());
                    nearer += inside.count_ones() as usize;
                    self.list(&distances, node, self.within(&distances, node, outer) & !inside);
                }
            }
        }
        nearer
    }

    /// The distance and index of each of the `k` nearest rows, with the furthest last.
    pub fn find_rows(&mut self, point: &[f64], k: usize) -> &mut [(f64, u32)] {
        let k = k.min(self.tree.len());
        self.select_windows(point);
        self.candidates.clear();
        self.limit = f64::INFINITY;
        dispatch!(Level::new(), simd => self.search(simd, k));
        self.keep_nearest(k);
        &mut self.candidates
    }

    fn select_windows(&mut self, point: &[f64]) {
        for (metric, point) in self.metrics.iter_mut().zip(point.chunks(LANES)) {
            metric.centre[..point.len()].copy_from_slice(point);
        }
    }

    fn keep_nearest(&mut self, k: usize) {
        self.limit = self.candidates.select_nth_unstable_by_key(k - 1, get_distance_key).1.0;
        self.candidates.truncate(k);
    }

    /// Visits the nearer child of each node first.
    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S, k: usize) {
        self.stack.push((0.0, self.tree.get_root()));
        while let Some((gap, node)) = self.stack.pop() {
            if self.candidates.len() >= k && (gap >= self.limit || self.limit <= self.early_exit_distance) {
                continue;
            }
            if node.level == 0 {
                let (before, distances) = (self.candidates.len(), self.to_rows(simd, node));
                self.list(&distances, node, self.within(&distances, node, self.limit));
                if self.candidates.len() > 2 * k || before < k && self.candidates.len() >= k {
                    self.keep_nearest(k);
                }
                continue;
            }
            let (first, second) = self.tree.get_children(node);
            let Some(second) = second else {
                self.stack.push((gap, first));
                continue;
            };
            let mut children = [(0.0, first), (0.0, second)];
            for (gap, child) in &mut children {
                let (low, high) = self.tree.get_padded_corners(*child);
                *gap = self.to_box(simd, low, high)[0];
            }
            let nearer = usize::from(children[1].0 < children[0].0);
            self.stack.extend([children[1 - nearer], children[nearer]]);
        }
    }

    /// The minimum distance to a box, and no less than the greatest.
    #[inline(always)]
    fn to_box<S: Simd>(&self, simd: S, low: &[f64], high: &[f64]) -> [f64; 2] {
        let mut bounds = [f64x8::splat(simd, 0.0); 2];
        for (first, metric) in (0..).step_by(LANES).zip(&self.metrics) {
            let [min, max] = metric
                .load(simd)
                .to_range(load_padded(simd, &low[first..]), load_padded(simd, &high[first..]));
            bounds = [bounds[0].max(min), bounds[1].max(max)];
        }
        [bounds[0].reduce_max(), bounds[1].reduce_max()]
    }

    #[inline(always)]
    fn to_rows<S: Simd>(&self, simd: S, leaf: Node) -> [f64x8<S>; PARTS] {
        let (span, mut distances) = (self.tree.get_span(leaf), [f64x8::splat(simd, 0.0); PARTS]);
        for (column, values) in self.tree.get_points().iter_columns().enumerate() {
            let metric = self.metrics[column / LANES].broadcast_lane(simd, column % LANES);
            for (distance, x) in distances.iter_mut().zip(load_leaf(simd, &values[span.clone()])) {
                let apart = (x - metric.centre).abs();
                let column_distance = if self.tree.get_kinds().are_continuous() {
                    apart * metric.scale
                } else {
                    metric.length(apart, apart)
                };
                *distance = distance.max(column_distance);
            }
        }
        distances
    }

    /// A bit for each row of the leaf that is no further than `limit`.
    #[inline(always)]
    fn within<S: Simd>(&self, distances: &[f64x8<S>; PARTS], leaf: Node, limit: f64) -> u64 {
        let mut rows = 0;
        for (part, distance) in distances.iter().enumerate() {
            rows |= distance.simd_le(limit).to_bitmask() << (part * LANES);
        }
        rows & ((1 << self.tree.get_span(leaf).len()) - 1)
    }

    #[inline(always)]
    fn list<S: Simd>(&mut self, distances: &[f64x8<S>; PARTS], leaf: Node, rows: u64) {
        let first = self.tree.get_span(leaf).start;
        for index in iter_set_bits(rows) {
            self.candidates.push((distances[index / LANES % PARTS][index % LANES], (first + index) as u32));
        }
    }
}

/// Distances are not negative, so their bits sort as they do.
fn get_distance_key(row: &(f64, u32)) -> u64 {
    row.0.to_bits()
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::data::rows::Rows;

    #[test]
    fn distances_match_a_full_sort() {
        let (rng, len) = (&mut StdRng::seed_from_u64(0), 1500);
        let x: Vec<f64> = (0..2 * len).map(|_| f64::from(rng.random_range(0..240)) / 10.0).collect();
        let kinds = [Column::Continuous, Column::Periodic(24.0)].into_iter().collect();
        let tree = Tree::new(&Rows { kinds, ..Rows::new(2, x.clone(), vec![0.0; len], None) }, &[2.0, 1.0]);
        for k in [1, 9, 300, len] {
            let mut nearest = NeighborSearch::new(&tree, &[2.0, 1.0]);
            for point in (0..100).map(|step| [f64::from(step) * 0.3, f64::from(step) * 0.7 % 24.0]) {
                let distance = |row: usize| {
                    let round = (x[len + row] - point[1]).abs();
                    (0.5 * (x[row] - point[0]).abs()).max(round.min(24.0 - round))
                };
                let all = crate::stats::sort_values((0..len).map(distance));
                assert_eq!(nearest.compute_distances(&point, k, 0.0), [all[0], all[k - 1]]);
            }
        }
    }
}
