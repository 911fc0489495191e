//! A packet's windows one at a time, with eight rows to a vector.
//!
//! In many columns a leaf meets only some of the eight windows, and most of its rows lie in none.
//! Weighing it for each window that it meets, and forming moments only of the rows inside, wastes far less.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::axis::{self, with_constant};
use super::packet::Packet;
use super::tile::{TILE, Tile};
use super::tree::{LEAF, Tree};
use super::{LANES, Lanes};
use crate::kernel::Kernel;

/// Vectors in a leaf.
pub(super) const PARTS: usize = LEAF / LANES;

/// The rows found in one window, and their kernel weights.
#[derive(Default)]
struct Members {
    rows: Vec<u32>,
    kernel: Vec<f64>,
}

pub(super) struct SingleWindowSums<'a, S: Simd> {
    tree: &'a Tree,
    /// For a polynomial. A mean's sums need no list.
    members: [Members; LANES],
    /// Each window's Σ Φ·w and Σ Φ·w·y, where rows are not listed.
    mean_sums: [[f64x8<S>; 2]; LANES],
    /// A bit for each window that has met a leaf.
    active_windows: u64,
    scratch: Vec<f64x8<S>>,
}

impl<'a, S: Simd> SingleWindowSums<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, tree: &'a Tree) -> Self {
        let mean_sums = [[f64x8::splat(simd, 0.0); 2]; LANES];
        Self { tree, members: Default::default(), mean_sums, active_windows: 0, scratch: Vec::new() }
    }

    /// Takes the rows of a leaf for the `windows`, a bit for each lane.
    #[inline(always)]
    pub fn add(&mut self, packet: &Packet<S>, leaf: Range<usize>, windows: u64) {
        self.active_windows |= windows;
        for lane in iter_set_bits(windows) {
            let mut weights = with_constant!(kernel = packet.spec.kernel => self.compute_weights(kernel, packet, lane, &leaf));
            if packet.spec.squared {
                for weight in &mut weights {
                    *weight *= *weight;
                }
            }
            if packet.spec.terms.degree > 0 {
                self.list(lane, leaf.start, &weights);
                continue;
            }
            let rows = &self.tree.rows;
            let weighted_y = load_leaf(packet.simd, &rows.y[leaf.clone()]);
            let row_weights = match &rows.weights {
                Some(weights) => load_leaf(packet.simd, &weights[leaf.clone()]),
                None => [f64x8::splat(packet.simd, 1.0); PARTS],
            };
            let [mass, total] = &mut self.mean_sums[lane];
            for part in 0..PARTS {
                *mass = weights[part].mul_add(row_weights[part], *mass);
                *total = weights[part].mul_add(weighted_y[part], *total);
            }
        }
    }

    /// One window's kernel at each row of a leaf, and 0 past its end.
    #[inline(always)]
    fn compute_weights(
        &self,
        kernel: Kernel,
        packet: &Packet<S>,
        lane: usize,
        leaf: &Range<usize>,
    ) -> [f64x8<S>; PARTS] {
        let zero = f64x8::splat(packet.simd, 0.0);
        let mut weights = [if kernel == Kernel::Gaussian { zero } else { zero + 1.0 }; PARTS];
        for (axis, column) in packet.axes.iter().zip(self.tree.get_points().iter_columns()) {
            let (axis, x) = (axis.broadcast_lane(lane), load_leaf(packet.simd, &column[leaf.clone()]));
            for part in 0..PARTS {
                weights[part] = axis::combine_factors(
                    kernel,
                    weights[part],
                    axis.compute_factor::<false>(kernel, x[part], 0.0),
                );
            }
        }
        let indices = f64x8::load_array(packet.simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        for (part, weight) in weights.iter_mut().enumerate() {
            let is_row = (indices + (part * LANES) as f64).simd_lt(leaf.len() as f64);
            *weight = is_row.select(axis::compute_weight(kernel, *weight), zero);
        }
        weights
    }

    #[inline(always)]
    fn list(&mut self, lane: usize, first_row: usize, weights: &[f64x8<S>; PARTS]) {
        let mut inside = 0;
        for (part, weight) in weights.iter().enumerate() {
            inside |= weight.simd_gt(0.0).to_bitmask() << (part * LANES);
        }
        let Members { rows, kernel } = &mut self.members[lane];
        for index in iter_set_bits(inside) {
            rows.push((first_row + index) as u32);
            kernel.push(weights[index / LANES % PARTS][index % LANES]);
        }
    }

    /// Adds what was taken to the packet's sums.
    #[inline(always)]
    pub fn flush(&mut self, packet: &mut Packet<S>) {
        let zero = f64x8::splat(packet.simd, 0.0);
        for lane in iter_set_bits(std::mem::take(&mut self.active_windows)) {
            if packet.spec.terms.degree == 0 {
                for (sum, partial_sum) in
                    packet.sums.iter_mut().zip(std::mem::replace(&mut self.mean_sums[lane], [zero; 2]))
                {
                    sum[lane] += partial_sum.reduce_sum();
                }
                continue;
            }
            let (members, terms) = (&mut self.members[lane], packet.spec.terms);
            let tile = packet.tile.get_or_insert_with(|| Tile::new(zero.simd, terms));
            self.scratch.clear();
            self.scratch.resize(terms.len(), zero);
            members.pad_to(TILE * LANES);
            let tiles = members.rows.as_chunks::<LANES>().0.as_chunks::<TILE>().0;
            for (rows, kernel) in
                tiles.iter().zip(members.kernel.as_chunks::<LANES>().0.as_chunks::<TILE>().0)
            {
                let (mut weight, mut weighted_y) = ([zero; TILE], [zero; TILE]);
                for part in 0..TILE {
                    [weight[part], weighted_y[part]] =
                        gather_weighted(zero.simd, self.tree, &rows[part], kernel[part]);
                }
                for ((offsets, axis), column) in
                    tile.offsets.iter_mut().zip(&packet.axes).zip(self.tree.get_points().iter_columns())
                {
                    let axis = axis.broadcast_lane(lane);
                    for part in 0..TILE {
                        offsets[part] = axis.compute_scaled_offset(gather(zero.simd, column, &rows[part]));
                    }
                }
                tile.add(weight, weighted_y, &mut self.scratch);
            }
            for (sum, partial_sum) in packet.sums.iter_mut().zip(&self.scratch) {
                sum[lane] += partial_sum.reduce_sum();
            }
            members.clear();
        }
    }
}

