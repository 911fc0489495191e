//! A binary tree of boxes over rows in local order, with proxies for its larger nodes.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fearless_simd::{Level, Simd, dispatch};

use super::LANES;
use super::order::{Ordered, compute_local_order};
use super::packet::Run;
use super::proxy::{MAX_ORDER, ProxyBuilder};
use crate::data::input::MAX_COLUMNS;
use crate::data::kinds::Kinds;
use crate::data::rows::{self, Coords, Rows};
use crate::{parallel, stats};

/// Rows in a leaf.
pub(super) const LEAF: usize = 32;
/// Proxies are kept for nodes that have well over this many times as many rows.
const MIN_ROWS_PER_PROXY: usize = 4;
/// The maximum number of proxies for one node. More would cost more to make than they save.
const MAX_PROXIES: usize = 64;

/// A category's labels count as this many blurs across, so that a few groups get cells of their own.
const LABEL_BLURS: f64 = 32.0;

/// The `index`th run of `LEAF << level` rows.
#[derive(Clone, Copy)]
pub(super) struct Node {
    pub level: usize,
    pub index: usize,
}

/// Rows arranged for summing. One tree serves every kernel, blur and degree.
#[derive(Debug)]
pub(crate) struct Tree {
    /// Their y is w·y / `y_unit`.
    pub(super) rows: Rows,
    /// Each row's index among those given, unless it is its own.
    source_indices: Option<Vec<u32>>,
    /// A power of two that keeps sums of huge y finite, and those of tiny y from vanishing.
    pub y_unit: f64,
    pub(super) max_weight: f64,
    /// The largest |y| over a million times the median |y|, and at least 1.
    pub(super) outlier_magnitude: f64,
    /// What replaces the blur of each category when cells are cut.
    label_units: Vec<f64>,
    /// By level: each node's lower corner, then its upper corner.
    boxes: Vec<Vec<f64>>,
    /// By order, made when first needed.
    proxies: [OnceLock<Proxies>; MAX_ORDER],
}

/// By level: each node's proxy offsets, weights and weighted y. Low levels are empty.
#[derive(Debug)]
pub(super) struct Proxies {
    count: usize,
    levels: Vec<Vec<f64>>,
}

impl Proxies {
    pub fn none() -> &'static Self {
        static NONE: Proxies = Proxies { count: 0, levels: Vec::new() };
        &NONE
    }
}

impl Tree {
    /// Cells are made about as long as they are wide, as measured in blurs.
    pub fn new(rows: &Rows, blur: &[f64]) -> Self {
        let label_unit = |values: &[f64]| {
            let (low, high) = stats::find_min_max(values);
            ((high - low) / LABEL_BLURS).clamp(f64::MIN_POSITIVE, f64::MAX)
        };
        let label_units: Vec<f64> =
            rows.get_coords().iter_columns().skip(rows.count_numeric_columns()).map(label_unit).collect();
        let units = [&blur[..rows.count_numeric_columns()], &label_units].concat();
        let (mut rows, source_indices) = match compute_local_order(rows.get_coords(), &units, LEAF) {
            Some(ordered) => {
                let pick = |values: &Arc<Vec<f64>>| rows::gather(values, &ordered.source_indices);
                let (y, weights) = (pick(&rows.y), rows.weights.as_ref().map(pick));
                (rows.with_values(ordered.values, y, weights), Some(ordered.source_indices))
            }
            None => (rows.clone(), None),
        };
        let (low, high) = stats::find_min_max(&rows.y);
        let max_weight = rows.weights.as_ref().map_or(1.0, |weights| stats::find_min_max(weights).1);
        let mut sizes: Vec<f64> = stats::sample_indices(rows.len(), 16)
            .map(|row| rows.y[row].abs())
            .filter(|&size| size > 0.0)
            .collect();
        let outlier_magnitude = if sizes.is_empty() {
            1.0
        } else {
            (1e-6 * high.max(-low) / stats::compute_median(&mut sizes)).clamp(1.0, 1e200)
        };
        let size = high.max(-low).max(f64::MIN_POSITIVE).log2();
        let y_unit =
            if size < -300.0 { size } else { (size + max_weight.log2() - 800.0).max(0.0) }.ceil().exp2();
        if y_unit != 1.0 || rows.weights.is_some() {
            rows =
                rows.with_y((0..rows.len()).map(|row| rows.y[row] / y_unit * rows.get_weight(row)).collect());
        }
        Self {
            boxes: compute_boxes(&rows),
            rows,
            source_indices,
            y_unit,
            max_weight,
            outlier_magnitude,
            label_units,
            proxies: Default::default(),
        }
    }

