use std::ops::RangeInclusive;

use transom_core::{
    ConfigError, TimeDomain, TimeWindow, Timestamp, Window, ZoneRules, default_description,
};
use transom_trigger::Trigger;

/// How an assigner's windows relate to one another, which decides what a job must provide.
pub mod kind {
    /// Each window stands alone.
    #[derive(Clone, Copy, Debug)]
    pub enum Separate {}

    /// Windows unite. The assigner is a [`MergingAssigner`](crate::MergingAssigner), and a job
    /// compiles only if its trigger and aggregate can merge.
    #[derive(Clone, Copy, Debug)]
    pub enum Merging {}

    /// Windows overlap regularly. The assigner is a [`SlicingAssigner`](crate::SlicingAssigner),
    /// and a job with an order-free aggregate shares work between them.
    #[derive(Clone, Copy, Debug)]
    pub enum Overlapping {}

    /// A window's bounds depend on the order of its elements, so the operator holds them back and
    /// applies them in event-time order. The assigner is an
    /// [`OrderedAssigner`](crate::OrderedAssigner), and a job needs what merging windows need.
    #[derive(Clone, Copy, Debug)]
    pub enum Ordered {}

    /// The kind of [`Filled`](crate::Filled) windows of kind `K`.
    #[derive(Clone, Copy, Debug)]
    pub struct Filled<K>(std::marker::PhantomData<K>);

    /// The kind of [`AllOrNothingSession`](crate::AllOrNothingSession)s of kind `K`.
    #[derive(Clone, Copy, Debug)]
    pub struct AllOrNothing<K>(std::marker::PhantomData<K>);
}

/// Puts elements `T` into windows.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not assign windows to `{T}`",
    note = "implement `WindowAssigner<{T}>` for it"
)]
pub trait WindowAssigner<T> {
    /// The type of its windows.
    type Window: Window;
    /// One of the types in [`kind`].
    type Kind;
    /// The trigger of a job that names none.
    type DefaultTrigger: Trigger<T, Self::Window>;

    /// Calls `assign` with each window of `element`, if it has any. `time` is the element's
    /// timestamp in event time, and the clock in processing time.
    #[doc(alias = "assignWindows")]
    fn assign_windows(&self, element: &T, time: Timestamp, assign: impl FnMut(Self::Window));

    /// Makes the default trigger.
    #[doc(alias = "getDefaultTrigger")]
    fn default_trigger(&self) -> Self::DefaultTrigger;

    /// The domain that the windows' bounds are in.
    #[inline]
    #[doc(alias = "isEventTime")]
    fn domain(&self) -> TimeDomain {
        TimeDomain::Event
    }

    /// A short cut: true if `window`, which this assigner has given before, is the one and only
    /// window at `time`. It may always answer false.
    #[inline]
    fn is_only_window(&self, _window: &Self::Window, _time: Timestamp) -> bool {
        false
    }

    /// A window that must not have closed if any window is to take an element at `time`. By default
    /// there is none, and each window decides for itself.
    #[inline]
    fn required_window(&self, _time: Timestamp) -> Option<Self::Window> {
        None
    }

    /// A promise that of two windows which a key has open, the later in order ends no earlier. The
    /// operator then need not look at all of them to find the next to end.
    fn ends_in_order(&self) -> bool {
        false
    }

    /// Names it and its settings. A snapshot is refused by a job that says something else. By
    /// default it is known only as a custom part, so that its type can be renamed.
    fn describe(&self) -> String {
        default_description::<Self>()
    }

    /// The rules of the time zone that its windows follow. A snapshot is refused under rules that
    /// would move its open windows. An assigner that wraps another must pass this on.
    fn zone_rules(&self) -> Option<ZoneRules> {
        None
    }

    /// Refuses an element that carries a bad setting. The operator asks before it changes anything.
    #[inline]
    fn check(&self, _element: &T) -> Result<(), ConfigError> {
        Ok(())
    }
}

/// An assigner of the [`Merging`](kind::Merging) kind.
#[doc(alias = "MergingWindowAssigner")]
pub trait MergingAssigner<T>: WindowAssigner<T> {
    /// The window that replaces `a` and `b`, or `None` if they stay apart. Their order must not
    /// matter.
    ///
    /// A new window is offered to the key's open windows on either side of it, nearest first, until
    /// one stays apart. So windows that merge must be neighbours in their sort order.
    #[doc(alias = "mergeWindows")]
    fn merge_windows(&self, a: &Self::Window, b: &Self::Window) -> Option<Self::Window>;

