//! Condensing many rows into a few proxies.
//!
//! Each row's weight is shared among a grid of Chebyshev nodes by the Lagrange basis. Any
//! polynomial of lower degree than the number of nodes then has the same sum over the proxies as
//! over the rows, so proxies are summed by the code that sums rows.

use fearless_simd::{f64x8, prelude::*};

use super::LANES;
use super::axis::load_padded;
use super::packet::Run;

/// The maximum number of nodes along one column.
pub(super) const MAX_ORDER: usize = 24;

/// Lagrange interpolation on nodes in [−1, 1].
pub(super) struct Lagrange {
    pub nodes: Vec<f64>,
    scales: Vec<f64>,
}

impl Lagrange {
    pub fn new(nodes: Vec<f64>) -> Self {
        let others = |k: usize| nodes[..k].iter().chain(&nodes[k + 1..]);
        let scale = |k: usize| others(k).map(|other| nodes[k] - other).product::<f64>().recip();
        Self { scales: (0..nodes.len()).map(scale).collect(), nodes }
    }

    pub fn chebyshev(order: usize) -> &'static Self {
        static CACHE: [std::sync::OnceLock<Lagrange>; MAX_ORDER] =
            [const { std::sync::OnceLock::new() }; MAX_ORDER];
        let node = |k: usize| -(std::f64::consts::PI * (k as f64 + 0.5) / order as f64).cos();
        CACHE[order - 1].get_or_init(|| Self::new((0..order).map(node).collect()))
    }

    /// Each node's basis polynomial at `t`.
    #[inline(always)]
    pub fn evaluate_basis<S: Simd>(&self, simd: S, t: f64x8<S>, basis: &mut [f64x8<S>]) {
        let (nodes, scales) = (&self.nodes[..basis.len()], &self.scales[..basis.len()]);
        let mut product = f64x8::splat(simd, 1.0);
        for ((basis, &node), &scale) in basis.iter_mut().zip(nodes).zip(scales) {
            *basis = product * scale;
            product *= t - node;
        }
        product = f64x8::splat(simd, 1.0);
        for (basis, &node) in basis.iter_mut().zip(nodes).rev() {
            *basis *= product;
            product *= t - node;
        }
    }
}

/// Gathers runs within one box into proxies.
pub(super) struct ProxyBuilder<S: Simd> {
    simd: S,
    lagrange: &'static Lagrange,
    /// The box's lower corner and half-width, and 1 / half-width, by column.
    sides: Vec<[f64; 3]>,
    /// The weight and the weighted y of each proxy.
    totals: Vec<[f64x8<S>; 2]>,
    magnitude: f64x8<S>,
    fractions: Vec<[f64x8<S>; 2]>,
    basis: Vec<f64x8<S>>,
}

impl<S: Simd> ProxyBuilder<S> {
    #[inline(always)]
    pub fn new(simd: S, order: usize, column_count: usize) -> Self {
        let zero = f64x8::splat(simd, 0.0);
        let count = order.pow(column_count as u32);
        Self {
            simd,
            lagrange: Lagrange::chebyshev(order),
            sides: vec![[0.0; 3]; column_count],
            totals: vec![[zero; 2]; count],
            magnitude: zero,
            fractions: vec![[zero; 2]; count / order],
            basis: vec![zero; order],
        }
    }

    /// Starts again on the box from `low` to `high`.
    #[inline(always)]
    pub fn start(&mut self, low: &[f64], high: &[f64]) {
        for ((side, &low), &high) in self.sides.iter_mut().zip(low).zip(high) {
            let half = 0.5 * (high - low);
            *side = [low, half, half.max(f64::MIN_POSITIVE).recip()];
        }
        self.magnitude = f64x8::splat(self.simd, 0.0);
        self.totals.fill([self.magnitude; 2]);
    }

    pub fn add(&mut self, run: &Run<'_>) {
        self.simd.vectorize(
            #[inline(always)]
            || match (self.basis.len(), self.sides.len()) {
                // The default kernel's case, as constants, lets its loops unroll.
                (2, 1) => self.add_inline(run, 2, 1),
                (order, column_count) => self.add_inline(run, order, column_count),
            },
        );
    }

    #[inline(always)]
    fn add_inline(&mut self, run: &Run<'_>, order: usize, column_count: usize) {
        let (simd, zero) = (self.simd, f64x8::splat(self.simd, 0.0));
        let lanes = f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let (basis, totals, last) =
            (&mut self.basis[..order], &mut self.totals[..order.pow(column_count as u32)], column_count - 1);
        for first in (0..run.len).step_by(LANES) {
            let present = lanes.simd_lt((run.len - first) as f64);
            let weight = match run.weight {
                Some(weight) => load_padded(simd, &weight[first..]),
                None => zero + 1.0,
            };
            let weighted_y = present.select(load_padded(simd, &run.weighted_y[first..]), zero);
            self.magnitude += weighted_y.abs();
            self.fractions[0] = [present.select(weight, zero), weighted_y];
            let mut count = 1;
            for (column, &[low, _, inverse]) in self.sides[..column_count].iter().enumerate() {
                let offset =
                    load_padded(simd, &run.x[column * run.stride + first..]) + (run.origin[column] - low);
                self.lagrange.evaluate_basis(
                    simd,
                    present.select(offset.mul_add(inverse, -1.0), zero),
                    basis,
                );
                for i in (0..count).rev() {
                    let [weight, weighted_y] = self.fractions[i];
                    if column == last {
                        for (total, &basis) in totals[i * order..].iter_mut().zip(&*basis) {
                            *total = [weight.mul_add(basis, total[0]), weighted_y.mul_add(basis, total[1])];
                        }
                    } else {
                        for (fraction, &basis) in self.fractions[i * order..].iter_mut().zip(&*basis) {
                            *fraction = [weight * basis, weighted_y * basis];
                        }
                    }
                }
                count *= order;
            }
        }
    }

    /// Writes the proxies' offsets from the box's lower corner, column after column.
    pub fn write_offsets(&self, target: &mut [f64]) {
        let (order, count) = (self.basis.len(), self.totals.len());
        let mut repeat = count;
        for (target, &[_, half, _]) in target.chunks_mut(count).zip(&self.sides) {
            repeat /= order;
            for (target, node) in target.chunks_mut(repeat).zip(self.lagrange.nodes.iter().cycle()) {
                target.fill(half * (node + 1.0));
            }
        }
    }

    /// Adds the proxies' weights, and after them their weighted y, to `target`.
    #[inline(always)]
    pub fn add_totals_to(&self, target: &mut [f64]) {
        let (weights, weighted_ys) = target.split_at_mut(self.totals.len());
        for ((weight, weighted_y), total) in weights.iter_mut().zip(weighted_ys).zip(&self.totals) {
            *weight += total[0].reduce_sum();
            *weighted_y += total[1].reduce_sum();
        }
    }

    /// Σ |w·y| of what was added: the size of the proxies' rounding errors.
    #[inline(always)]
    pub fn get_magnitude(&self) -> f64 {
        self.magnitude.reduce_sum()
    }
}
