//! What the operator stores. The order of fields and variants is part of the snapshot format.

use std::mem::needs_drop;

use transom_state::{Access, Row, StateRow};
use transom_trigger::Timers;

use super::layout::Layout;
use super::plan::{ContentsState, OpenWindowsOf, Plan, Shared};
use super::timer_index::TimerIndex;
use crate::contents::Contents;

/// Everything that the job `P` stores for one key. It is the row type of the job's
/// [`Backend`](transom_state::Backend), which does not look inside it.
#[repr(C)]
pub struct KeyRow<P: Plan> {
    /// What the layout stores besides the panes.
    pub(crate) shared: Shared<P>,
    pub(crate) windows: OpenWindowsOf<P>,
}

impl<P: Plan> Default for KeyRow<P> {
    #[inline]
    fn default() -> Self {
        Self { windows: Default::default(), shared: Default::default() }
    }
}

impl<P: Plan> KeyRow<P> {
    /// The contents of the pane that `access` is likely to touch.
    #[inline(always)]
    fn likely_contents(&self, access: Access) -> Option<&ContentsState<P>> {
        let panes = &self.windows.panes;
        let (_, pane) = if access == Access::Wake { panes.first() } else { panes.last() }?;
        Some(&pane.contents)
    }
}

impl<P: Plan> StateRow for KeyRow<P> {
    const USUAL_BYTES: usize =
        if P::Layout::USUALLY_SHARED { Shared::<P>::USUAL_BYTES } else { size_of::<Self>() };

    #[inline]
    fn is_empty(&self) -> bool {
        self.windows.is_empty() && self.shared.is_empty()
    }

    #[inline(always)]
    fn prefetch(&self, access: Access) {
        if access == Access::Update && Self::USUAL_BYTES < size_of::<Self>() {
            return;
        }
        self.windows.panes.prefetch(access);
        if needs_drop::<ContentsState<P>>() {
            self.likely_contents(access).inspect(|it| P::Contents::prefetch(it, access));
        }
        self.shared.prefetch(access);
    }

    #[inline(always)]
    fn prefetch_deeper(&self, access: Access, depth: usize) {
        if !needs_drop::<ContentsState<P>>() {
            return;
        }
        let prefetch = |contents: &_| P::Contents::prefetch_accumulator(contents, depth);
        P::Layout::visit_likely(&self.shared, access, prefetch);
        if access == Access::Wake || !P::Layout::USUALLY_SHARED {
            self.likely_contents(access).into_iter().for_each(prefetch);
        }
    }

    #[inline]
    fn prefetch_changes(&self, depth: usize) {
        self.windows.panes.prefetch_changes(depth);
        self.shared.prefetch_changes(depth);
    }
}

/// A key's panes by window. The timer index exists only while the row is too long to scan for its
/// next timer.
pub(super) type Panes<W, P> = Row<W, P, Option<Box<TimerIndex<W>>>>;

/// The windows of one key that have a pane.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct OpenWindows<W: Ord, P, KeyState> {
    pub(crate) panes: Panes<W, P>,
    pub(super) key_state: KeyState,
}

impl<W: Ord, P, KeyState: Default> Default for OpenWindows<W, P, KeyState> {
    #[inline]
    fn default() -> Self {
        Self { panes: Row::default(), key_state: KeyState::default() }
    }
}

impl<W: Ord, P, KeyState: Default + PartialEq> StateRow for OpenWindows<W, P, KeyState> {
    #[inline]
    fn is_empty(&self) -> bool {
        StateRow::is_empty(&self.panes) && self.key_state == KeyState::default()
    }
}

/// The state of one window of one key.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Pane<State, TriggerState, WindowState> {
    pub(crate) contents: State,
    pub(crate) fill: Fill,
    pub(super) firings: u32,
    pub(crate) trigger: TriggerSlot<TriggerState>,
    pub(super) window_state: WindowState,
}

/// Whether a pane has elements, and whether they have fired. An accumulator does not show either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Fill {
    /// No elements.
    Empty,
    /// Only elements that a firing has seen.
    Fired,
    /// Elements that no firing has seen.
    Pending,
    /// No elements, but the window is a filled one that has yet to fire.
    Vacant,
}

/// The part of a pane that belongs to the trigger.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct TriggerSlot<State> {
    pub(crate) state: State,
    pub(crate) timers: Timers,
}