    /// The order in which windows at these points are summed fastest. `None` if they are in it.
    pub fn compute_query_order(&self, points: Coords<'_>, blur: &[f64]) -> Option<Ordered> {
        compute_local_order(
            points,
            &[&blur[..self.rows.count_numeric_columns()], &self.label_units].concat(),
            LANES,
        )
    }

    pub fn get_kinds(&self) -> &Kinds {
        &self.rows.kinds
    }

    /// The columns before the categories.
    pub fn count_numeric_columns(&self) -> usize {
        self.rows.count_numeric_columns()
    }

    /// Whether there is one column, which is continuous.
    pub fn is_line(&self) -> bool {
        self.rows.is_line()
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// In the tree's order, which for one column is ascending.
    pub fn get_points(&self) -> Coords<'_> {
        self.rows.get_coords()
    }

    /// Whether no two leaves of one column, with one between them, are within `length` of each other.
    pub fn is_sparse_at(&self, length: f64) -> bool {
        self.is_line() && self.boxes[0].windows(5).step_by(2).all(|corners| corners[4] - corners[1] > length)
    }

    pub fn get_column_count(&self) -> usize {
        self.rows.column_count
    }

    /// The lower and upper corner of the box around all rows.
    pub fn get_extent(&self) -> (&[f64], &[f64]) {
        self.get_corners(self.get_root())
    }

    /// An upper bound on the weight of all rows together.
    pub fn get_weight_bound(&self) -> f64 {
        self.max_weight * self.len() as f64
    }

    /// A row's weight and weighted y, by its index in the tree.
    pub fn get_row(&self, index: u32) -> [f64; 2] {
        [self.rows.get_weight(index as usize), self.rows.y[index as usize]]
    }

    /// A row's index among those given, by its index in the tree.
    pub fn get_source_index(&self, index: u32) -> usize {
        self.source_indices.as_ref().map_or(index, |source_indices| source_indices[index as usize]) as usize
    }

    pub(super) fn get_root(&self) -> Node {
        Node { level: self.boxes.len() - 1, index: 0 }
    }

    #[inline(always)]
    pub(super) fn get_corners(&self, node: Node) -> (&[f64], &[f64]) {
        let column_count = self.get_column_count();
        self.boxes[node.level][2 * column_count * node.index..][..2 * column_count].split_at(column_count)
    }

    /// The same, but running on past their ends, so that whole vectors can mostly be read.
    #[inline(always)]
    pub(super) fn get_padded_corners(&self, node: Node) -> (&[f64], &[f64]) {
        let low = &self.boxes[node.level][2 * self.get_column_count() * node.index..];
        (low, &low[self.get_column_count()..])
    }

    #[inline(always)]
    pub(super) fn get_span(&self, node: Node) -> Range<usize> {
        let size = LEAF << node.level;
        node.index * size..self.len().min((node.index + 1) * size)
    }

    /// The first child, and the second unless the rows end before it.
    #[inline(always)]
    pub(super) fn get_children(&self, node: Node) -> (Node, Option<Node>) {
        let child = |index| Node { level: node.level - 1, index };
        let second = child(2 * node.index + 1);
        (child(2 * node.index), (self.get_span(second).start < self.len()).then_some(second))
    }

