//! A query's aggregates as one aggregate function, and its accumulator.

use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize, Serializer};
use transom::AccumulatorSize;
use transom::aggregate::Distinct;
use transom::prelude::*;
use transom::state::prefetch;

use super::slot::Slot;
use super::{Aggregates, Cells};
use crate::element::{Element, Group};

/// One worker's aggregate function.
#[derive(Clone)]
pub(crate) struct Aggregator(Rc<Shared>);

struct Shared {
    aggregates: Aggregates,
    /// Whether a new accumulator goes without slots for as long as it can.
    defers: bool,
    /// The slots in which a result is worked out for an accumulator that has none.
    scratch: RefCell<Box<[Slot]>>,
}

/// The count of rows and one slot take no allocation.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Accumulator {
    rows: u64,
    slots: Slots,
}

const _: () = assert!(size_of::<Accumulator>() <= 40, "each open window pays for this");

/// Unlike a small vector, this takes no more room than its one slot.
#[derive(Clone, Deserialize)]
enum Slots {
    One(Slot),
    /// It is empty until the first row, in a job that defers.
    Several(Box<[Slot]>),
    /// The window's only element so far. Many windows get no other, and so never allocate.
    #[serde(skip)]
    Deferred(Aggregator, Group),
}

impl Serialize for Slots {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::One(slot) => serializer.serialize_newtype_variant("Slots", 0, "One", slot),
            Self::Several(all) => serializer.serialize_newtype_variant("Slots", 1, "Several", all),
            Self::Deferred(aggregator, rows) => aggregator.slots_of(rows).serialize(serializer),
        }
    }
}

impl Slots {
    /// The slots that exist.
    #[inline]
    fn as_slice(&self) -> &[Slot] {
        match self {
            Self::One(slot) => std::slice::from_ref(slot),
            Self::Several(slots) => slots,
            Self::Deferred(..) => &[],
        }
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [Slot] {
        match self {
            Self::One(slot) => std::slice::from_mut(slot),
            Self::Several(slots) => slots,
            Self::Deferred(..) => &mut [],
        }
    }
}

impl Aggregator {
    /// If it `may_defer`, the windows must not be sliced.
    pub(crate) fn new(aggregates: Aggregates, may_defer: bool) -> Self {
        let inputs = &aggregates.inputs;
        let allocates = inputs.len() > 1 || inputs.iter().any(|it| it.kind.is_boxed());
        let scratch = RefCell::new(inputs.iter().map(|it| Slot::new(it.kind)).collect());
        Self(Rc::new(Shared { aggregates, defers: may_defer && allocates, scratch }))
    }

    #[inline]
    fn new_slots(&self) -> Slots {
        match &self.0.aggregates.inputs[..] {
            [only] => Slots::One(Slot::new(only.kind)),
            inputs => Slots::Several(inputs.iter().map(|it| Slot::new(it.kind)).collect()),
        }
    }

    fn slots_of(&self, rows: &Group) -> Slots {
        let mut slots = self.new_slots();
        self.add_to_each(slots.as_mut_slice(), rows);
        slots
    }

    #[inline(never)]
    fn add_to_each(&self, slots: &mut [Slot], rows: &Group) {
        let inputs = &self.0.aggregates.inputs;
        let Some((groups, partials)) = &rows.origin.batch.groups else {
            return slots.iter_mut().zip(inputs).for_each(|(slot, input)| slot.add(rows, input));
        };
        let partials = partials.of(groups.number_of(rows.indexes()[0]), inputs.len());
        for ((slot, input), partial) in slots.iter_mut().zip(inputs).zip(partials) {
            match partial {
                Some(partial) => slot.merge(partial.clone()),
                None => slot.add(rows, input),
            }
        }
    }

    #[inline(never)]
    fn add_to_slots(&self, slots: &mut Slots, rows: &Group) {
        match slots {
            Slots::Deferred(_, first) => *slots = self.slots_of(first),
            Slots::Several(none) if none.is_empty() && rows.origin.may_be_kept => {
                return *slots = Slots::Deferred(self.clone(), rows.clone());
            }
            Slots::Several(none) if none.is_empty() => *slots = self.new_slots(),
            _ => {}
        }
        self.add_to_each(slots.as_mut_slice(), rows);
    }

    #[inline(never)]
    fn result_without_slots(&self, Accumulator { rows, slots }: &Accumulator) -> Cells {
        let (aggregates, scratch) = (&self.0.aggregates, &mut *self.0.scratch.borrow_mut());
        for (slot, input) in scratch.iter_mut().zip(&aggregates.inputs) {
            slot.clear(input.kind);
            if let Slots::Deferred(_, rows) = slots {
                slot.add(rows, input);
            }
        }
        aggregates.cells(*rows, scratch)
    }
}

impl AggregateFunction<Element> for Aggregator {
    type Accumulator = Accumulator;
    type Output = Cells;

    const ORDER_FREE: Option<OrderFree<Self, Element>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> Accumulator {
        let slots = if self.0.defers { Slots::Several(Box::default()) } else { self.new_slots() };
        Accumulator { rows: 0, slots }
    }

    #[inline(always)]
    fn add(&self, accumulator: &mut Accumulator, Element { rows, .. }: &Element) {
        accumulator.rows += rows.count();
        if rows.count() > 0 && !self.0.aggregates.inputs.is_empty() {
            self.add_to_slots(&mut accumulator.slots, rows);
        }
    }

    #[inline]
    fn get_result(&self, accumulator: &Accumulator) -> Cells {
        match accumulator.slots.as_slice() {
            [] => self.result_without_slots(accumulator),
            slots => self.0.aggregates.cells(accumulator.rows, slots),
        }
    }

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        self.0.aggregates.size()
    }

    #[inline(always)]
    fn prefetch_accumulator(Accumulator { slots, .. }: &Accumulator, depth: usize) {
        match (slots, depth) {
            (Slots::One(slot), 0) => slot.prefetch(),
            (Slots::Several(slots), 0) => {
                slots.chunks(2).for_each(|pair| prefetch(pair.as_ptr().cast::<[Slot; 2]>()));
            }
            (Slots::Several(slots), _) => slots.iter().for_each(Slot::prefetch),
            _ => {}
        }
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

impl MergeAggregate<Element> for Aggregator {
    #[inline]
    fn merge(&self, earlier: &mut Accumulator, mut later: Accumulator) {
        earlier.rows += later.rows;
        if earlier.slots.as_slice().is_empty() {
            std::mem::swap(&mut earlier.slots, &mut later.slots);
        }
        match (&mut earlier.slots, later.slots) {
            (Slots::One(slot), Slots::One(later)) => slot.merge(later),
            (slots, Slots::Several(later)) => {
                slots.as_mut_slice().iter_mut().zip(later).for_each(|(it, later)| it.merge(later));
            }
            (slots, Slots::Deferred(_, rows)) => self.add_to_slots(slots, &rows),
            _ => unreachable!("all accumulators of a job have the same slots"),
        }
    }
}
