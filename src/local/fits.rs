//! The results of local fits.

use crate::data::sort::restore_order;

/// What to compute at each query, besides the value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Output {
    Value,
    Leverage,
    Mass,
    /// With the leverage.
    Variance,
    /// With the leverage.
    Slopes,
}

/// An entry for each query, in the lists that the [`Output`] asks for. The others are empty.
#[derive(Debug, Default)]
pub(crate) struct Fits<List = Vec<f64>> {
    /// The estimate at the window's centre.
    pub value: List,
    /// The estimate's weight on a row of weight 1 at the centre.
    pub leverage: List,
    /// The kernel weight in the window, in rows at its centre.
    pub mass: List,
    /// The estimate's variance, over that of a row of weight 1.
    pub variance: List,
    /// For each query, one a column.
    pub slopes: List,
}

impl Fits {
    pub(super) fn zeros(output: Output, queries: usize, column_count: usize) -> Self {
        let list =
            |is_requested: bool, stride: usize| vec![0.0; if is_requested { queries * stride } else { 0 }];
        Self {
            value: list(true, 1),
            leverage: list(!matches!(output, Output::Value | Output::Mass), 1),
            mass: list(output == Output::Mass, 1),
            variance: list(output == Output::Variance, 1),
            slopes: list(output == Output::Slopes, column_count),
        }
    }

    /// The entries of `len` queries at a time.
    pub(super) fn iter_blocks(
        &mut self,
        len: usize,
        column_count: usize,
    ) -> impl Iterator<Item = Fits<&mut [f64]>> {
        let [mut leverage, mut mass, mut variance] =
            [&mut self.leverage, &mut self.mass, &mut self.variance].map(|list| list.chunks_mut(len));
        let mut slopes = self.slopes.chunks_mut(len * column_count);
        self.value.chunks_mut(len).map(move |value| Fits {
            value,
            leverage: leverage.next().unwrap_or_default(),
            mass: mass.next().unwrap_or_default(),
            variance: variance.next().unwrap_or_default(),
            slopes: slopes.next().unwrap_or_default(),
        })
    }

    /// Moves the entries of query `i` to index `source_indices[i]`.
    pub(super) fn restore_query_order(self, source_indices: &[u32]) -> Self {
        self.map_lists(|list, stride| restore_order(list, stride, source_indices, source_indices.len()))
    }

    /// The entries of the queries at these indices.
    pub(super) fn gather_queries(self, indices: &[u32]) -> Self {
        self.map_lists(|list, stride| {
            indices.iter().flat_map(|&index| &list[index as usize * stride..][..stride]).copied().collect()
        })
    }

    /// Replaces each list in use, given the number of entries that a query has in it.
    fn map_lists(mut self, remake: impl Fn(&[f64], usize) -> Vec<f64>) -> Self {
        let queries = self.value.len();
        for list in self.lists().into_iter().filter(|list| !list.is_empty()) {
            *list = remake(list, list.len() / queries);
        }
        self
    }
}

impl<List> Fits<List> {
    fn lists(&mut self) -> [&mut List; 5] {
        let Self { value, leverage, mass, variance, slopes } = self;
        [value, leverage, mass, variance, slopes]
    }
}

impl Fits<&mut [f64]> {
    /// Sets one query's entries to NaN.
    pub(super) fn blank(&mut self, query: usize) {
        let queries = self.value.len();
        for list in self.lists() {
            let stride = list.len() / queries;
            list[query * stride..][..stride].fill(f64::NAN);
        }
    }
}
