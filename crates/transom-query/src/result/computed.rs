//! Expressions about results. Firings are collected, so that these too are evaluated by column.

use std::borrow::Cow;

use transom::prelude::TimeWindow;
use transom_io::{Cell, Number, Numbers, Texts, key_parts};

use super::{Fired, Head};
use crate::error::Error;
use crate::expression::{Evaluated, Evaluator, Expr, Leaf, MILLIS, Strings, Type, Values, time_of};
use crate::projection::sortable_numbers;

const FIRINGS_AT_ONCE: usize = 1024;

/// Where a column of the output gets its values.
pub(crate) enum Output {
    /// From this cell of the firing.
    Fired(usize),
    /// From an expression whose values are numbers, times or text.
    Computed(Expr),
}

pub(crate) struct ResultPlan {
    pub(crate) outputs: Vec<Output>,
    pub(crate) having: Option<Expr>,
    /// What a top ranks by.
    pub(crate) score: Option<Expr>,
    /// The cell that has [`Head::rows`].
    pub(crate) rows_cell: Option<usize>,
    /// For each cell of a firing, whether it holds text.
    pub(crate) text_cells: Vec<bool>,
    pub(crate) key_columns: usize,
    pub(crate) evaluator: Evaluator,
}

impl ResultPlan {
    /// If it has none, the first cells of a firing are the outputs.
    pub(super) fn has_expressions(&self) -> bool {
        let is_computed = |output: &Output| matches!(output, Output::Computed(_));
        self.having.is_some() || self.score.is_some() || self.outputs.iter().any(is_computed)
    }
}

#[derive(Default)]
pub(super) struct Pending {
    heads: Vec<Head>,
    keys: Texts,
    /// The cells of each firing, one firing after another.
    cells: Vec<Cell<'static>>,
}

impl Pending {
    #[inline]
    pub(super) fn push(&mut self, Fired { head, key, cells }: Fired<'_>) {
        self.heads.push(head);
        self.keys.push_with(|out| out.extend_from_slice(key));
        self.cells.extend_from_slice(cells);
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.heads.len() >= FIRINGS_AT_ONCE
    }

    /// Calls `send` with each firing, whose cells are now the outputs.
    #[inline]
    pub(super) fn drain(
        &mut self,
        plan: &ResultPlan,
        send: impl FnMut(Fired<'_>),
    ) -> Result<(), Error> {
        if self.heads.is_empty() {
            return Ok(());
        }
        let sent = self.evaluate(plan, send);
        self.heads.clear();
        self.keys.clear();
        self.cells.clear();
        sent
    }

    fn evaluate(
        &mut self,
        plan: &ResultPlan,
        mut send: impl FnMut(Fired<'_>),
    ) -> Result<(), Error> {
        let evaluate = |expr: &Expr, verdicts: Option<&[Option<bool>]>| {
            let leaves = |leaf: &Leaf, ty| self.leaf(plan, leaf, ty).into();
            let Evaluated { values, faults } =
                plan.evaluator.evaluate(expr, self.heads.len(), &leaves);
            let is_kept = |row: usize| verdicts.is_none_or(|it| it[row] == Some(true));
            let fault = faults.into_iter().find(|fault| is_kept(fault.row));
            fault.map_or(Ok(values), |fault| Err(Error::BadResult(fault.reason)))
        };
        let verdicts = plan.having.as_ref().map(|it| evaluate(it, None)).transpose()?;
        let verdicts = verdicts.as_ref().map(Values::booleans);
        let scores =
            plan.score.as_ref().map(|it| evaluate(it, verdicts)).transpose()?.map(sortable_numbers);
        let column = |output: &Output| match output {
            Output::Fired(_) => Ok(None),
            Output::Computed(expr) => evaluate(expr, verdicts).map(Some),
        };
        let columns: Vec<_> = plan.outputs.iter().map(column).collect::<Result<_, _>>()?;

        let (width, mut outputs) = (plan.text_cells.len(), Vec::with_capacity(columns.len()));
        for (row, (&head, key)) in self.heads.iter().zip(self.keys.cells().iter()).enumerate() {
            let is_kept = verdicts.is_none_or(|verdicts| verdicts[row] == Some(true));
            let cell = |pair: (&Output, &Option<Values<'_>>)| match pair {
                (Output::Fired(i), _) => {
                    std::mem::replace(&mut self.cells[row * width + i], Cell::Empty)
                }
                (Output::Computed(expr), values) => {
                    values.as_ref().and_then(|it| cell_of(it, expr.ty, row)).unwrap_or(Cell::Empty)
                }
            };
            outputs.clear();
            outputs.extend(plan.outputs.iter().zip(&columns).filter(|_| is_kept).map(cell));
            let score = scores.as_ref().and_then(|scores| scores.get(row));
            send(Fired { head: Head { is_kept, score, ..head }, key, cells: &outputs });
        }
        Ok(())
    }

    fn leaf(&self, plan: &ResultPlan, leaf: &Leaf, ty: Type) -> Values<'static> {
        let texts = |texts: Texts| Values::Text(Strings::of_cells(Cow::Owned(texts)));
        let bound = |of: fn(TimeWindow) -> i64| {
            Values::exact(Numbers::uniform(
                self.heads.iter().map(|it| of(it.window)).collect(),
                MILLIS,
            ))
        };
        let cells = |i: usize| self.cells.iter().skip(i).step_by(plan.text_cells.len());
        match *leaf {
            Leaf::Key(i) => {
                let part = |key| key_parts(key, plan.key_columns).nth(i).unwrap_or_default();
                texts(self.keys.cells().iter().map(part).collect())
            }
            Leaf::WindowStart => bound(|window| window.start),
            Leaf::WindowEnd => bound(|window| window.end),
            Leaf::Fired(i) if plan.text_cells[i] => texts(cells(i).map(text_of).collect()),
            Leaf::Fired(i) if ty == Type::Float => {
                Values::Float(cells(i).map(|cell| cell.to_f64().unwrap_or(f64::NAN)).collect())
            }
            Leaf::Fired(i) => Values::exact(cells(i).map(number_of).collect()),
            Leaf::Column(_) | Leaf::Aggregate(_) => unreachable!("a result has no such leaf"),
        }
    }
}

fn text_of<'a>(cell: &'a Cell<'_>) -> &'a [u8] {
    if let Cell::Text(text) = cell { text } else { b"" }
}

fn number_of(cell: &Cell<'_>) -> Option<Number> {
    match cell {
        Cell::Count(count) => Some(Number::new((*count).into(), 0)),
        Cell::Exact(total) => total.to_number(),
        _ => None,
    }
}

fn cell_of(values: &Values<'_>, ty: Type, row: usize) -> Option<Cell<'static>> {
    match values {
        Values::Exact(times) if ty == Type::Time => {
            times.get(row).map(|it| Cell::Time(time_of(it)))
        }
        Values::Exact(numbers) => numbers.get(row).map(|it| Cell::Exact(it.into())),
        Values::Float(floats) => Some(floats[row]).filter(|it| !it.is_nan()).map(Cell::Float),
        texts => texts.strings().get(row).map(|it| Cell::Text(it.to_vec().into())),
    }
}
