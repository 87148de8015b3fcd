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

    /// Windows merge. The assigner is a [`MergingAssigner`](crate::MergingAssigner), and a job
    /// compiles only if its trigger and aggregate can merge.
    #[derive(Clone, Copy, Debug)]
    pub enum Merging {}

    /// Windows overlap regularly. The assigner is a [`SlicingAssigner`](crate::SlicingAssigner),
    /// and a job with an order-free aggregate shares work between them.
    #[derive(Clone, Copy, Debug)]
    pub enum Overlapping {}

    /// A window's bounds depend on the order of its elements, so the operator holds elements back
    /// and applies them in event-time order. The assigner is an
    /// [`OrderedAssigner`](crate::OrderedAssigner), and the trigger and the aggregate must be able
    /// to merge.
    #[derive(Clone, Copy, Debug)]
    pub enum Ordered {}

    /// A window ends at each element, and holds the earlier elements that it reaches. The assigner
    /// is a [`RollingAssigner`](crate::RollingAssigner), and a job needs an order-free aggregate.
    #[derive(Clone, Copy, Debug)]
    pub enum Rolling {}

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
    /// The type of the windows.
    type Window: Window;
    /// One of the types in [`kind`].
    type Kind;
    /// The trigger that a job uses unless it is given another.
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

    /// An optional shortcut: whether `window`, which this assigner has returned before, is the only
    /// window at `time`. It is always safe to return false.
    #[inline]
    fn is_only_window(&self, _window: &Self::Window, _time: Timestamp) -> bool {
        false
    }

    /// The window that must still be open for an element at `time` to be accepted at all. The
    /// default is `None`, and then each window decides for itself whether the element is late.
    #[inline]
    fn required_window(&self, _time: Timestamp) -> Option<Self::Window> {
        None
    }

    /// A promise that a key's open windows end in their sort order. The operator then need not look
    /// at all of them to find the next to end.
    fn ends_in_order(&self) -> bool {
        false
    }

    /// Describes this part of the job and its settings. A snapshot restores only into a job with
    /// the same description. The default says only that the part is a custom one, so that its type
    /// can be renamed.
    fn describe(&self) -> String {
        default_description::<Self>()
    }

    /// The rules of the time zone that its windows follow. A snapshot is refused under rules that
    /// would move its open windows. An assigner that wraps another must pass this on.
    fn zone_rules(&self) -> Option<ZoneRules> {
        None
    }

    /// Refuses an element that carries a bad setting, such as a gap of 0. The operator calls this
    /// before it changes any state.
    #[inline]
    fn check(&self, _element: &T) -> Result<(), ConfigError> {
        Ok(())
    }
}

/// An assigner of the [`Merging`](kind::Merging) kind.
#[doc(alias = "MergingWindowAssigner")]
pub trait MergingAssigner<T>: WindowAssigner<T> {
    /// The window that replaces `a` and `b`, or `None` if they do not merge. The result must not
    /// depend on the order of the arguments.
    ///
    /// The operator tries to merge a new window with the key's open windows on either side of it,
    /// nearest first, until one does not merge. So windows that merge must be neighbours in their
    /// sort order.
    #[doc(alias = "mergeWindows")]
    fn merge_windows(&self, a: &Self::Window, b: &Self::Window) -> Option<Self::Window>;

    /// An optional shortcut for a growing session: the window that replaces `open` and `new`.
    /// Return it only if it sorts and ends no earlier than `open`, and merges with none of the
    /// windows before `open`. It is always safe to return `None`.
    #[inline]
    fn prolong(&self, _open: &Self::Window, _new: &Self::Window) -> Option<Self::Window> {
        None
    }

    /// A promise that each element's window is `[time, time + gap)`, and that windows which overlap
    /// or touch merge into the smallest that holds both. A backend on disk can then add to a key's
    /// sessions without reading them.
    #[inline]
    fn fixed_gap(&self) -> Option<i64> {
        None
    }
}

/// An assigner of the [`Overlapping`](kind::Overlapping) kind.
///
/// Cutting time at every start and end of a window gives *slices*, and each window is a run of
/// slices. Windows and slices are numbered in time order, within ±2^62, and no window ends before
/// an earlier one. Numbers may be left unused between windows that share no slice. An unused window
/// number must repeat the window before it, and have only slices that are unused.
///
/// [`assign_windows`](WindowAssigner::assign_windows) must give the highest number first, so that a
/// late element fires its windows in the same order whether or not the job is sliced.
pub trait SlicingAssigner<T>: WindowAssigner<T> {
    /// The number of the slice that holds `time`. If this is `None`, the element is added to each
    /// of its windows separately.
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
    /// The new bounds of `newest` if the element joins it, or `None` if it does not join. No
    /// element in `newest` is later than `time`.
    fn join(&self, newest: &TimeWindow, element: &T, time: Timestamp) -> Option<TimeWindow>;

    /// The new bounds of `open` if an element at `time` joins it after later elements have, or
    /// `None` if the element cannot join. The window may then end earlier than before.
    fn join_out_of_order(&self, _open: &TimeWindow, _time: Timestamp) -> Option<TimeWindow> {
        None
    }

    /// Whether this element ends its window. After that, only elements with the same time join the
    /// window, and they do not change its bounds.
    fn seals(&self, element: &T) -> bool;
}

/// An assigner whose windows are fixed in advance, whatever elements come.
#[diagnostic::on_unimplemented(
    message = "the windows of `{Self}` cannot be filled",
    note = "only tumbling, sliding and calendar windows exist without elements"
)]
pub trait RegularAssigner {
    /// Calls `each` with the first window that ends after `time`, and any other with the same end.
    fn next_windows(&self, time: Timestamp, each: impl FnMut(TimeWindow));

    /// Of the windows that hold `time`, the one that ends first. There is none between hopping
    /// windows.
    #[inline]
    fn earliest_window(&self, time: Timestamp) -> Option<TimeWindow> {
        let mut earliest = None;
        self.next_windows(time, |window| {
            earliest = earliest.or((window.start <= time).then_some(window));
        });
        earliest
    }

    /// For how long after an element [`Filled`](crate::Filled) fills windows, or `None` if it fills
    /// up to the key's next element. Only wrappers need to forward it.
    #[inline]
    fn fill_bound(&self) -> Option<i64> {
        None
    }
}

/// Implements the methods of [`WindowAssigner`] that a wrapper forwards to its field `.0`.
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
