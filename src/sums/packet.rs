//! Runs of rows, summed for eight windows at once.

use fearless_simd::{f64x8, prelude::*};

use super::axis::{self, Axis, with_constant};
use super::tile::{TILE, Tile};
use super::{Lanes, MomentSpec, Windows};
use crate::data::kinds::Column;
use crate::data::rows::Rows;
use crate::kernel::Kernel;

/// Rows weighed at a time.
const BATCH: usize = 32;

/// Consecutive rows, or the proxies that stand in for them.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub len: usize,
    /// Column j starts at j · `stride`. All slices may go on past the run.
    pub x: &'a [f64],
    pub stride: usize,
    /// What `x` is measured from. Proxies use a nearby row, as large x would round them.
    pub origin: &'a [f64],
    /// `None` means all 1.
    pub weight: Option<&'a [f64]>,
    pub weighted_y: &'a [f64],
}

/// Eight windows and their running sums.
pub(super) struct Packet<S: Simd> {
    pub simd: S,
    pub spec: MomentSpec,
    pub axes: Vec<Axis<S>>,
    pub sums: Vec<f64x8<S>>,
    weights: [f64x8<S>; BATCH],
    /// Made when first needed.
    pub tile: Option<Tile<S>>,
}

impl<S: Simd> Packet<S> {
    #[inline(always)]
    pub fn new(simd: S, spec: MomentSpec, rows: &Rows) -> Self {
        let zero = f64x8::splat(simd, 0.0);
        let axis =
            |column| Axis { kind: rows.kinds.get_kind(column), centre: zero, blur: zero, inverse: zero };
        let (axes, sums) = ((0..rows.column_count).map(axis).collect(), vec![zero; spec.terms.len()]);
        Self { simd, spec, axes, sums, weights: [zero; BATCH], tile: None }
    }

    /// Moves to the windows from `first` on, and clears the sums.
    #[inline(always)]
    pub fn select_windows(&mut self, windows: &Windows<'_>, first: usize) {
        for (column, axis) in self.axes.iter_mut().enumerate() {
            *axis = Axis::load(self.simd, axis.kind, windows, column, first);
        }
        self.clear();
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.sums.fill(f64x8::splat(self.simd, 0.0));
    }

    #[inline(always)]
    pub fn store(&self, target: &mut [Lanes]) {
        for (target, sum) in target.iter_mut().zip(&self.sums) {
            sum.store_array(target);
        }
    }

    /// Adds the run to every window's sums.
    pub fn add(&mut self, run: &Run<'_>) {
        self.simd.vectorize(
            #[inline(always)]
            || self.add_as::<false>(run, 0.0),
        );
    }

    /// Adds proxies for rows that all lie on one side (−1 or 1) of every window's centre and within
    /// its edge. The proxies themselves may not, so that half of the kernel is continued to them.
    pub fn add_half(&mut self, run: &Run<'_>, side: f64) {
        self.simd.vectorize(
            #[inline(always)]
            || self.add_as::<true>(run, side),
        );
    }

    #[inline(always)]
    fn add_as<const HALF: bool>(&mut self, run: &Run<'_>, side: f64) {
        let mut start = 0;
        while start < run.len {
            let len = BATCH.min(run.len - start);
            with_constant!(kernel = self.spec.kernel => self.compute_weights::<HALF>(kernel, run, start, len, side));
            if self.spec.squared {
                for weight in &mut self.weights[..len] {
                    *weight *= *weight;
                }
            }
            let weight = run.weight.map_or(&[1.0; BATCH][..len], |weight| &weight[start..start + len]);
            let weighted_y = &run.weighted_y[start..start + len];
            match (self.spec.terms.degree, self.spec.terms.column_count) {
                (0, _) => self.add_plain(weight, weighted_y),
                (1, 1) => self.add_powers::<3, 2>(run, start, weight, weighted_y),
                (_, 1) => self.add_powers::<5, 3>(run, start, weight, weighted_y),
                _ => self.add_moments(run, start, weight, weighted_y),
            }
            start += len;
        }
    }

    /// Sets `weights` to the product kernel, scaled to 1 at the centre.
    #[inline(always)]
    fn compute_weights<const HALF: bool>(
        &mut self,
        kernel: Kernel,
        run: &Run<'_>,
        start: usize,
        len: usize,
        side: f64,
    ) {
        let weights = &mut self.weights[..len];
        for (column, axis) in self.axes.iter().enumerate() {
            let axis = axis.shift_origin(run.origin[column]);
            let rows = weights.iter_mut().zip(&run.x[column * run.stride + start..]);
            // The usual kind gets a loop of its own, free of the tests for the others.
            if matches!(axis.kind, Column::Continuous) {
                Self::weigh_column::<HALF>(
                    kernel,
                    Axis { kind: Column::Continuous, ..axis },
                    column,
                    rows,
                    side,
                );
            } else {
                Self::weigh_column::<HALF>(kernel, axis, column, rows, side);
            }
        }
        for weight in weights {
            *weight = axis::compute_weight(kernel, *weight);
        }
    }