    #[inline(always)]
    pub(super) fn get_run(&self, span: Range<usize>) -> Run<'_> {
        Run {
            len: span.len(),
            x: &self.rows.x[span.start..],
            stride: self.len(),
            origin: &[0.0; MAX_COLUMNS],
            weight: self.rows.weights.as_ref().map(|weights| &weights[span.start..]),
            weighted_y: &self.rows.y[span.start..],
        }
    }

    /// The node's proxies, if it has any.
    #[inline(always)]
    pub(super) fn get_proxy_run<'a>(&'a self, proxies: &'a Proxies, node: Node) -> Option<Run<'a>> {
        let (count, column_count) = (proxies.count, self.get_column_count());
        let level = proxies.levels.get(node.level).filter(|level| !level.is_empty())?;
        let x = &level[node.index * count * (column_count + 2)..];
        let (weight, weighted_y) = (Some(&x[column_count * count..]), &x[(column_count + 1) * count..]);
        Some(Run { len: count, x, stride: count, origin: self.get_corners(node).0, weight, weighted_y })
    }

    /// Proxies on `order` nodes a column.
    pub(super) fn get_proxies(&self, order: usize) -> &Proxies {
        parallel::get_or_compute(&self.proxies[order - 1], || self.make_proxies(order))
    }

    fn make_proxies(&self, order: usize) -> Proxies {
        let count = order.saturating_pow(self.get_column_count() as u32);
        let mut proxies = Proxies { count, levels: Vec::new() };
        if count > MAX_PROXIES || self.len() < 8 * MIN_ROWS_PER_PROXY * count.max(LEAF / 2) {
            return proxies;
        }
        let size = count * (self.get_column_count() + 2);
        for level in 0..self.boxes.len() {
            let nodes = if LEAF << level < MIN_ROWS_PER_PROXY * count + LEAF / 2 {
                0
            } else {
                self.len().div_ceil(LEAF << level)
            };
            let mut values = vec![0.0; nodes * size];
            parallel::map_jobs(
                nodes * count * MIN_ROWS_PER_PROXY,
                values.chunks_mut(256 * size).enumerate(),
                |(chunk, target)| {
                    let first = Node { level, index: 256 * chunk };
                    dispatch!(Level::new(), simd => self.build_node_proxies(simd, &proxies, order, first, target));
                },
            );
            proxies.levels.push(values);
        }
        proxies
    }

    /// Fills `target` with the proxies of the nodes from `first` on, from their children's if any.
    #[inline(always)]
    fn build_node_proxies<S: Simd>(
        &self,
        simd: S,
        below: &Proxies,
        order: usize,
        first: Node,
        target: &mut [f64],
    ) {
        let mut proxy_builder = ProxyBuilder::new(simd, order, self.get_column_count());
        for (index, target) in
            (first.index..).zip(target.chunks_mut(below.count * (self.get_column_count() + 2)))
        {
            let node = Node { index, ..first };
            let (low, high) = self.get_corners(node);
            proxy_builder.start(low, high);
            if below.levels.last().is_none_or(Vec::is_empty) {
                proxy_builder.add(&self.get_run(self.get_span(node)));
            } else {
                let (first, second) = self.get_children(node);
                let runs =
                    [Some(first), second].into_iter().filter_map(|child| self.get_proxy_run(below, child?));
                runs.for_each(|run| proxy_builder.add(&run));
            }
            let (offsets, totals) = target.split_at_mut(below.count * self.get_column_count());
            proxy_builder.write_offsets(offsets);
            proxy_builder.add_totals_to(totals);
        }
    }
}

fn compute_boxes(rows: &Rows) -> Vec<Vec<f64>> {
    let column_count = rows.column_count;
    let mut leaves = vec![0.0; 2 * column_count * rows.len().div_ceil(LEAF)];
    for (column, values) in rows.get_coords().iter_columns().enumerate() {
        for (corners, leaf) in leaves.chunks_mut(2 * column_count).zip(values.chunks(LEAF)) {
            (corners[column], corners[column_count + column]) =
                if column_count == 1 { (leaf[0], leaf[leaf.len() - 1]) } else { stats::find_min_max(leaf) };
        }
    }
    let parents = |level: &Vec<f64>| {
        (level.len() > 2 * column_count).then(|| {
            let mut parents = Vec::with_capacity(level.len() / 2 + column_count);
            for pair in level.chunks(4 * column_count) {
                let corners = pair.iter().zip(&pair[pair.len() - 2 * column_count..]).enumerate();
                parents
                    .extend(corners.map(|(i, (a, &b))| if i < column_count { a.min(b) } else { a.max(b) }));
            }
            parents
        })
    };
    std::iter::successors(Some(leaves), parents).collect()
}
