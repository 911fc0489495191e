//! Any windows, by descending the tree: proxies where the kernel is smooth, rows elsewhere.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use super::axis::Axis;
use super::packet::Packet;
use super::single_window::SingleWindowSums;
use super::tree::{Node, Proxies, Tree};
use crate::data::kinds::Column;
use crate::kernel::Kernel;

/// A Gaussian weight this many squared blurs further out is under 1e-16 of what it was.
const NEGLIGIBLE_SQUARED_DISTANCE: f64 = 74.0;
/// The maximum that the logarithm of a Gaussian may change from a box's middle to its side, for the
/// interpolation on that box to hold to 1e-12.
const MAX_GAUSSIAN_VARIATION: f64 = 4.0;
/// The part of its own width that a box must keep from the edge, so that the weights across it are
/// alike and rounding errors from the large ones do not dominate the small.
pub(super) const EDGE_MARGIN: f64 = 0.125;

/// From this many columns on, polynomials are always summed a window at a time.
const MANY_COLUMNS: usize = 4;

enum Overlap {
    None,
    Smooth,
    /// With a bit for each window that it meets.
    Kinked(u64),
}

pub(super) struct Descent<'a, S: Simd> {
    tree: &'a Tree,
    proxies: &'a Proxies,
    stack: Vec<Node>,
    singles: SingleWindowSums<'a, S>,
    /// A leaf that meets up to this many of a packet's windows is summed for each alone.
    max_single_windows: u32,
}

impl<'a, S: Simd> Descent<'a, S> {
    #[inline(always)]
    pub fn new(packet: &Packet<S>, tree: &'a Tree, proxies: &'a Proxies) -> Self {
        let terms = packet.spec.terms;
        let max_single_windows = match tree.get_column_count() {
            1 => 0,
            MANY_COLUMNS.. if terms.degree > 0 => 8,
            _ if terms.degree > 0 => 4,
            _ => 6,
        };
        let singles = SingleWindowSums::new(packet.simd, tree);
        Self { tree, proxies, stack: Vec::new(), singles, max_single_windows }
    }

    /// Replaces the packet's sums with those over all rows.
    pub fn sum(&mut self, packet: &mut Packet<S>) {
        if packet.spec.kernel != Kernel::Gaussian {
            return self.sum_within(packet, 0.0);
        }
        // How far a Gaussian must be followed depends on the weight that it finds, and on any huge y.
        const EXPECTED_WEIGHT: f64 = 0.05;
        let cutoff = |mass: f64| {
            NEGLIGIBLE_SQUARED_DISTANCE
                + 2.0 * (self.tree.max_weight * self.tree.outlier_magnitude / mass).ln()
        };
        let first_cutoff = cutoff(EXPECTED_WEIGHT);
        self.sum_within(packet, first_cutoff);
        let mass = packet.sums[0].as_slice().iter().fold(f64::INFINITY, |min, &sum| min.min(sum));
        if mass < EXPECTED_WEIGHT {
            let horizon = self.tree.get_column_count() as f64 * Kernel::Gaussian.get_horizon().powi(2);
            let extra_cutoff = 2.0 * (EXPECTED_WEIGHT / mass.max(0.0)).ln();
            self.sum_within(packet, first_cutoff + extra_cutoff.min(horizon + NEGLIGIBLE_SQUARED_DISTANCE));
        }
    }

    fn sum_within(&mut self, packet: &mut Packet<S>, cutoff: f64) {
        packet.simd.vectorize(
            #[inline(always)]
            || {
                packet.clear();
                self.stack.push(self.tree.get_root());
                while let Some(node) = self.stack.pop() {
                    let (low, high) = self.tree.get_corners(node);
                    let proxies = self.tree.get_proxy_run(self.proxies, node);
                    let overlap = match packet.spec.kernel {
                        Kernel::Gaussian => {
                            classify_gaussian_overlap(packet.simd, &packet.axes, low, high, cutoff)
                        }
                        kernel => {
                            classify_compact_overlap(&packet.axes, low, high, kernel, proxies.is_some())
                        }
                    };
                    match (overlap, proxies) {
                        (Overlap::None, _) => {}
                        (Overlap::Smooth, Some(run)) => packet.add(&run),
                        (Overlap::Smooth, None) => packet.add(&self.tree.get_run(self.tree.get_span(node))),
                        (Overlap::Kinked(windows), _) if node.level == 0 => {
                            if windows.count_ones() <= self.max_single_windows {
                                self.singles.add(packet, self.tree.get_span(node), windows);
                            } else {
                                packet.add(&self.tree.get_run(self.tree.get_span(node)));
                            }
                        }
                        _ => {
                            let (first, second) = self.tree.get_children(node);
                            self.stack.extend(second);
                            self.stack.push(first);
                        }
                    }
                }
                self.singles.flush(packet);
            },
        );
    }
}

