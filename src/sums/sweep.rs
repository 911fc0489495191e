//! Many sorted windows of a compact kernel in one column, at a constant cost each.
//!
//! A bundle of neighbouring windows shares the rows that lie well inside their left halves, and those of
//! their right halves. Each of these two cores enters as proxies; the few rows around the edges and
//! centres are summed one by one. Along a group of bundles, a core is a shared middle, plus a
//! suffix before it, plus a prefix after it. Nothing is ever subtracted.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::axis::Axis;
use super::descent::{Descent, EDGE_MARGIN};
use super::packet::{Packet, Run};
use super::proxy::ProxyBuilder;
use super::tree::{Node, Proxies, Tree};
use super::{LANES, Lanes, Windows};
use crate::data::kinds::Column;

/// More rows than this around the edges and centres, and descending the tree is faster.
const MAX_BOUNDARY_ROWS: usize = 512;
/// The minimum that a sum may be, relative to what went into the cores, to keep ten digits.
const MIN_REMAINDER: f64 = 3e-5;

/// Where a bundle's windows lie among the rows.
#[derive(Clone, Default)]
struct BundleSpans {
    all: Range<usize>,
    cores: [Range<usize>; 2],
    /// Where each core's proxies may lie: up to half a blur beyond any edge or centre.
    limits: [[f64; 2]; 2],
    /// The innermost left and right edge.
    edges: [f64; 2],
}

/// One core's proxies, for each bundle of a group.
#[derive(Default)]
struct Core {
    origin: [f64; 1],
    offsets: Vec<f64>,
    totals: Vec<f64>,
    magnitude: f64,
}

pub(super) struct Sweep<'a, S: Simd> {
    tree: &'a Tree,
    proxies: &'a Proxies,
    windows: &'a Windows<'a>,
    packet: Packet<S>,
    descent: Descent<'a, S>,
    proxy_builder: Option<ProxyBuilder<S>>,
    cores: [Core; 2],
}

impl<'a, S: Simd> Sweep<'a, S> {
    #[inline(always)]
    pub fn new(tree: &'a Tree, proxies: &'a Proxies, windows: &'a Windows<'a>, packet: Packet<S>) -> Self {
        let descent = Descent::new(&packet, tree, proxies);
        Self { tree, proxies, windows, packet, descent, proxy_builder: None, cores: Default::default() }
    }

    #[inline(always)]
    pub fn sum(&mut self, sums: &mut [Lanes]) {
        let packets = self.choose_bundle_size();
        let bundles = self.locate_bundles(packets * LANES);
        let (terms, order) = (self.packet.sums.len(), self.packet.spec.get_proxy_order());
        let mut first = 0;
        while first < bundles.len() {
            let group = &bundles[first..][..count_group_members(&bundles[first..], &self.tree.rows.x, order)];
            if !group.is_empty() {
                self.condense(group, 0);
                self.condense(group, 1);
            }
            let end = first + group.len().max(1);
            for index in first * packets..(end * packets).min(sums.len() / terms) {
                let bundle = index >> packets.ilog2();
                let before = self.packet.axes[0];
                self.packet.select_windows(self.windows, index * LANES);
                let now = self.packet.axes[0];
                if (before.centre.simd_eq(now.centre) & before.blur.simd_eq(now.blur)).all_true() {
                    sums.copy_within((index - 1) * terms..index * terms, index * terms);
                    continue;
                }
                let spans = &bundles[bundle];
                if group.is_empty() && spans.all.len() <= MAX_BOUNDARY_ROWS {
                    self.packet.add(&self.tree.get_run(spans.all.clone()));
                } else if group.is_empty() || !self.sum_with_cores(spans, bundle - first) {
                    self.descent.sum(&mut self.packet);
                }
                self.packet.store(&mut sums[index * terms..]);
            }
            first = end;
        }
    }

    /// Larger bundles need fewer cores and leave more rows loose, which pays if windows are wide
    /// and queries as dense as the rows.
    fn choose_bundle_size(&self) -> usize {
        let (x, centres) = (&self.tree.rows.x, self.windows.centres.values);
        if centres.len() < 256 || x.len() < 1024 {
            return 1;
        }
        let rows_between = |low: f64, high: f64| {
            x.partition_point(|&x| x < high).saturating_sub(x.partition_point(|&x| x < low))
        };
        let blur = self.windows.blur[0]
            * self.windows.bandwidth_factor.map_or(1.0, |bandwidth_factor| bandwidth_factor[128]);
        let is_wide = rows_between(centres[128] - blur, centres[128] + blur) >= 256;
        if is_wide && rows_between(centres[0], centres[255]) <= 400 { 2 } else { 1 }
    }