    #[inline(always)]
    fn weigh_column<'a, const HALF: bool>(
        kernel: Kernel,
        axis: Axis<S>,
        column: usize,
        rows: impl Iterator<Item = (&'a mut f64x8<S>, &'a f64)>,
        side: f64,
    ) {
        for (weight, &x) in rows {
            let factor = axis.compute_factor::<HALF>(kernel, f64x8::splat(axis.centre.simd, x), side);
            *weight = if column == 0 { factor } else { axis::combine_factors(kernel, *weight, factor) };
        }
    }

    #[inline(always)]
    fn add_plain(&mut self, weight: &[f64], weighted_y: &[f64]) {
        let zero = f64x8::splat(self.simd, 0.0);
        // Alternate rows go to separate sums, which halves the wait for each addition.
        let (mut now, mut next) = ([zero; 2], [zero; 2]);
        for ((kernel, &weight), &weighted_y) in self.weights.iter().zip(weight).zip(weighted_y) {
            (now, next) = (next, [kernel.mul_add(weight, now[0]), kernel.mul_add(weighted_y, now[1])]);
        }
        self.sums[0] += now[0] + next[0];
        self.sums[1] += now[1] + next[1];
    }

    /// In one column the sums are so few that they can stay in registers.
    #[inline(always)]
    fn add_powers<const PLAIN: usize, const WITH_Y: usize>(
        &mut self,
        run: &Run<'_>,
        start: usize,
        weight: &[f64],
        weighted_y: &[f64],
    ) {
        let (axis, zero) = (self.axes[0].shift_origin(run.origin[0]), f64x8::splat(self.simd, 0.0));
        let (mut plain, mut with_y) = ([zero; PLAIN], [zero; WITH_Y]);
        let rows = weight.iter().zip(weighted_y).zip(&run.x[start..]);
        for (&kernel, ((&weight, &weighted_y), &x)) in self.weights.iter().zip(rows) {
            let (mut term, v) = (kernel, axis.compute_scaled_offset(f64x8::splat(self.simd, x)));
            for power in 0..PLAIN {
                plain[power] = term.mul_add(weight, plain[power]);
                if power < WITH_Y {
                    with_y[power] = term.mul_add(weighted_y, with_y[power]);
                }
                term *= v;
            }
        }
        let (sums, sums_with_y) = self.sums.split_at_mut(PLAIN);
        for power in 0..PLAIN {
            sums[power] += plain[power];
            if power < WITH_Y {
                sums_with_y[power] += with_y[power];
            }
        }
    }

    #[inline(always)]
    fn add_moments(&mut self, run: &Run<'_>, start: usize, weight: &[f64], weighted_y: &[f64]) {
        let (terms, zero) = (self.spec.terms, f64x8::splat(self.simd, 0.0));
        let mut inside = [0; BATCH + TILE];
        let mut count = 0;
        for (row, kernel) in self.weights[..weight.len()].iter().enumerate() {
            inside[count] = row;
            count += usize::from(kernel.simd_ne(zero).any_true());
        }
        inside[count] = 0;
        let tile = self.tile.get_or_insert_with(|| Tile::new(zero.simd, terms));
        for first in (0..count).step_by(TILE) {
            let rows = &inside[first..first + TILE];
            let (mut weights, mut weighted_ys) = ([zero; TILE], [zero; TILE]);
            for (i, &row) in rows.iter().enumerate() {
                let kernel = if first + i < count { self.weights[row] } else { zero };
                (weights[i], weighted_ys[i]) = (kernel * weight[row], kernel * weighted_y[row]);
            }
            for (column, (axis, offsets)) in self.axes.iter().zip(&mut tile.offsets).enumerate() {
                let (axis, x) =
                    (axis.shift_origin(run.origin[column]), &run.x[column * run.stride + start..]);
                for (offset, &row) in offsets.iter_mut().zip(rows) {
                    *offset = axis.compute_scaled_offset(f64x8::splat(self.simd, x[row]));
                }
            }
            tile.add(weights, weighted_ys, &mut self.sums);
        }
    }
}
