//! Converts the caller's containers to validated columns of `f64`.

use std::borrow::Cow;

use ndarray::{ArrayBase, ArrayRef, Data, Ix1, Ix2};

use crate::data::kinds::{Column, Kinds};
use crate::data::rows::{self, Coords};
use crate::data::sort::restore_order;
use crate::error::{Argument, Error, Result};
use crate::parallel;

/// The maximum number of columns that x may have.
pub const MAX_COLUMNS: usize = 64;

/// The maximum number of rows that a sample or a set of queries may have.
pub const MAX_ROWS: usize = u32::MAX as usize;

/// Points, one a row: slices, arrays and vectors of numbers (one column), of arrays of them or of
/// vectors of them, and 1-D and 2-D ndarray arrays and views in any memory order.
///
/// A number is a float or an integer of up to 64 bits, and is taken as the nearest `f64`.
/// `[f64; N]` is N points of one column. The trait is sealed.
pub trait Points: sealed::Source {}

/// One number a row: slices, arrays, vectors and 1-D ndarray arrays of floats or integers.
///
/// The trait is sealed.
pub trait Values: Points {}

mod sealed {
    use super::{Argument, Cow, Result};

    /// Points laid out column after column.
    pub struct Table<'a> {
        pub values: Cow<'a, [f64]>,
        pub column_count: usize,
    }

    pub trait Source {
        fn to_table(&self, argument: Argument) -> Result<Table<'_>>;
    }

    pub trait Number: Copy + Row {
        fn to_f64(self) -> f64;
    }

    pub trait Row: Sized {
        fn to_table(rows: &[Self], argument: Argument) -> Result<Table<'_>>;
    }
}
pub(crate) use sealed::Table;
use sealed::{Number, Row, Source};

impl Table<'_> {
    pub(crate) fn get_coords(&self) -> Coords<'_> {
        Coords::new(&self.values, self.column_count)
    }

    fn from_fn(
        len: usize,
        column_count: usize,
        argument: Argument,
        value: impl Fn(usize, usize) -> f64,
    ) -> Result<Self> {
        check_shape(len, column_count, argument)?;
        let mut values = Vec::with_capacity(len * column_count);
        (0..column_count).for_each(|column| values.extend((0..len).map(|row| value(row, column))));
        Ok(Self { values: values.into(), column_count })
    }

    /// Calls `evaluate` on the points without NaN, and their indices if not all. It gives `stride` values
    /// for a point. The other points get NaN.
    pub(crate) fn evaluate_present(
        &self,
        stride: usize,
        evaluate: impl FnOnce(Coords<'_>, Option<&[u32]>) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let points = self.get_coords();
        if !self.has_missing(Argument::Queries)? {
            return evaluate(points, None);
        }
        let present = rows::select_indices(points.len, |row| points.is_present(row));
        let values = evaluate(Coords::new(&points.gather(&present), points.column_count), Some(&present))?;
        Ok(restore_order(&values, stride, &present, points.len))
    }

    /// Reduces the finite values of periodic columns modulo their period.
    pub(crate) fn wrap_periods(&mut self, kinds: &Kinds) {
        let len = self.get_coords().len;
        for column in 0..self.column_count {
            let Column::Periodic(period) = kinds.get_kind(column) else { continue };
            for value in
                self.values.to_mut()[column * len..][..len].iter_mut().filter(|value| value.is_finite())
            {
                // The first remainder can round up to the period. Adding 0 turns −0 into 0.
                *value = value.rem_euclid(period) % period + 0.0;
            }
        }
    }

    /// Refuses infinite values, and returns whether any value is NaN.
    pub(crate) fn has_missing(&self, argument: Argument) -> Result<bool> {
        let all_finite = |chunk: &[f64]| chunk.iter().fold(true, |all, value| all & value.is_finite());
        let chunks = self.values.chunks(parallel::GRAIN_SIZE);
        if !parallel::map_jobs(self.values.len() / 8, chunks, all_finite).contains(&false) {
            return Ok(false);
        }
        let len = self.get_coords().len;
        match self.values.iter().position(|value| value.is_infinite()) {
            Some(i) => {
                Err(Error::Infinite { argument, row: i % len, column: i / len, value: self.values[i] })
            }
            None => Ok(true),
        }
    }
}

