//! Columns of numbers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::prefetch::prefetch;
use crate::Number;

/// A column of numbers, in 10 bytes a row.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Numbers {
    units: Vec<i64>,
    scales: Vec<i16>,
    /// The numbers that do not fit in 64 bits. For such a row, `units` holds an index into this
    /// vector.
    wide: Vec<Number>,
}

impl Numbers {
    const EMPTY: i16 = i16::MIN;
    const WIDE: i16 = i16::MAX;

    /// A column without empty cells, all of one scale.
    pub(crate) fn uniform(units: Vec<i64>, scale: i16) -> Self {
        Self { scales: vec![scale; units.len()], units, wide: Vec::new() }
    }

    pub(crate) fn zeros(rows: usize) -> Self {
        Self::uniform(vec![0; rows], 0)
    }

    /// Sets a row to an integer. The row's scale must still be zero.
    #[inline]
    pub(crate) fn set_integer(&mut self, row: usize, integer: i64) {
        self.units[row] = integer;
    }

    #[inline]
    pub(crate) fn set(&mut self, row: usize, number: Option<Number>) {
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

    /// A column of only these `rows`.
    pub(super) fn select(&self, rows: &[u32]) -> Self {
        Self {
            units: rows.iter().map(|&row| self.units[row as usize]).collect(),
            scales: rows.iter().map(|&row| self.scales[row as usize]).collect(),
            wide: self.wide.clone(),
        }
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Option<Number> {
        match self.scales[row] {
            Self::EMPTY => None,
            Self::WIDE => Some(self.wide[self.units[row] as usize]),
            scale => Some(Number::new(self.units[row].into(), scale)),
        }
    }
}
