//! Which sums a local polynomial needs.

use std::sync::OnceLock;

use crate::data::input::MAX_COLUMNS;

/// The sums Σ Φ·w·m(v) for each monomial m up to twice the degree, then Σ Φ·w·y·m(v) up to the
/// degree. Monomials are listed by rising degree, so the first `basis` of them are the polynomial's.
#[derive(Debug)]
pub(crate) struct Terms {
    pub degree: usize,
    /// The polynomial is in this many columns, from the first on.
    pub column_count: usize,
    /// The number of coefficients in the polynomial.
    pub basis: usize,
    /// Where the sums with y begin.
    pub response: usize,
    /// Every sum but the two plain ones, with parents before their children.
    pub families: Vec<Family>,
    /// The index of the product of two basis monomials, row after row.
    pub products: Vec<usize>,
}

/// Consecutive sums whose terms are those of a parent sum, times the v of each column from one on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Family {
    pub parent: usize,
    pub column: usize,
    /// The index of the first of them.
    pub first: usize,
    /// Whether they have families of their own.
    pub are_parents: bool,
}

impl Terms {
    pub fn get_cached(column_count: usize, degree: usize) -> &'static Self {
        static CACHE: [[OnceLock<Terms>; 3]; MAX_COLUMNS + 1] =
            [const { [const { OnceLock::new() }; 3] }; MAX_COLUMNS + 1];
        CACHE[column_count][degree]
            .get_or_init(|| Self::new(column_count, if column_count == 0 { 0 } else { degree }))
    }

    pub fn len(&self) -> usize {
        self.response + self.basis
    }

    fn new(column_count: usize, degree: usize) -> Self {
        // A monomial is the ascending list of the columns that it multiplies.
        let mut monomials: Vec<Vec<usize>> = vec![Vec::new()];
        let mut families: Vec<Family> = Vec::new();
        while monomials[families.len()].len() < 2 * degree {
            let (parent, factors) = (families.len(), monomials[families.len()].clone());
            let column = factors.last().copied().unwrap_or(0);
            let are_parents = factors.len() + 1 < 2 * degree;
            families.push(Family { parent, column, first: monomials.len(), are_parents });
            monomials.extend((column..column_count).map(|column| [&factors[..], &[column]].concat()));
        }
        let response = monomials.len();
        let basis = monomials.partition_point(|monomial| monomial.len() <= degree);
        for parent in 0..families.partition_point(|family| family.first < basis) {
            let Family { column, first, .. } = families[parent];
            let are_parents = monomials[first].len() < degree;
            families.push(Family { parent: response + parent, column, first: response + first, are_parents });
        }
        let find_product_index = |i: usize| {
            let mut product = [&monomials[i / basis][..], &monomials[i % basis]].concat();
            product.sort_unstable();
            monomials.partition_point(|monomial| (monomial.len(), monomial) < (product.len(), &product))
        };
        let products = (0..basis * basis).map(find_product_index).collect();
        Self { degree, column_count, basis, response, families, products }
    }
}