pub(crate) fn check_shape(len: usize, column_count: usize, argument: Argument) -> Result<()> {
    if !(1..=MAX_COLUMNS).contains(&column_count) {
        return Err(Error::ColumnCount { argument, found: column_count, limit: MAX_COLUMNS });
    }
    if len > MAX_ROWS {
        return Err(Error::TooManyRows { argument, found: len, limit: MAX_ROWS });
    }
    Ok(())
}

pub(crate) fn read_table(points: &(impl Points + ?Sized), argument: Argument) -> Result<Table<'_>> {
    points.to_table(argument)
}

impl Number for f64 {
    fn to_f64(self) -> f64 {
        self
    }
}

impl Row for f64 {
    fn to_table(rows: &[Self], argument: Argument) -> Result<Table<'_>> {
        check_shape(rows.len(), 1, argument)?;
        Ok(Table { values: rows.into(), column_count: 1 })
    }
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Number for $number {
            fn to_f64(self) -> f64 {
                self as f64
            }
        }

        impl Row for $number {
            fn to_table(rows: &[Self], argument: Argument) -> Result<Table<'_>> {
                Table::from_fn(rows.len(), 1, argument, |row, _| rows[row].to_f64())
            }
        }
    )*};
}
numbers!(f32 i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

impl<F: Number, const D: usize> Row for [F; D] {
    fn to_table(rows: &[Self], argument: Argument) -> Result<Table<'_>> {
        Table::from_fn(rows.len(), D, argument, |row, column| rows[row][column].to_f64())
    }
}

impl<F: Number> Row for Vec<F> {
    fn to_table(rows: &[Self], argument: Argument) -> Result<Table<'_>> {
        let expected = rows.first().map_or(1, Vec::len);
        if let Some(row) = rows.iter().position(|row| row.len() != expected) {
            return Err(Error::Ragged { argument, row, expected, found: rows[row].len() });
        }
        Table::from_fn(rows.len(), expected, argument, |row, column| rows[row][column].to_f64())
    }
}

macro_rules! points {
    ($([$($generics:tt)*] $holder:ty => |$points:ident, $argument:ident| $table:expr;)*) => {$(
        impl<$($generics)*> Points for $holder {}
        impl<$($generics)*> Source for $holder {
            fn to_table(&self, $argument: Argument) -> Result<Table<'_>> {
                let $points = self;
                $table
            }
        }
    )*};
}

points! {
    [R: Row] [R] => |rows, argument| R::to_table(rows, argument);
    [R: Row, const N: usize] [R; N] => |rows, argument| R::to_table(rows, argument);
    [R: Row] Vec<R> => |rows, argument| R::to_table(rows, argument);
    [P: Points + ?Sized] &P => |points, argument| P::to_table(points, argument);
    [F: Number, S: Data<Elem = F>] ArrayBase<S, Ix1> => |array, argument| read_table(&**array, argument);
    [F: Number, S: Data<Elem = F>] ArrayBase<S, Ix2> => |array, argument| read_table(&**array, argument);
    [F: Number] ArrayRef<F, Ix1> => |array, argument| match array.as_slice() {
        Some(rows) => F::to_table(rows, argument),
        None => Table::from_fn(array.len(), 1, argument, |row, _| array[row].to_f64()),
    };
    [F: Number] ArrayRef<F, Ix2> => |array, argument| match array.as_slice().filter(|_| array.ncols() == 1) {
        Some(rows) => F::to_table(rows, argument),
        None => Table::from_fn(array.nrows(), array.ncols(), argument, |row, column| array[[row, column]].to_f64()),
    };
}

impl<F: Number> Values for [F] {}
impl<F: Number, const N: usize> Values for [F; N] {}
impl<F: Number> Values for Vec<F> {}
impl<V: Values + ?Sized> Values for &V {}
impl<F: Number, S: Data<Elem = F>> Values for ArrayBase<S, Ix1> {}
impl<F: Number> Values for ArrayRef<F, Ix1> {}