    /// A short cut: the window that replaces `open` and `new`, if it sorts and ends no earlier
    /// than `open` does, and stays apart from all the earlier windows that `open` does. It may
    /// always answer `None`.
    #[inline]
    fn prolong(&self, _open: &Self::Window, _new: &Self::Window) -> Option<Self::Window> {
        None
    }
}

/// An assigner of the [`Overlapping`](kind::Overlapping) kind.
///
/// Cutting time at every start and end of a window gives *slices*, and each window is a run of
/// them. Windows and slices are numbered in time order, within ±2^62, and no window ends before an earlier one.
pub trait SlicingAssigner<T>: WindowAssigner<T> {
    /// The slice that holds `time`. With `None`, the element goes to its windows one by one.
    fn slice_at(&self, time: Timestamp) -> Option<i64>;

    /// The windows that hold a slice. There is at least one.
    fn windows_of(&self, slice: i64) -> RangeInclusive<i64>;

    /// The slices that make up a window.
    fn slices_of(&self, window: i64) -> RangeInclusive<i64>;

    /// The window with this number.
    fn window(&self, number: i64) -> Self::Window;
}

/// An assigner of the [`Ordered`](kind::Ordered) kind. Each element of a key either joins the key's
/// newest window, or opens the one that [`assign_windows`](WindowAssigner::assign_windows) gives.
pub trait OrderedAssigner<T>: WindowAssigner<T, Window = TimeWindow> {
    /// What `newest` becomes if the element joins it. No element in it is later than `time`.
    fn join(&self, newest: &TimeWindow, element: &T, time: Timestamp) -> Option<TimeWindow>;

    /// What `open` becomes if an element at `time` joins it after later elements have, or `None`
    /// if the element cannot join. The window may end earlier than it did.
    fn join_out_of_order(&self, _open: &TimeWindow, _time: Timestamp) -> Option<TimeWindow> {
        None
    }

    /// Whether this element seals its window. Only elements of the same time still join it then,
    /// and leave its bounds as they are.
    fn seals(&self, element: &T) -> bool;
}

/// An assigner whose windows are there whether or not any element falls into them.
#[diagnostic::on_unimplemented(
    message = "the windows of `{Self}` cannot be filled",
    note = "only tumbling, sliding and calendar windows exist without elements"
)]
pub trait RegularAssigner {
    /// Calls `each` with the first window that ends after `time`, and any other with the same end.
    fn next_windows(&self, time: Timestamp, each: impl FnMut(TimeWindow));

    /// The first to end of the windows that hold `time`. Between hopping windows there is none.
    #[inline]
    fn earliest_window(&self, time: Timestamp) -> Option<TimeWindow> {
        let mut earliest = None;
        self.next_windows(time, |window| {
            earliest = earliest.or((window.start <= time).then_some(window));
        });
        earliest
    }

    /// How long after an element [`Filled`](crate::Filled) windows are filled; `None` for up to the
    /// key's next element. Only wrappers need to pass it on.
    #[inline]
    fn fill_bound(&self) -> Option<i64> {
        None
    }
}

/// The methods of [`WindowAssigner`] that a wrapper leaves to its field `.0`.
macro_rules! forward_assigning {
    () => {
        #[inline(always)]
        fn assign_windows(&self, element: &T, time: Timestamp, assign: impl FnMut(A::Window)) {
            self.0.assign_windows(element, time, assign);
        }

        #[inline]
        fn is_only_window(&self, window: &A::Window, time: Timestamp) -> bool {
            self.0.is_only_window(window, time)
        }

        fn ends_in_order(&self) -> bool {
            self.0.ends_in_order()
        }

        fn zone_rules(&self) -> Option<transom_core::ZoneRules> {
            self.0.zone_rules()
        }

        #[inline]
        fn check(&self, element: &T) -> Result<(), ConfigError> {
            self.0.check(element)
        }
    };
}

/// Implements [`SlicingAssigner`] for a wrapper whose field `.0` does.
macro_rules! forward_slicing {
    ($wrapper:ident $(where $($bounds:tt)+)?) => {
        impl<T, A: $crate::SlicingAssigner<T>> $crate::SlicingAssigner<T> for $wrapper<A>
        $(where $($bounds)+)?
        {
            #[inline]
            fn slice_at(&self, time: Timestamp) -> Option<i64> {
                self.0.slice_at(time)
            }

            #[inline]
            fn windows_of(&self, slice: i64) -> std::ops::RangeInclusive<i64> {
                self.0.windows_of(slice)
            }

            #[inline]
            fn slices_of(&self, window: i64) -> std::ops::RangeInclusive<i64> {
                self.0.slices_of(window)
            }

            #[inline]
            fn window(&self, number: i64) -> A::Window {
                self.0.window(number)
            }
        }
    };
}

pub(crate) use {forward_assigning, forward_slicing};