/// How far each window's centre is past the low and the high side of a box, along the shorter arc.
#[inline(always)]
fn compute_side_offsets<S: Simd>(axis: &Axis<S>, low: f64, high: f64) -> [f64x8<S>; 2] {
    let (past_low, past_high) = (axis.centre - low, axis.centre - high);
    if !matches!(axis.kind, Column::Periodic(_)) {
        return [past_low, past_high];
    }
    let turn = axis.compute_wrap(past_low * 0.5 + past_high * 0.5);
    [past_low - turn, past_high - turn]
}

/// The windows in whose weights the box holds a seam: the far side of a circle, or the edge of their own label.
#[inline(always)]
fn has_seam<S: Simd>(axis: &Axis<S>, [past_low, past_high]: [f64x8<S>; 2]) -> mask64x8<S> {
    match axis.kind {
        Column::Periodic(period) => {
            past_low.max(-past_high).simd_ge(0.5 * period * (1.0 - 4.0 * f64::EPSILON))
        }
        Column::Category => past_low.simd_ge(0.0) & past_high.simd_le(0.0) & past_low.simd_ne(past_high),
        Column::Continuous => mask64x8::splat(past_low.simd, false),
    }
}

#[inline(always)]
fn classify_compact_overlap<S: Simd>(
    axes: &[Axis<S>],
    low: &[f64],
    high: &[f64],
    kernel: Kernel,
    has_proxies: bool,
) -> Overlap {
    let mut overlaps = mask64x8::splat(axes[0].centre.simd, true);
    for ((axis, &low), &high) in axes.iter().zip(low).zip(high) {
        if !matches!(axis.kind, Column::Category) {
            let [past_low, past_high] = compute_side_offsets(axis, low, high);
            overlaps &= past_high.max(-past_low).simd_le(axis.blur);
        }
    }
    if overlaps.all_false() {
        return Overlap::None;
    }
    if !has_proxies {
        return Overlap::Kinked(overlaps.to_bitmask());
    }
    let pointed = matches!(kernel, Kernel::Triangular | Kernel::Tricube);
    for ((axis, &low), &high) in axes.iter().zip(low).zip(high) {
        let [past_low, past_high] = compute_side_offsets(axis, low, high);
        let mut kinked = has_seam(axis, [past_low, past_high]);
        if !matches!(axis.kind, Column::Category) {
            kinked |= !(past_low.max(-past_high) + EDGE_MARGIN * (high - low)).simd_le(axis.blur);
            if pointed {
                kinked |= past_low.simd_gt(0.0) & past_high.simd_lt(0.0);
            }
        }
        if (kinked & overlaps).any_true() {
            return Overlap::Kinked(overlaps.to_bitmask());
        }
    }
    Overlap::Smooth
}

#[inline(always)]
fn classify_gaussian_overlap<S: Simd>(
    simd: S,
    axes: &[Axis<S>],
    low: &[f64],
    high: &[f64],
    cutoff: f64,
) -> Overlap {
    let zero = f64x8::splat(simd, 0.0);
    let (mut nearest, mut variation, mut kinked) = (zero, zero, mask64x8::splat(simd, false));
    for ((axis, &low), &high) in axes.iter().zip(low).zip(high) {
        let [past_low, past_high] = compute_side_offsets(axis, low, high);
        kinked |= has_seam(axis, [past_low, past_high]);
        if !matches!(axis.kind, Column::Category) {
            let gap = past_high.max(-past_low).max(zero) * axis.inverse;
            let half_width = axis.inverse * (0.5 * (high - low));
            nearest = gap.mul_add(gap, nearest);
            variation = variation.max(half_width * (gap + half_width * 2.0 + 1.0));
        }
    }
    let overlaps = nearest.simd_le(cutoff);
    if overlaps.all_false() {
        Overlap::None
    } else if (variation.simd_le(MAX_GAUSSIAN_VARIATION) & !kinked | !overlaps).all_true() {
        Overlap::Smooth
    } else {
        Overlap::Kinked(overlaps.to_bitmask())
    }
}
