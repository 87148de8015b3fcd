//! The aggregates that a query asks for, as one aggregate.

mod call;
mod newest;
mod slot;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use transom::AccumulatorSize;
use transom::aggregate::Distinct;
use transom::prelude::*;
use transom_io::{Cell, ColumnType};

pub(crate) use self::call::{Call, Function, ShortForm};
pub(crate) use self::newest::NewestRows;
use self::slot::{Input, Kind, Slot};
use crate::catalog::Catalog;
use crate::element::{Element, MARKER};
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

    #[inline(never)]
    fn add_to_each(&self, slots: &mut [Slot], row: &Element) {
        slots.iter_mut().zip(&self.inputs).for_each(|(slot, input)| slot.add(row, input));
    }
}

impl AggregateFunction<Element> for Aggregates {
    type Accumulator = Accumulator;
    type Output = Cells;

    const ORDER_FREE: Option<OrderFree<Self, Element>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> Accumulator {
        let slots = match self.inputs[..] {
            [only] => Slots::One(Slot::new(only.kind)),
            _ => Slots::Several(self.inputs.iter().map(|it| Slot::new(it.kind)).collect()),
        };
        Accumulator { rows: 0, slots }
    }

    #[inline(always)]
    fn add(&self, accumulator: &mut Accumulator, row: &Element) {
        if row.position() == MARKER {
            return;
        }
        accumulator.rows += 1;
        match &mut accumulator.slots {
            Slots::One(slot) => slot.add(row, &self.inputs[0]),
            Slots::Several(slots) => self.add_to_each(slots, row),
        }
    }

    #[inline]
    fn get_result(&self, accumulator: &Accumulator) -> Cells {
        let slots = accumulator.slots.as_slice();
        let cell = |output: &Option<(Function, usize)>| match *output {
            None => Cell::Count(accumulator.rows),
            Some((function, slot)) => slots[slot].result(function, &self.inputs[slot]),
        };
        let mut cells = self.outputs.iter().map(cell).collect();
        if !self.spelled.is_empty() {
            self.spell(&mut cells);
        }
        cells
    }

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        self.inputs.iter().map(|it| it.kind.size()).fold(AccumulatorSize::Small, Ord::max)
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