    #[inline(always)]
    fn locate_bundles(&self, bundle_len: usize) -> Vec<BundleSpans> {
        let (simd, x, len) = (self.packet.simd, &self.tree.rows.x[..], self.windows.centres.len);
        let mut bundles = Vec::with_capacity(len.div_ceil(bundle_len));
        let mut indices = [0; 6];
        for first in (0..len).step_by(bundle_len) {
            // The minimum and the maximum left edge, centre and right edge, and the minimum blur.
            let infinity = f64x8::splat(simd, f64::INFINITY);
            let (mut min, mut max, mut narrowest) = ([infinity; 3], [-infinity; 3], infinity);
            for first in (first..len.min(first + bundle_len)).step_by(LANES) {
                let Axis { centre, blur, .. } = Axis::load(simd, Column::Continuous, self.windows, 0, first);
                for (i, edge) in [centre - blur, centre, centre + blur].into_iter().enumerate() {
                    (min[i], max[i]) = (min[i].min(edge), max[i].max(edge));
                }
                narrowest = narrowest.min(blur);
            }
            let min = [min[0].reduce_min(), min[1].reduce_min(), min[2].reduce_min()];
            let max = [max[0].reduce_max(), max[1].reduce_max(), max[2].reduce_max()];
            // Rows within rounding error of a edge are left to the exact test.
            let slack =
                (min[0].abs().max(max[2].abs()) * (4.0 * f64::EPSILON)).clamp(f64::MIN_POSITIVE, f64::MAX);
            let edges = [max[0] + slack, min[2] - slack];
            let bounds = [min[0] - slack, edges[0], min[1], max[1], edges[1], max[2] + slack];
            for (index, bound) in indices.iter_mut().zip(bounds) {
                *index = count_up_to(simd, x, *index, bound);
            }
            let beyond = 0.5 * narrowest.reduce_min();
            bundles.push(BundleSpans {
                all: indices[0]..indices[5],
                cores: [indices[1]..indices[2], indices[3]..indices[4]],
                limits: [[max[0] - beyond, min[1] + beyond], [max[1] - beyond, min[2] + beyond]],
                edges,
            });
        }
        bundles
    }

    /// Makes the proxies of the left (0) or right (1) core of every bundle in the group.
    #[inline(always)]
    fn condense(&mut self, group: &[BundleSpans], side: usize) {
        let (tree, order) = (self.tree, self.packet.spec.get_proxy_order());
        let proxy_builder =
            self.proxy_builder.get_or_insert_with(|| ProxyBuilder::new(self.packet.simd, order, 1));
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let (low, high) = ([tree.rows.x[first.cores[side].start]], [tree.rows.x[last.cores[side].end - 1]]);
        let core = &mut self.cores[side];
        core.origin = low;
        core.offsets.resize(order, 0.0);
        core.totals.clear();
        core.totals.resize(2 * order * group.len(), 0.0);

        proxy_builder.start(&low, &high);
        proxy_builder.write_offsets(&mut core.offsets);
        let middle = last.cores[side].start..first.cores[side].end;
        add_node_rows(
            tree,
            self.proxies,
            tree.get_root(),
            &middle,
            [last.edges[0], first.edges[1]],
            proxy_builder,
        );
        let mut reached = middle.start;
        for (spans, totals) in group.iter().zip(core.totals.chunks_exact_mut(2 * order)).rev() {
            proxy_builder.add(&tree.get_run(spans.cores[side].start..reached));
            proxy_builder.add_totals_to(totals);
            reached = spans.cores[side].start;
        }
        core.magnitude = proxy_builder.get_magnitude();

        proxy_builder.start(&low, &high);
        reached = middle.end;
        for (spans, totals) in group.iter().zip(core.totals.chunks_exact_mut(2 * order)) {
            proxy_builder.add(&tree.get_run(reached..spans.cores[side].end));
            proxy_builder.add_totals_to(totals);
            reached = spans.cores[side].end;
        }
        core.magnitude += proxy_builder.get_magnitude();
    }