impl Members {
    /// Repeats a row with no weight, up to a multiple of `len`.
    #[inline(always)]
    fn pad_to(&mut self, len: usize) {
        let padded = self.rows.len().next_multiple_of(len);
        self.rows.resize(padded, self.rows.first().copied().unwrap_or(0));
        self.kernel.resize(padded, 0.0);
    }

    fn clear(&mut self) {
        self.rows.clear();
        self.kernel.clear();
    }
}

/// Φ·w and Φ·w·y of eight rows.
#[inline(always)]
fn gather_weighted<S: Simd>(simd: S, tree: &Tree, rows: &[u32; LANES], kernel: Lanes) -> [f64x8<S>; 2] {
    let kernel = f64x8::load_array(simd, kernel);
    let weight = match &tree.rows.weights {
        Some(weights) => kernel * gather(simd, weights, rows),
        None => kernel,
    };
    [weight, kernel * gather(simd, &tree.rows.y, rows)]
}

#[inline(always)]
fn gather<S: Simd>(simd: S, values: &[f64], rows: &[u32; LANES]) -> f64x8<S> {
    let mut lanes = [0.0; LANES];
    for (lane, &row) in lanes.iter_mut().zip(rows) {
        *lane = values[row as usize];
    }
    f64x8::load_array(simd, lanes)
}

/// A leaf's values, with zeros after those of a short one.
#[inline(always)]
pub(super) fn load_leaf<S: Simd>(simd: S, values: &[f64]) -> [f64x8<S>; PARTS] {
    let mut padded;
    let whole: &[f64; LEAF] = match values.first_chunk() {
        Some(whole) => whole,
        None => {
            padded = [0.0; LEAF];
            padded[..values.len()].copy_from_slice(values);
            &padded
        }
    };
    let mut parts = [f64x8::splat(simd, 0.0); PARTS];
    for (part, &lanes) in parts.iter_mut().zip(whole.as_chunks().0) {
        *part = f64x8::load_array(simd, lanes);
    }
    parts
}

/// The indices of the set bits.
#[inline(always)]
pub(super) fn iter_set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
}
