//! Fills an empty window with the results of its key's last window.

use serde::{Deserialize, Serialize};
use transom::prelude::TimeWindow;
use transom::{Emitter, WindowContext, WindowFunction};
use transom_io::Cell;

use crate::aggregate::Cells;
use crate::key::Key;

/// A window function. Its field is the index of the cell that counts the window's rows.
#[derive(Clone, Copy)]
pub(crate) struct RepeatPrevious(pub(crate) usize);

/// The cells of the key's next empty window: its last results, with 0 for each count.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Filling(Option<Box<Cells>>);

/// The operator compares a key's state only with the default.
impl PartialEq for Filling {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_none() && other.0.is_none()
    }
}

impl WindowFunction<Key, TimeWindow, Cells> for RepeatPrevious {
    type Output = Cells;
    type WindowState = ();
    type KeyState = Filling;

    fn process(
        &mut self,
        cells: &Cells,
        ctx: &mut WindowContext<'_, Key, TimeWindow, (), Filling>,
        out: &mut impl Emitter<TimeWindow, Cells>,
    ) {
        if let Cell::Count(0) = cells[self.0] {
            return out.emit(ctx.key_state.0.as_deref().unwrap_or(cells));
        }
        let repeated = |cell: &Cell<'static>| match cell {
            Cell::Count(_) => Cell::Count(0),
            other => other.clone(),
        };
        **ctx.key_state.0.get_or_insert_default() = cells.iter().map(repeated).collect();
        out.emit(cells);
    }
}
