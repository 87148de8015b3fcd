//! What lets a backend write to a key without reading it.
//!
//! A *piece* is a row that holds only state which nothing will look at before a known time, and
//! which can be joined with other pieces of its key: part of a window's accumulator, say. What is
//! left of a row without its pieces is its *remainder*. A backend may keep a key's pieces apart
//! from each other and from the remainder, and let a change start from an empty row.

use transom_core::Timestamp;

/// The event times that concern a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// With `to`, the times that the piece reaches. Before a key is woken for a piece, that piece
    /// must be joined with all others of the key whose times overlap its own.
    pub from: Timestamp,
    /// See `from`.
    pub to: Timestamp,
    /// The piece must be back in its key's row when the key is woken at this time.
    pub due: Timestamp,
}

impl Span {
    /// The span of a piece that matters only at `time`.
    #[inline]
    pub fn at(time: Timestamp) -> Self {
        Self { from: time, to: time, due: time }
    }
}

/// How much of a key's state a change must see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    /// None of it. The change only makes pieces or adds to them.
    Nothing {
        /// A lower bound on when those pieces are due.
        due: Timestamp,
    },
    /// The remainder. If the change adds to pieces, their spans are single moments.
    Remainder,
    /// The remainder and all pieces.
    Everything,
}

/// Takes rows `R` apart and puts them together. The window operator implements it.
pub trait Splitter<R> {
    /// Whether rows can have pieces at all.
    fn splits(&self) -> bool;

    /// Moves all pieces of `row` to `each`, in the order of their spans' starts.
    fn split(&mut self, row: &mut R, each: &mut dyn FnMut(Span, R));

    /// Adds a `piece` to a `row` of the same key, which may be the default row but not another
    /// piece. Pieces with the same span must be joined in the order in which they were split off.
    fn join(&mut self, row: &mut R, piece: R);

    /// As [`join`](Self::join), for a row that is only looked at, while the piece stays stored.
    fn join_copy(&mut self, row: &mut R, piece: R) {
        self.join(row, piece);
    }

    /// Frees the memory that is kept for reuse outside the rows.
    fn free_spares(&mut self);
}

impl<R, S: Splitter<R> + ?Sized> Splitter<R> for &mut S {
    fn splits(&self) -> bool {
        S::splits(self)
    }

    fn split(&mut self, row: &mut R, each: &mut dyn FnMut(Span, R)) {
        S::split(self, row, each);
    }

    fn join(&mut self, row: &mut R, piece: R) {
        S::join(self, row, piece);
    }

    fn join_copy(&mut self, row: &mut R, piece: R) {
        S::join_copy(self, row, piece);
    }

    fn free_spares(&mut self) {
        S::free_spares(self);
    }
}

/// The [`Splitter`] of rows that have no pieces.
#[derive(Clone, Copy, Debug)]
pub struct Whole;

impl<R> Splitter<R> for Whole {
    fn splits(&self) -> bool {
        false
    }

    fn split(&mut self, _: &mut R, _: &mut dyn FnMut(Span, R)) {}

    fn join(&mut self, _: &mut R, _: R) {
        unreachable!("a backend that has been given a splitter is always given one")
    }

    fn free_spares(&mut self) {}
}
