//! The aggregates that the command line asks for, as one aggregate.

mod slot;
mod spec;

use smallvec::SmallVec;
use transom::prelude::*;
use transom_io::{Cell, Column, ColumnKind, Selection};

use self::slot::{Kind, Slot};
use self::spec::Function;
pub(crate) use self::spec::Spec;
use crate::job::Row;

#[derive(Clone, Debug)]
pub(crate) struct Aggregates {
    pub(crate) columns: Vec<Column>,
    /// For each slot, what it keeps, and its column among the numbers or the texts.
    inputs: Vec<(Kind, usize)>,
    /// For each output column, its function and its slot. `None` is the count of rows.
    outputs: Vec<Option<(Function, usize)>>,
}

/// The count of rows and one slot take no allocation.
#[derive(Clone, Debug)]
pub(crate) struct Accumulator {
    rows: u64,
    slots: SmallVec<[Slot; 1]>,
}

pub(crate) type Cells = SmallVec<[Cell<'static>; 3]>;

impl Aggregates {
    /// Adds the columns that `specs` need to `selection`.
    pub(crate) fn new(specs: &[Spec], selection: &mut Selection) -> Self {
        let mut all = Self { columns: Vec::new(), inputs: Vec::new(), outputs: Vec::new() };
        for Spec { name, call } in specs {
            let kind = call.as_ref().map_or(ColumnKind::Count, |(function, _)| function.gives());
            all.columns.push(Column { name: name.clone(), kind });
            all.outputs.push(call.as_ref().map(|(function, column)| {
                let kind = function.keeps();
                let read_as = if kind.takes_numbers() {
                    &mut selection.numbers
                } else {
                    &mut selection.texts
                };
                (*function, index_of(&mut all.inputs, (kind, index_of(read_as, column.clone()))))
            }));
        }
        all
    }
}

/// Where `item` is in `list`, after adding it if it is new.
fn index_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl AggregateFunction<Row> for Aggregates {
    type Accumulator = Accumulator;
    type Output = Cells;

    const ORDER_FREE: Option<OrderFree<Self, Row>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> Accumulator {
        let slots = match self.inputs[..] {
            [(only, _)] => SmallVec::from_buf([Slot::new(only)]),
            _ => self.inputs.iter().map(|(kind, _)| Slot::new(*kind)).collect(),
        };
        Accumulator { rows: 0, slots }
    }

    #[inline(always)]
    fn add(&self, accumulator: &mut Accumulator, row: &Row) {
        accumulator.rows += 1;
        for (slot, &(_, column)) in accumulator.slots.iter_mut().zip(&self.inputs) {
            slot.add(row, column);
        }
    }

    #[inline]
    fn get_result(&self, accumulator: &Accumulator) -> Cells {
        let cell = |output: &Option<(Function, usize)>| match *output {
            None => Cell::Count(accumulator.rows),
            Some((function, slot)) => accumulator.slots[slot].result(function),
        };
        self.outputs.iter().map(cell).collect()
    }
}

impl MergeAggregate<Row> for Aggregates {
    #[inline]
    fn merge(&self, earlier: &mut Accumulator, later: Accumulator) {
        earlier.rows += later.rows;
        earlier.slots.iter_mut().zip(later.slots).for_each(|(slot, later)| slot.merge(later));
    }
}
