//! The aggregates that the command line asks for, as one aggregate.

mod spec;

use smallvec::SmallVec;
use transom::prelude::*;
use transom_io::{Cell, Column, ColumnKind, Number, Selection, Total};

use self::spec::Function;
pub(crate) use self::spec::Spec;
use crate::job::Row;

#[derive(Clone, Debug)]
pub(crate) struct Aggregates {
    pub(crate) columns: Vec<Column>,
    /// For each slot, its function, and its column among the numbers or the texts.
    inputs: Vec<(Function, usize)>,
    /// For each output column, its slot. `None` is the count of rows.
    outputs: Vec<Option<usize>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Accumulator {
    rows: u64,
    slots: SmallVec<[Slot; 1]>,
}

#[derive(Clone, Debug)]
enum Slot {
    Count(u64),
    Sum(Total, u64),
    Min(Option<Number>),
    Max(Option<Number>),
}

pub(crate) type Cells = SmallVec<[Cell<'static>; 3]>;

impl Aggregates {
    /// Adds the columns that `specs` need to `selection`.
    pub(crate) fn new(specs: &[Spec], selection: &mut Selection) -> Self {
        let mut all = Self { columns: Vec::new(), inputs: Vec::new(), outputs: Vec::new() };
        for Spec { name, call } in specs {
            let kind = match call {
                None | Some((Function::Count, _)) => ColumnKind::Count,
                Some((Function::Avg, _)) => ColumnKind::Float,
                Some(_) => ColumnKind::Exact,
            };
            all.columns.push(Column { name: name.clone(), kind });
            all.outputs.push(call.as_ref().map(|(function, column)| {
                let read_as = if *function == Function::Count {
                    &mut selection.texts
                } else {
                    &mut selection.numbers
                };
                index_of(&mut all.inputs, (*function, index_of(read_as, column.clone())))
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

impl Slot {
    #[inline]
    fn merge(&mut self, later: Self) {
        match (self, later) {
            (Self::Count(count), Self::Count(more)) => *count += more,
            (Self::Sum(sum, count), Self::Sum(more, its_count)) => {
                sum.add(&more);
                *count += its_count;
            }
            (Self::Min(min), Self::Min(other)) => *min = min.iter().copied().chain(other).min(),
            (Self::Max(max), Self::Max(other)) => *max = other.max(*max),
            _ => unreachable!("all accumulators of a job have the same slots"),
        }
    }
}

impl AggregateFunction<Row> for Aggregates {
    type Accumulator = Accumulator;
    type Output = Cells;

    const ORDER_FREE: Option<OrderFree<Self, Row>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> Accumulator {
        let slot = |(function, _): &(Function, usize)| match function {
            Function::Count => Slot::Count(0),
            Function::Sum | Function::Avg => Slot::Sum(Total::default(), 0),
            Function::Min => Slot::Min(None),
            Function::Max => Slot::Max(None),
        };
        Accumulator { rows: 0, slots: self.inputs.iter().map(slot).collect() }
    }

    #[inline]
    fn add(&self, accumulator: &mut Accumulator, row: &Row) {
        accumulator.rows += 1;
        let (batch, index) = (&row.batch().0, row.index());
        for (slot, &(_, column)) in accumulator.slots.iter_mut().zip(&self.inputs) {
            match slot {
                Slot::Count(count) => *count += u64::from(batch.text(column, index).is_some()),
                Slot::Sum(sum, count) => {
                    if let Some(number) = batch.number(column, index) {
                        sum.add(&number.into());
                        *count += 1;
                    }
                }
                Slot::Min(_) => slot.merge(Slot::Min(batch.number(column, index))),
                Slot::Max(_) => slot.merge(Slot::Max(batch.number(column, index))),
            }
        }
    }

    #[inline]
    fn get_result(&self, accumulator: &Accumulator) -> Cells {
        let cell = |output: &Option<usize>| match output
            .map(|slot| (&accumulator.slots[slot], self.inputs[slot].0))
        {
            None => Cell::Count(accumulator.rows),
            Some((Slot::Count(count), _)) => Cell::Count(*count),
            Some((Slot::Sum(_, 0), _)) => Cell::Empty,
            Some((Slot::Sum(sum, count), Function::Avg)) => {
                Cell::Float(sum.to_f64() / *count as f64)
            }
            Some((Slot::Sum(sum, _), _)) => Cell::Exact(sum.clone()),
            Some((Slot::Min(best) | Slot::Max(best), _)) => {
                best.map_or(Cell::Empty, |best| Cell::Exact(best.into()))
            }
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
