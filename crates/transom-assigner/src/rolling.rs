use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp};
use transom_trigger::EventTimeTrigger;

use crate::grid::window_around;
use crate::{InProcessingTime, WindowAssigner, kind};

/// A window that ends at each element, and holds its key's elements in `(time - size, time]`, as
/// SQL's `RANGE` frames do. Elements of one key and time share a window.
///
/// The window's [`max_timestamp`](transom_core::Window::max_timestamp) is the element's time, and it
/// fires once, as the watermark reaches that. An element at or behind the watermark is late, and
/// joins no window. An element costs the same whatever the size is.
///
/// A job needs an order-free aggregate, a trigger that only waits for the end, no evictor and no
/// allowed lateness. A timestamp more than 36 million years from 1970 counts as that bound.
#[derive(Clone, Copy, Debug)]
#[doc(alias("OVER", "RANGE"))]
pub struct Rolling {
    size: i64,
}

impl Rolling {
    /// Windows that reach back by `size`.
    pub fn new(size: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { size: size.positive_millis("size")? })
    }
}

/// An assigner of the [`Rolling`](kind::Rolling) kind.
pub trait RollingAssigner {
    /// The length of each window, which is positive.
    fn size(&self) -> i64;

    /// The window whose last moment is `time`.
    #[inline]
    fn window_ending_at(&self, time: Timestamp) -> TimeWindow {
        window_around(time, self.size() - 1, self.size())
    }
}

impl RollingAssigner for Rolling {
    #[inline]
    fn size(&self) -> i64 {
        self.size
    }
}

impl<A: RollingAssigner> RollingAssigner for InProcessingTime<A> {
    #[inline]
    fn size(&self) -> i64 {
        self.0.size()
    }
}

impl<T> WindowAssigner<T> for Rolling {
    type Window = TimeWindow;
    type Kind = kind::Rolling;
    type DefaultTrigger = EventTimeTrigger;

    /// Assigns the window that the element opens. Later elements decide which others it is in.
    #[inline]
    fn assign_windows(&self, _: &T, time: Timestamp, mut assign: impl FnMut(TimeWindow)) {
        assign(self.window_ending_at(time));
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }

    fn describe(&self) -> String {
        format!("Rolling({} ms)", self.size)
    }

    fn ends_in_order(&self) -> bool {
        true
    }
}
