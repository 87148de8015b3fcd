//! The aggregates that a query asks for, as one aggregate.

mod slot;
mod spec;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use transom::AccumulatorSize;
use transom::aggregate::Distinct;
use transom::prelude::*;
use transom_io::{Cell, Column, ColumnType, Selection};

use self::slot::{Kind, Slot};
pub use self::spec::{AggregateSpec, Function};
use crate::element::Element;

#[derive(Clone, Debug)]
pub(crate) struct Aggregates {
    /// For each slot, what it keeps, and its column among the numbers or the texts.
    inputs: Vec<(Kind, usize)>,
    /// For each output column, its function and its slot. `None` is the count of rows.
    outputs: Vec<Option<(Function, usize)>>,
    /// The outputs that are the minimum or the maximum of booleans, dates or times. Their slots
    /// hold numbers, which must be spelled as the values that they stand for.
    spelled: Vec<(usize, ColumnType)>,
}

/// The count of rows and one slot take no allocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Accumulator {
    rows: u64,
    slots: Slots,
}

/// Unlike a small vector, this takes no more room than its one slot.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Slots {
    One(Slot),
    Several(Box<[Slot]>),
}

impl Slots {
    #[inline]
    fn as_slice(&self) -> &[Slot] {
        match self {
            Self::One(slot) => std::slice::from_ref(slot),
            Self::Several(slots) => slots,
        }
    }

    fn as_mut_slice(&mut self) -> &mut [Slot] {
        match self {
            Self::One(slot) => std::slice::from_mut(slot),
            Self::Several(slots) => slots,
        }
    }
}

const _: () = assert!(size_of::<Accumulator>() <= 40, "each open window pays for this");

pub(crate) type Cells = SmallVec<[Cell<'static>; 3]>;

impl Aggregates {
    /// Adds the columns that `specs` need to `selection`.
    pub(crate) fn new(specs: &[AggregateSpec], selection: &mut Selection) -> Self {
        let mut all = Self { inputs: Vec::new(), outputs: Vec::new(), spelled: Vec::new() };
        for AggregateSpec { call, .. } in specs {
            all.outputs.push(call.as_ref().map(|(function, column)| {
                let kind = function.keeps();
                selection.nanos |= matches!(kind, Kind::First | Kind::Last);
                let read_as = if kind.takes_numbers() {
                    &mut selection.numbers
                } else {
                    &mut selection.texts
                };
                (*function, index_of(&mut all.inputs, (kind, index_of(read_as, column.clone()))))
            }));
        }
        let is_only_compared = |&(column, _): &(usize, &String)| {
            let mut uses = all.inputs.iter().filter(|it| it.0.takes_numbers() && it.1 == column);
            uses.all(|(kind, _)| kind.is_extreme())
        };
        let compared = selection.numbers.iter().enumerate().filter(is_only_compared);
        selection.compared = compared.map(|(_, name)| name.clone()).collect();
        all
    }

    /// Takes the types of the results from `columns`, which start with one for each aggregate.
    pub(crate) fn set_types(&mut self, columns: &[Column]) {
        let spelled = |(i, column): (usize, &Column)| {
            let (function, _) = (*self.outputs.get(i)?)?;
            let is_spelled = function.keeps().is_extreme() && !column.column_type.is_number();
            is_spelled.then_some((i, column.column_type))
        };
        self.spelled = columns.iter().enumerate().filter_map(spelled).collect();
    }

    #[cold]
    fn spell(&self, cells: &mut Cells) {
        for &(i, column_type) in &self.spelled {
            if let Cell::Exact(number) = &cells[i] {
                cells[i] = Cell::Text(column_type.spell(number).into());
            }
        }
    }

    #[inline(never)]
    fn add_to_each(&self, slots: &mut [Slot], row: &Element) {
        slots.iter_mut().zip(&self.inputs).for_each(|(slot, &(_, column))| slot.add(row, column));
    }
}

/// Where `item` is in `list`, after adding it if it is new.
fn index_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl AggregateFunction<Element> for Aggregates {
    type Accumulator = Accumulator;
    type Output = Cells;

    const ORDER_FREE: Option<OrderFree<Self, Element>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> Accumulator {
        let slots = match self.inputs[..] {
            [(only, _)] => Slots::One(Slot::new(only)),
            _ => Slots::Several(self.inputs.iter().map(|(kind, _)| Slot::new(*kind)).collect()),
        };
        Accumulator { rows: 0, slots }
    }

    #[inline(always)]
    fn add(&self, accumulator: &mut Accumulator, row: &Element) {
        accumulator.rows += 1;
        match &mut accumulator.slots {
            Slots::One(slot) => slot.add(row, self.inputs[0].1),
            Slots::Several(slots) => self.add_to_each(slots, row),
        }
    }

    #[inline]
    fn get_result(&self, accumulator: &Accumulator) -> Cells {
        let slots = accumulator.slots.as_slice();
        let cell = |output: &Option<(Function, usize)>| match *output {
            None => Cell::Count(accumulator.rows),
            Some((function, slot)) => slots[slot].result(function),
        };
        let mut cells = self.outputs.iter().map(cell).collect();
        if !self.spelled.is_empty() {
            self.spell(&mut cells);
        }
        cells
    }

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        self.inputs.iter().map(|(kind, _)| kind.size()).fold(AccumulatorSize::Small, Ord::max)
    }

    fn swap_sets(&self, a: &mut Accumulator, b: &mut Accumulator) {
        for pair in a.slots.as_mut_slice().iter_mut().zip(b.slots.as_mut_slice()) {
            if let (Slot::Distinct(a), Slot::Distinct(b)) = pair {
                std::mem::swap(a, b);
            }
        }
    }

    fn subtract_sets(&self, from: &mut Accumulator, other: &Accumulator) {
        for pair in from.slots.as_mut_slice().iter_mut().zip(other.slots.as_slice()) {
            if let (Slot::Distinct(from), Slot::Distinct(other)) = pair {
                Distinct.subtract_sets(from, other);
            }
        }
    }
}

impl MergeAggregate<Element> for Aggregates {
    #[inline]
    fn merge(&self, earlier: &mut Accumulator, later: Accumulator) {
        earlier.rows += later.rows;
        match (&mut earlier.slots, later.slots) {
            (Slots::One(slot), Slots::One(later)) => slot.merge(later),
            (Slots::Several(slots), Slots::Several(later)) => {
                slots.iter_mut().zip(later).for_each(|(slot, later)| slot.merge(later));
            }
            _ => unreachable!("all accumulators of a job have the same slots"),
        }
    }
}