    /// Sums one packet of a `member` of the group. False if too much cancelled for the sums to be trusted, as when
    /// nearly all of the weight, or a huge y, lies at the edge.
    #[inline(always)]
    fn sum_with_cores(&mut self, spans: &BundleSpans, member: usize) -> bool {
        let [left, right] = &spans.cores;
        for boundary_rows in [spans.all.start..left.start, left.end..right.start, right.end..spans.all.end] {
            self.packet.add(&self.tree.get_run(boundary_rows));
        }
        let Axis { centre, inverse, .. } = self.packet.axes[0];
        let terms = self.packet.spec.terms;
        let (mut weight, mut furthest) = (0.0, f64x8::splat(self.packet.simd, 0.0));
        for (core, side) in self.cores.iter().zip([-1.0, 1.0]) {
            let len = core.offsets.len();
            let (weights, weighted_y) = core.totals[2 * len * member..].split_at(len);
            let run = Run {
                len,
                x: &core.offsets,
                stride: len,
                origin: &core.origin,
                weight: Some(weights),
                weighted_y,
            };
            self.packet.add_half(&run, side);
            weight += weights.iter().sum::<f64>();
            let outermost = core.offsets[if side < 0.0 { 0 } else { len - 1 }];
            furthest = furthest.max((centre - core.origin[0] - outermost).abs() * inverse);
        }
        let mut least_moment = f64x8::splat(self.packet.simd, MIN_REMAINDER * weight);
        let sums = &self.packet.sums;
        let mut is_accurate = sums[0].simd_ge(least_moment);
        for _ in 0..terms.degree {
            least_moment *= furthest * furthest;
        }
        is_accurate &= sums[terms.response - 1].simd_ge(least_moment);
        is_accurate &= sums[terms.response]
            .abs()
            .simd_ge(MIN_REMAINDER * (self.cores[0].magnitude + self.cores[1].magnitude));
        is_accurate.all_true()
    }
}

/// How many bundles from the first on can share their cores' middles; 0 if cores would not pay.
#[inline(always)]
fn count_group_members<'a>(bundles: &'a [BundleSpans], x: &[f64], order: usize) -> usize {
    let (first, mut previous) = (&bundles[0], &bundles[0]);
    let mut ceilings = [f64::INFINITY; 2];
    let joins = |&spans: &&'a BundleSpans| {
        let in_cores = spans.cores[0].len() + spans.cores[1].len();
        let mut joins = in_cores > 96 + 16 * order && spans.all.len() <= in_cores + MAX_BOUNDARY_ROWS;
        for (side, ceiling) in ceilings.iter_mut().enumerate() {
            let (core, before, [lowest, highest]) =
                (&spans.cores[side], &previous.cores[side], spans.limits[side]);
            *ceiling = ceiling.min(highest);
            joins = joins
                && (before.start..first.cores[side].end).contains(&core.start)
                && before.end <= core.end
                && x[first.cores[side].start] >= lowest
                && x[core.end - 1] <= *ceiling;
        }
        previous = spans;
        joins
    };
    match bundles.iter().take_while(joins).count() {
        1 => 0,
        len => len,
    }
}

/// The number of `x` up to `bound`, which is usually a little more than `guess`.
#[inline(always)]
fn count_up_to<S: Simd>(simd: S, x: &[f64], guess: usize, bound: f64) -> usize {
    let mut count = guess;
    if guess == 0 || x[guess - 1] <= bound {
        for ahead in x[guess..].as_chunks::<{ 2 * LANES }>().0.iter().take(4) {
            for &lanes in ahead.as_chunks::<LANES>().0 {
                count += f64x8::load_array(simd, lanes).simd_le(bound).to_bitmask().count_ones() as usize;
            }
            if ahead[2 * LANES - 1] > bound {
                return count;
            }
        }
    }
    x.partition_point(|&x| x <= bound)
}

/// Condenses the node's rows within `span`, through proxies wherever they keep clear of the `edges`.
fn add_node_rows<S: Simd>(
    tree: &Tree,
    proxies: &Proxies,
    node: Node,
    span: &Range<usize>,
    edges: [f64; 2],
    proxy_builder: &mut ProxyBuilder<S>,
) {
    let node_span = tree.get_span(node);
    let overlap = node_span.start.max(span.start)..node_span.end.min(span.end);
    if overlap.is_empty() {
        return;
    }
    let (low, high) = tree.get_corners(node);
    let whole = overlap == node_span
        && (low[0] - edges[0]).min(edges[1] - high[0]) >= EDGE_MARGIN * (high[0] - low[0]);
    match tree.get_proxy_run(proxies, node) {
        Some(run) if whole => proxy_builder.add(&run),
        Some(_) if node.level > 0 => {
            let (first, second) = tree.get_children(node);
            for child in std::iter::once(first).chain(second) {
                add_node_rows(tree, proxies, child, span, edges, proxy_builder);
            }
        }
        _ => proxy_builder.add(&tree.get_run(overlap)),
    }
}
