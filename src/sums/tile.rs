//! The higher moments in several columns, for a few vectors of rows or windows at a time.

use fearless_simd::{f64x8, prelude::*};

use super::Terms;

/// Vectors whose moments are formed together.
pub(super) const TILE: usize = 4;

pub(super) struct Tile<S: Simd> {
    terms: &'static Terms,
    /// Each column's v.
    pub offsets: Vec<[f64x8<S>; TILE]>,
    /// What goes into each sum.
    products: Vec<[f64x8<S>; TILE]>,
}

impl<S: Simd> Tile<S> {
    #[inline(always)]
    pub fn new(simd: S, terms: &'static Terms) -> Self {
        let blank = [f64x8::splat(simd, 0.0); TILE];
        Self { terms, offsets: vec![blank; terms.column_count], products: vec![blank; terms.len()] }
    }

    /// Adds rows at the `offsets`, with these Φ·w and Φ·w·y, to the sums.
    #[inline(always)]
    pub fn add(&mut self, weight: [f64x8<S>; TILE], weighted_y: [f64x8<S>; TILE], sums: &mut [f64x8<S>]) {
        for (index, [a, b, c, d]) in [(0, weight), (self.terms.response, weighted_y)] {
            self.products[index] = [a, b, c, d];
            sums[index] += (a + b) + (c + d);
        }
        for family in &self.terms.families {
            let [a, b, c, d] = self.products[family.parent];
            let children = sums[family.first..].iter_mut().zip(&self.offsets[family.column..]);
            if family.are_parents {
                for ((sum, v), products) in children.zip(&mut self.products[family.first..]) {
                    *products = [a * v[0], b * v[1], c * v[2], d * v[3]];
                    *sum += (products[0] + products[1]) + (products[2] + products[3]);
                }
            } else {
                for (sum, v) in children {
                    *sum = d.mul_add(v[3], c.mul_add(v[2], b.mul_add(v[1], a.mul_add(v[0], *sum))));
                }
            }
        }
    }
}
