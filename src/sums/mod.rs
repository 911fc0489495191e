//! Kernel-weighted moment sums, exact and fast.
//!
//! A [`Tree`] holds the rows, and `axis` is the one place that weighs them. `packet` sums runs of them
//! for eight windows at once, `single_window` for one at a time, and `proxy` condenses long runs into short
//! ones. `descent` picks the runs for any windows; `sweep` and `gaussian` are shortcuts for many windows along a line.

mod axis;
mod descent;
mod gaussian;
mod nearest;
mod order;
mod packet;
mod proxy;
mod single_window;
mod sweep;
mod terms;
mod tile;
mod tree;

use fearless_simd::{Level, Simd, dispatch};

pub(crate) use self::axis::{Axis, with_constant};
pub(crate) use self::nearest::NeighborSearch;
pub(crate) use self::order::compute_local_order;
pub(crate) use self::terms::Terms;
pub(crate) use self::tree::Tree;
use self::{descent::Descent, packet::Packet, sweep::Sweep, tree::Proxies};
use crate::data::rows::Coords;
use crate::kernel::Kernel;

/// Windows summed at once.
pub(crate) const LANES: usize = 8;

/// One number for each window of a packet.
pub(crate) type Lanes = [f64; LANES];

/// What to sum.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MomentSpec {
    pub kernel: Kernel,
    pub terms: &'static Terms,
    /// Whether to weigh by Φ², as variances do.
    pub squared: bool,
}

impl MomentSpec {
    /// The number of proxies, along one column, that reproduces every sum.
    fn get_proxy_order(self) -> usize {
        let kernel = self.kernel.get_polynomial_degree() * if self.squared { 2 } else { 1 };
        (kernel + 2 * self.terms.degree + 1).min(proxy::MAX_ORDER)
    }
}

/// Windows whose centres are in [`compute_local_order`].
#[derive(Clone, Copy)]
pub(crate) struct Windows<'a> {
    pub centres: Coords<'a>,
    /// By column.
    pub blur: &'a [f64],
    /// A factor on the blur, by window.
    pub bandwidth_factor: Option<&'a [f64]>,
}

/// The sums that [`Terms`] lists, for each window, with the kernel scaled to 1 at the centre.
pub(crate) struct Sums {
    terms: usize,
    lanes: Vec<Lanes>,
}

impl Sums {
    /// Each packet's sums.
    pub fn iter_packets(&self) -> impl Iterator<Item = &[Lanes]> {
        self.lanes.chunks_exact(self.terms)
    }

    #[inline]
    pub fn get(&self, window: usize, term: usize) -> f64 {
        self.lanes[window / LANES * self.terms + term][window % LANES]
    }

    #[inline]
    pub fn get_mut(&mut self, window: usize, term: usize) -> &mut f64 {
        &mut self.lanes[window / LANES * self.terms + term][window % LANES]
    }
}

/// A tree prepared for one kind of sum.
#[derive(Clone, Copy)]
pub(crate) struct MomentAccumulator<'a> {
    tree: &'a Tree,
    proxies: &'a Proxies,
    spec: MomentSpec,
}

impl<'a> MomentAccumulator<'a> {
    pub fn new(tree: &'a Tree, spec: MomentSpec) -> Self {
        Self { tree, proxies: tree.get_proxies(spec.get_proxy_order()), spec }
    }

    /// For windows that each hold only a few rows, where proxies would cost more than they save.
    pub fn without_proxies(tree: &'a Tree, spec: MomentSpec) -> Self {
        Self { tree, proxies: Proxies::none(), spec }
    }

    pub fn compute_sums(self, windows: &Windows<'_>) -> Sums {
        let terms = self.spec.terms.len();
        let mut lanes = vec![[0.0; LANES]; windows.centres.len.div_ceil(LANES) * terms];
        dispatch!(Level::new(), simd => self.sum(simd, windows, &mut lanes));
        Sums { terms, lanes }
    }

    #[inline(always)]
    fn sum<S: Simd>(self, simd: S, windows: &Windows<'_>, sums: &mut [Lanes]) {
        let mut packet = Packet::new(simd, self.spec, &self.tree.rows);
        let mut descent = Descent::new(&packet, self.tree, self.proxies);
        match (self.tree.rows.is_line(), self.spec.kernel, windows.bandwidth_factor) {
            (true, Kernel::Gaussian, None) => gaussian::sum(&mut descent, &mut packet, windows, sums),
            (true, kernel, _) if kernel != Kernel::Gaussian && windows.centres.len > 1 => {
                Sweep::new(self.tree, self.proxies, windows, packet).sum(sums)
            }
            _ => {
                for (index, sums) in sums.chunks_exact_mut(self.spec.terms.len()).enumerate() {
                    packet.select_windows(windows, index * LANES);
                    descent.sum(&mut packet);
                    packet.store(sums);
                }
            }
        }
    }
}
