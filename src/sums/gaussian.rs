//! Many sorted Gaussian windows of one blur in one column, at a constant cost each.
//!
//! The sums are entire functions of the window's centre. Over a fraction of the blur, a polynomial
//! through their values at a few centres matches them to rounding error.

use fearless_simd::{f64x8, prelude::*};

use super::axis::load_padded;
use super::descent::Descent;
use super::packet::Packet;
use super::proxy::{Lagrange, MAX_ORDER};
use super::{LANES, Lanes, Windows};
use crate::data::rows::Coords;

const NODES: usize = MAX_ORDER;
/// The widest interval of centres, in blurs, on which that many nodes give twelve digits for rows
/// as far away as any that count.
const SPAN: f64 = 0.9;

#[inline(always)]
pub(super) fn sum<S: Simd>(
    descent: &mut Descent<'_, S>,
    packet: &mut Packet<S>,
    windows: &Windows<'_>,
    sums: &mut [Lanes],
) {
    let (simd, centres, terms) = (packet.simd, windows.centres.values, packet.spec.terms);
    let zero = f64x8::splat(simd, 0.0);
    let (mut first, mut end) = (0, 0);
    let mut interpolant = None;
    for sums in sums.chunks_exact_mut(terms.len()) {
        if first >= end {
            let near =
                centres[first..].partition_point(|centre| centre - centres[first] <= SPAN * windows.blur[0]);
            end = first + if first + near == centres.len() { near } else { near / LANES * LANES };
            interpolant = if end - first > NODES {
                Interpolant::new(descent, packet, windows, centres[first], centres[end - 1])
            } else {
                None
            };
        }
        packet.select_windows(windows, first);
        let mut is_accurate = false;
        if let Some(interpolant) = &interpolant {
            let mut basis = [zero; NODES];
            let t = (load_padded(simd, &centres[first..]) - interpolant.middle) * interpolant.inverse;
            interpolant.lagrange.evaluate_basis(simd, t, &mut basis);
            for (sum, at_nodes) in packet.sums.iter_mut().zip(&interpolant.sums) {
                for (basis, &at_node) in basis.iter().zip(at_nodes) {
                    *sum = basis.mul_add(at_node, *sum);
                }
            }
            // Where all the weight sits at the centre, the higher moments would be rounding error.
            is_accurate = packet.sums[terms.response - 1].simd_ge(packet.sums[0] * 1e-5).all_true();
        }
        if !is_accurate {
            descent.sum(packet);
        }
        packet.store(sums);
        first += LANES;
    }
}

/// Each sum at the nodes of one interval of centres.
struct Interpolant {
    middle: f64,
    inverse: f64,
    lagrange: Lagrange,
    sums: Vec<[f64; NODES]>,
}

impl Interpolant {
    /// `None` if floating point cannot represent the nodes well enough.
    #[inline(always)]
    fn new<S: Simd>(
        descent: &mut Descent<'_, S>,
        packet: &mut Packet<S>,
        windows: &Windows<'_>,
        low: f64,
        high: f64,
    ) -> Option<Self> {
        let middle = low.midpoint(high);
        let half = (high - middle).max(0.01 * windows.blur[0]);
        let ideal = &Lagrange::chebyshev(NODES).nodes;
        let centres: Vec<f64> = ideal.iter().map(|node| middle + half * node).collect();
        let nodes: Vec<f64> = centres.iter().map(|centre| (centre - middle) / half).collect();
        if !half.is_normal() || !nodes.iter().zip(ideal).all(|(node, ideal)| (node - ideal).abs() < 1e-3) {
            return None;
        }
        let mut sums = vec![[0.0; NODES]; packet.sums.len()];
        for first in (0..NODES).step_by(LANES) {
            packet.select_windows(&Windows { centres: Coords::new(&centres, 1), ..*windows }, first);
            descent.sum(packet);
            for (sums, sum) in sums.iter_mut().zip(&packet.sums) {
                sum.store_slice(&mut sums[first..first + LANES]);
            }
        }
        Some(Self { middle, inverse: half.recip(), lagrange: Lagrange::new(nodes), sums })
    }
}
