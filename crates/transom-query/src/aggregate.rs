//! The aggregates that a query asks for, as one aggregate.

mod accumulator;
mod call;
mod newest;
mod partials;
mod slot;

use smallvec::SmallVec;
use transom::AccumulatorSize;
use transom_io::{Cell, ColumnType};

pub(crate) use self::accumulator::Aggregator;
pub(crate) use self::call::{Call, Function, ShortForm};
pub(crate) use self::newest::NewestRows;
pub(crate) use self::partials::Partials;
use self::slot::{Input, Kind, Slot};
use crate::catalog::Catalog;
use crate::expression::Type;
use crate::projection::{RowPlan, index_of};

#[derive(Clone, Debug)]
pub(crate) struct Aggregates {
    /// What each slot keeps, and of which column.
    inputs: Vec<Input>,
    /// For each cell of a result, its function and its slot. `None` is the count of rows.
    outputs: Vec<Option<(Function, usize)>>,
    /// The outputs that are the minimum or the maximum of a typed column of booleans, dates or
    /// times. Their slots hold numbers, which must be spelled as the values that they stand for.
    spelled: Vec<(usize, ColumnType)>,
}

pub(crate) type Cells = SmallVec<[Cell<'static>; 4]>;

impl Aggregates {
    /// Adds the columns that `calls` need to `plan`.
    pub(crate) fn new(calls: &[Call], catalog: &Catalog, plan: &mut RowPlan) -> Self {
        let mut all = Self { inputs: Vec::new(), outputs: Vec::new(), spelled: Vec::new() };
        for (i, call) in calls.iter().enumerate() {
            all.outputs.push((*call != Call::ROWS).then(|| {
                let column = call.argument.clone().map(|argument| plan.column_of(argument));
                let input =
                    Input::new(call.function, call.argument.as_ref().map(|it| it.ty).zip(column));
                (call.function, index_of(&mut all.inputs, input))
            }));
            let column = call.argument.as_ref().filter(|it| it.ty == Type::NUMBER);
            if let Some(name) = column.and_then(|it| it.as_plain_column())
                && let Some(declared) = catalog.type_of(name)
                && call.function.is_extreme()
                && (declared.is_temporal() || declared == ColumnType::Boolean)
            {
                all.spelled.push((i, declared));
                let mut uses = calls.iter().filter(|it| it.argument == call.argument);
                plan.compared
                    .extend(uses.all(|it| it.function.is_extreme()).then(|| name.to_owned()));
            }
        }
        all
    }

    /// Whether a result depends on the order of rows within a millisecond.
    pub(crate) fn needs_nanos(&self) -> bool {
        self.inputs
            .iter()
            .any(|it| matches!(it.kind, Kind::First | Kind::Last | Kind::Series | Kind::List))
    }

    #[cold]
    fn spell(&self, cells: &mut Cells) {
        for &(i, column_type) in &self.spelled {
            if let Cell::Exact(number) = &cells[i] {
                cells[i] = Cell::Text(column_type.spell(number).into());
            }
        }
    }

    fn size(&self) -> AccumulatorSize {
        self.inputs.iter().map(|it| it.kind.size()).fold(AccumulatorSize::Small, Ord::max)
    }

    /// The result of a window with so many `rows` and these `slots`.
    #[inline]
    fn cells(&self, rows: u64, slots: &[Slot]) -> Cells {
        let mut cells = Cells::new();
        for output in &self.outputs {
            cells.push(match *output {
                None => Cell::Count(rows),
                Some((function, slot)) => slots[slot].result(function, &self.inputs[slot]),
            });
        }
        if !self.spelled.is_empty() {
            self.spell(&mut cells);
        }
        cells
    }
}
