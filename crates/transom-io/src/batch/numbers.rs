//! Columns of numbers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::prefetch::prefetch;
use super::{each, pick};
use crate::Number;

/// A column of numbers, in 10 bytes a row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Numbers {
    pub(super) units: Vec<i64>,
    pub(super) scales: Vec<i16>,
    /// The numbers that do not fit in 64 bits. For such a row, `units` holds an index into this
    /// vector.
    wide: Vec<Number>,
    /// The scale of every row, if [`unify_scales`](Self::unify_scales) has found that all have one.
    #[serde(skip)]
    pub(super) only_scale: Option<i16>,
}

impl Numbers {
    const EMPTY: i16 = i16::MIN;
    const WIDE: i16 = i16::MAX;

    /// A column without empty cells. Each number is its `units` divided by `10^scale`.
    pub fn uniform(units: Vec<i64>, scale: i16) -> Self {
        Self { scales: vec![scale; units.len()], units, ..Self::default() }
    }

    /// A column of integers, some of which may be missing.
    #[inline]
    pub fn integers(integers: impl Iterator<Item = Option<i64>>) -> Self {
        let (units, scales) = integers.map(|it| it.map_or((0, Self::EMPTY), |it| (it, 0))).unzip();
        Self { units, scales, ..Self::default() }
    }

    /// A column with the same cell in each of its `rows`.
    pub fn repeat(cell: Option<Number>, rows: usize) -> Self {
        let Self { units, scales, wide, only_scale } = Self::from_iter([cell]);
        Self { units: vec![units[0]; rows], scales: vec![scales[0]; rows], wide, only_scale }
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.units.len()
    }

    pub(crate) fn zeros(rows: usize) -> Self {
        Self::uniform(vec![0; rows], 0)
    }

    /// Sets a row to an integer. The row's scale must still be zero.
    #[inline]
    pub(crate) fn set_integer(&mut self, row: usize, integer: i64) {
        self.units[row] = integer;
    }

    /// Replaces the cell of a row.
    #[inline]
    pub fn set(&mut self, row: usize, number: Option<Number>) {
        self.only_scale = None;
        (self.units[row], self.scales[row]) = number.map_or((0, Self::EMPTY), |number| {
            let (units, scale) = number.parts();
            i64::try_from(units).map(|units| (units, scale)).unwrap_or_else(|_| {
                self.wide.push(number);
                (self.wide.len() as i64 - 1, Self::WIDE)
            })
        });
    }

    pub(super) fn prefetch(&self, rows: Range<usize>) {
        prefetch(&self.units[rows.clone()]);
        prefetch(&self.scales[rows]);
    }

    /// See [`Batch::gather`](crate::Batch::gather).
    pub(super) fn gather(columns: &[&Self], rows: &[(u32, u32)]) -> Self {
        if columns.iter().any(|it| !it.wide.is_empty()) {
            return rows.iter().map(|&(i, row)| columns[i as usize].get(row as usize)).collect();
        }
        let only_scale = columns[0].only_scale;
        let only_scale =
            only_scale.filter(|_| columns.iter().all(|it| it.only_scale == only_scale));
        let scales = match only_scale {
            Some(scale) => vec![scale; rows.len()],
            None => pick(&each(columns, |it| &it.scales[..]), rows),
        };
        let units = pick(&each(columns, |it| &it.units[..]), rows);
        Self { units, scales, wide: Vec::new(), only_scale }
    }

    /// The units of these `rows` and their scale, if none is empty or wide and all have one scale.
    #[inline]
    pub fn at_one_scale(&self, rows: &[u32]) -> Option<(impl Iterator<Item = i64>, i16)> {
        let of_these_rows = || {
            let scale = self.scales[*rows.first()? as usize];
            let is_same = rows[1..].iter().all(|&row| self.scales[row as usize] == scale);
            (is_same && !matches!(scale, Self::EMPTY | Self::WIDE)).then_some(scale)
        };
        let units = rows.iter().map(|&row| self.units[row as usize]);
        Some((units, self.only_scale.or_else(of_these_rows)?))
    }

    /// The cell of a row in a column of [`integers`](Self::integers), unless it is empty.
    #[inline]
    pub fn integer(&self, row: usize) -> Option<i64> {
        (self.scales[row] != Self::EMPTY).then(|| self.units[row])
    }

    /// The cell of each row.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<Number>> {
        (0..self.rows()).map(|row| self.get(row))
    }

    /// The cell of a row, unless it is empty.
    #[inline]
    pub fn get(&self, row: usize) -> Option<Number> {
        match self.scales[row] {
            Self::EMPTY => None,
            Self::WIDE => Some(self.wide[self.units[row] as usize]),
            scale => Some(Number::new(self.units[row].into(), scale)),
        }
    }
}

impl FromIterator<Option<Number>> for Numbers {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Option<Number>>>(cells: I) -> Self {
        let mut column = Self::default();
        for (row, cell) in cells.into_iter().enumerate() {
            column.units.push(0);
            column.scales.push(0);
            column.set(row, cell);
        }
        column
    }
}
