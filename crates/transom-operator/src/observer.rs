//! Watching an operator work, step by step.

use transom_core::{TimeDomain, Timestamp};
use transom_trigger::TriggerResult;

use crate::Timing;

/// Receives each step that the operator takes. A closure `|key: &K, window: &W, event: Event<W>|`
/// is an observer.
///
/// An observed job is not sliced, so that each window's steps show. A job without an observer pays
/// nothing.
pub trait Observer<K, W> {
    /// False only for `()`, the absent observer.
    const PRESENT: bool = true;

    /// Called as `event` happens to a window of a key.
    fn observe(&mut self, key: &K, window: &W, event: Event<'_, W>);
}

impl<K, W> Observer<K, W> for () {
    const PRESENT: bool = false;

    #[inline(always)]
    fn observe(&mut self, _: &K, _: &W, _: Event<'_, W>) {}
}

impl<K, W, F: FnMut(&K, &W, Event<'_, W>)> Observer<K, W> for F {
    fn observe(&mut self, key: &K, window: &W, event: Event<'_, W>) {
        self(key, window, event);
    }
}

/// Something that happens to one window of one key.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a, W> {
    /// The assigner has put the current element into the window.
    Assigned,
    /// The window is past its cleanup time, and does not take the element.
    Expired,
    /// The window has been opened, with this cleanup time if it has one.
    Opened(Option<Timestamp>),
    /// The window replaces these open windows.
    Merged(&'a [W]),
    /// The trigger was called, and gave this result.
    Triggered(Callback, TriggerResult),
    /// The last call of the trigger set a timer.
    TimerSet(TimeDomain, Timestamp),
    /// The last call of the trigger deleted a timer.
    TimerDeleted(TimeDomain, Timestamp),
    /// The window's contents go to the window function.
    Fired(Timing),
    /// The window's contents are dropped.
    Purged,
    /// The window is cleaned up, or it never expires and is dropped because it holds nothing.
    Closed {
        /// Whether it held elements that no firing had seen.
        unfired: bool,
    },
}

/// A method of a trigger. Methods without a result are reported with `Continue`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callback {
    /// `on_element`.
    Element,
    /// `on_event_time` or `on_processing_time`.
    Timer(TimeDomain, Timestamp),
    /// `on_merge`.
    Merge,
    /// `on_close`.
    Close,
    /// `clear`.
    Clear,
}
