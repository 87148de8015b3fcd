//! The values of an expression for each row of a batch.

use std::borrow::Cow;
use std::cmp::Ordering;

use transom_io::{Cells, Numbers, Texts};

use super::{Comparison, Type, Value};

pub(crate) enum Values<'a> {
    Boolean(Vec<Option<bool>>),
    /// Exact numbers, times or dates.
    Exact(Cow<'a, Numbers>),
    /// NaN is null. No other value that is not finite occurs.
    Float(Vec<f64>),
    Text(Strings<'a>),
}

/// Texts that may be null.
pub(crate) struct Strings<'a> {
    /// A null is empty here.
    pub(crate) texts: Cow<'a, Texts>,
    /// The rows whose text is empty but not null, in order. An input has none.
    blanks: Vec<usize>,
}

impl<'a> Strings<'a> {
    /// Cells, of which the empty ones are null.
    pub(crate) fn of_cells(texts: Cow<'a, Texts>) -> Self {
        Self { texts, blanks: Vec::new() }
    }

    /// The texts of so many `rows`. `write` appends that of one, or returns `None` for a null.
    #[inline]
    pub(super) fn build(
        rows: usize,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> Option<()>,
    ) -> Self {
        let (mut texts, mut blanks) = (Texts::with_capacity(rows), Vec::new());
        for row in 0..rows {
            texts.push_with(|out| {
                let start = out.len();
                match write(row, out) {
                    Some(()) if out.len() == start => blanks.push(row),
                    Some(()) => {}
                    None => out.truncate(start),
                }
            });
        }
        Self { texts: Cow::Owned(texts), blanks }
    }

    #[inline]
    fn cell<'c>(&self, cells: Cells<'c>, row: usize) -> Option<&'c [u8]> {
        Some(cells.get(row))
            .filter(|text| !text.is_empty() || self.blanks.binary_search(&row).is_ok())
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> Option<&[u8]> {
        self.cell(self.texts.cells(), row)
    }

    #[inline]
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = Option<&[u8]>> {
        let cells = self.texts.cells();
        (0..cells.iter().len()).map(move |row| self.cell(cells, row))
    }
}

macro_rules! accessor {
    ($name:ident, $variant:ident, $type:ty) => {
        #[inline]
        pub(crate) fn $name(&self) -> &$type {
            let Self::$variant(values) = self else { unreachable!("the types have been checked") };
            values
        }
    };
}

impl<'a> Values<'a> {
    accessor!(booleans, Boolean, [Option<bool>]);
    accessor!(numbers, Exact, Numbers);
    accessor!(floats, Float, [f64]);
    accessor!(strings, Text, Strings<'a>);

    pub(crate) fn exact(numbers: Numbers) -> Self {
        Self::Exact(Cow::Owned(numbers))
    }

    /// The same `value` of the type `ty` in each of so many `rows`.
    pub(super) fn repeat(value: Option<&Value>, ty: Type, rows: usize) -> Self {
        let texts = |text: &[u8]| Cow::Owned(Texts::repeat(text, rows));
        match (value, ty) {
            (Some(Value::Boolean(it)), _) => Self::Boolean(vec![Some(*it); rows]),
            (Some(Value::Exact(it)), _) => Self::exact(Numbers::repeat(Some(*it), rows)),
            (Some(Value::Float(it)), _) => Self::Float(vec![*it; rows]),
            (Some(Value::Text(it)), _) => {
                let blanks = (0..if it.is_empty() { rows } else { 0 }).collect();
                Self::Text(Strings { texts: texts(it), blanks })
            }
            (None, Type::Null | Type::Boolean) => Self::Boolean(vec![None; rows]),
            (None, Type::Exact(_) | Type::Time | Type::Date) => {
                Self::exact(Numbers::repeat(None, rows))
            }
            (None, Type::Float) => Self::Float(vec![f64::NAN; rows]),
            (None, Type::Cell | Type::Text) => Self::Text(Strings::of_cells(texts(b""))),
        }
    }

    /// The texts, with an empty one for null.
    pub(crate) fn into_texts(self) -> Texts {
        let Self::Text(strings) = self else { unreachable!("the types have been checked") };
        strings.texts.into_owned()
    }

    /// The value of the first row.
    pub(super) fn first(&self) -> Option<Value> {
        match self {
            Self::Boolean(values) => values[0].map(Value::Boolean),
            Self::Exact(numbers) => numbers.get(0).map(Value::Exact),
            Self::Float(values) => (!values[0].is_nan()).then(|| Value::Float(values[0])),
            Self::Text(strings) => strings.get(0).map(|text| Value::Text(text.to_vec())),
        }
    }

    pub(super) fn nulls(&self) -> Vec<bool> {
        match self {
            Self::Boolean(values) => values.iter().map(Option::is_none).collect(),
            Self::Exact(numbers) => numbers.iter().map(|it| it.is_none()).collect(),
            Self::Float(values) => values.iter().map(|it| it.is_nan()).collect(),
            Self::Text(strings) => strings.iter().map(|it| it.is_none()).collect(),
        }
    }

    pub(super) fn compare(&self, comparison: Comparison, other: &Self) -> Vec<Option<bool>> {
        let holds = |ordering: Ordering| comparison.holds(ordering);
        match self {
            Self::Exact(numbers) => numbers.compare(other.numbers(), holds),
            Self::Boolean(values) => {
                let pairs = values.iter().zip(other.booleans());
                pairs.map(|(a, b)| Some(holds((*a)?.cmp(&(*b)?)))).collect()
            }
            Self::Float(values) => values
                .iter()
                .zip(other.floats())
                .map(|(a, b)| a.partial_cmp(b).map(holds))
                .collect(),
            Self::Text(strings) => {
                let pairs = strings.iter().zip(other.strings().iter());
                if comparison.is_about_order() {
                    return pairs.map(|(a, b)| Some(holds(a?.cmp(b?)))).collect();
                }
                let if_equal = holds(Ordering::Equal);
                pairs.map(|(a, b)| Some(is_equal(a?, b?) == if_equal)).collect()
            }
        }
    }

    /// For each row, the value of the one of `all` that `choices` names. A choice beyond them is null.
    pub(super) fn pick(all: &[&Self], choices: &[u16]) -> Self {
        let chosen = |row: usize| all.get(usize::from(choices[row]));
        let rows = 0..choices.len();
        match all[0] {
            Self::Boolean(_) => {
                Self::Boolean(rows.map(|row| chosen(row)?.booleans()[row]).collect())
            }
            Self::Exact(_) => {
                Self::exact(rows.map(|row| chosen(row)?.numbers().get(row)).collect())
            }
            Self::Float(_) => Self::Float(
                rows.map(|row| chosen(row).map_or(f64::NAN, |it| it.floats()[row])).collect(),
            ),
            Self::Text(_) => Self::Text(Strings::build(choices.len(), |row, out| {
                chosen(row)?.strings().get(row).map(|text| out.extend_from_slice(text))
            })),
        }
    }
}

/// Most texts that differ do so in their length or at one end, which saves a call of `memcmp`.
#[inline]
pub(super) fn is_equal(a: &[u8], b: &[u8]) -> bool {
    (a.len() == b.len()) & (a.last() == b.last()) & (a.first() == b.first())
        && (a.len() <= 2 || a == b)
}
