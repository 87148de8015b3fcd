//! Arithmetic on whole columns. Each operation tries 64 bits first, and leaves the rows that do not
//! fit to [`Number`]. A cell of the result is empty if either operand is.

use std::cmp::Ordering;

use super::Numbers;
use crate::Number;

/// The units and the scale of a cell.
type Small = (i64, i16);

const MAX_SMALL_SCALE: i16 = 18;
const POWERS_OF_TEN: [i64; MAX_SMALL_SCALE as usize + 1] = {
    let (mut powers, mut i) = ([1; MAX_SMALL_SCALE as usize + 1], 1);
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

/// The units of both at the finer of their scales, and that scale.
#[inline(always)]
fn align((a, a_scale): Small, (b, b_scale): Small) -> Option<(i64, i64, i16)> {
    let scale = a_scale.max(b_scale);
    let widen = |units: i64, own: i16| units.checked_mul(POWERS_OF_TEN[(scale - own) as usize]);
    Some((widen(a, a_scale)?, widen(b, b_scale)?, scale))
}

impl Numbers {
    /// Each cell, if it has 64 bits and at most 18 decimal places.
    #[inline(always)]
    fn small_cells(&self) -> impl ExactSizeIterator<Item = Option<Small>> {
        let cells = self.units.iter().copied().zip(self.scales.iter().copied());
        cells.map(|cell| Some(cell).filter(|(_, scale)| (0..=MAX_SMALL_SCALE).contains(scale)))
    }

    /// Gives the cells one scale where that keeps them within 64 bits. No value changes, and adding
    /// or comparing them then takes no alignment.
    pub fn unify_scales(&mut self) {
        let is_small = |scale: &i16| (0..=MAX_SMALL_SCALE).contains(scale);
        let is_uniform =
            |scales: &[i16], scale| scales.iter().fold(true, |all, &it| all & (it == scale));
        self.only_scale =
            self.scales.first().copied().filter(|it| is_small(it) && is_uniform(&self.scales, *it));
        if self.only_scale.is_some() {
            return;
        }
        let finest =
            self.scales.iter().map(|it| if is_small(it) { *it } else { 0 }).fold(0, i16::max);
        for (units, scale) in self.units.iter_mut().zip(&mut self.scales) {
            if is_small(scale)
                && let Some((aligned, ..)) = align((*units, *scale), (0, finest))
            {
                (*units, *scale) = (aligned, finest);
            }
        }
        self.only_scale = is_uniform(&self.scales, finest).then_some(finest);
    }

    /// The result, and the rows at which `exact` has none.
    #[inline(always)]
    fn combine(
        &self,
        other: &Self,
        small: impl Fn(Small, Small) -> Option<Small>,
        exact: impl Fn(Number, Number) -> Option<Number>,
    ) -> (Self, Vec<usize>) {
        let (mut result, mut left_over) = (Self::zeros(self.rows()), Vec::new());
        let cells = result.units.iter_mut().zip(&mut result.scales);
        let pairs = self.small_cells().zip(other.small_cells());
        for (row, ((units, scale), (a, b))) in cells.zip(pairs).enumerate() {
            match a.zip(b).and_then(|(a, b)| small(a, b)) {
                Some(cell) => (*units, *scale) = cell,
                None => left_over.push(row),
            }
        }
        left_over.retain(|&row| {
            let cell = self.get(row).zip(other.get(row)).map(|(a, b)| exact(a, b));
            result.set(row, cell.flatten());
            cell.is_some_and(|cell| cell.is_none())
        });
        (result, left_over)
    }

    /// The sums, and the rows whose sum is beyond the range of a float.
    pub fn add(&self, other: &Self) -> (Self, Vec<usize>) {
        let small = |a, b| align(a, b).and_then(|(a, b, scale)| Some((a.checked_add(b)?, scale)));
        self.combine(other, small, Number::checked_add)
    }

    /// The differences, and the rows whose difference is beyond the range of a float.
    pub fn subtract(&self, other: &Self) -> (Self, Vec<usize>) {
        let small = |a, b| align(a, b).and_then(|(a, b, scale)| Some((a.checked_sub(b)?, scale)));
        self.combine(other, small, |a, b| a.checked_add(-b))
    }

    /// The products, and the rows whose product is beyond the range of a float.
    pub fn multiply(&self, other: &Self) -> (Self, Vec<usize>) {
        let small = |a: Small, b: Small| Some((a.0.checked_mul(b.0)?, a.1 + b.1));
        self.combine(other, small, Number::checked_mul)
    }

    /// The quotients, rounded towards zero. A cell is empty where the divisor is zero.
    #[must_use]
    pub fn quotient(&self, divisors: &Self) -> Self {
        let small = |a, b| align(a, b).and_then(|(a, b, _)| Some((a.checked_div(b)?, 0)));
        self.combine(divisors, small, |a, b| a.div_rem(b).0).0
    }

    /// The remainders of [`quotient`](Self::quotient).
    #[must_use]
    pub fn remainder(&self, divisors: &Self) -> Self {
        let small = |a, b| align(a, b).and_then(|(a, b, scale)| Some((a.checked_rem(b)?, scale)));
        self.combine(divisors, small, |a, b| a.div_rem(b).1).0
    }

    /// What `test` makes of how each cell compares with that of `other`.
    #[inline]
    pub fn compare(&self, other: &Self, test: impl Fn(Ordering) -> bool) -> Vec<Option<bool>> {
        let compare = |(row, pair): (usize, (Option<Small>, Option<Small>))| match pair {
            (Some(a), Some(b)) if a.1 == b.1 => Some(test(a.0.cmp(&b.0))),
            (Some(a), Some(b)) if let Some((a, b, _)) = align(a, b) => Some(test(a.cmp(&b))),
            _ => self.get(row).zip(other.get(row)).map(|(a, b)| test(a.cmp(&b))),
        };
        self.small_cells().zip(other.small_cells()).enumerate().map(compare).collect()
    }

    /// The nearest float to each cell, and NaN for an empty one.
    pub fn to_floats(&self) -> Vec<f64> {
        let float = |(row, cell): (usize, Option<Small>)| match cell {
            // Both operands are exact, so the quotient is rounded once.
            Some((units, scale)) if units.unsigned_abs() < 1 << 53 => {
                units as f64 / POWERS_OF_TEN[scale as usize] as f64
            }
            _ => self.get(row).map_or(f64::NAN, Number::to_f64),
        };
        self.small_cells().enumerate().map(float).collect()
    }
}
