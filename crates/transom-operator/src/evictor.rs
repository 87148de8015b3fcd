use std::collections::VecDeque;

use transom_core::{ConfigError, IntoMillis, Timestamp, concatenate, default_description};

/// Removes elements from a window when it fires. What it removes stays removed.
///
/// An evictor makes windows keep their elements, so an aggregate runs anew for each firing.
#[allow(unused_variables, reason = "the defaults' parameter names are documentation")]
pub trait Evictor<T, W> {
    /// Describes this part of the job and its settings. A snapshot restores only into a job with
    /// the same description. The default says only that the part is a custom one, so that its type
    /// can be renamed.
    fn describe(&self) -> String {
        default_description::<Self>()
    }

    /// Runs before the window function. That function is called even if no element is left, except
    /// in a job that reduces, which then has no result.
    #[doc(alias = "evictBefore")]
    fn evict_before(&self, buffer: &mut Buffer<T>, window: &W) {}

    /// Runs after the window function.
    #[doc(alias = "evictAfter")]
    fn evict_after(&self, buffer: &mut Buffer<T>, window: &W) {}
}

/// A window's elements and their timestamps, in order of arrival. A merged window has those of its
/// earlier part first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Buffer<T> {
    pub(crate) elements: VecDeque<T>,
    pub(crate) timestamps: VecDeque<Timestamp>,
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { elements: VecDeque::new(), timestamps: VecDeque::new() }
    }
}

impl<T> Buffer<T> {
    /// The elements.
    pub fn elements(&self) -> &VecDeque<T> {
        &self.elements
    }

    /// The timestamp of each element.
    pub fn timestamps(&self) -> &VecDeque<Timestamp> {
        &self.timestamps
    }

    /// Adds an element at the end.
    #[inline]
    pub fn push(&mut self, element: T, timestamp: Timestamp) {
        self.elements.push_back(element);
        self.timestamps.push_back(timestamp);
    }

    /// Keeps the elements for which `keep` is true. It is called once for each, in order.
    pub fn retain(&mut self, mut keep: impl FnMut(&T, Timestamp) -> bool) {
        let (mut seen, mut kept) = (0, 0);
        self.elements.retain(|element| {
            let timestamp = self.timestamps[seen];
            let keep = keep(element, timestamp);
            self.timestamps[kept] = timestamp;
            (seen, kept) = (seen + 1, kept + usize::from(keep));
            keep
        });
        self.timestamps.truncate(kept);
    }

    /// Keeps the last `count` elements.
    pub fn keep_last(&mut self, count: usize) {
        let excess = self.elements.len().saturating_sub(count);
        self.elements.drain(..excess);
        self.timestamps.drain(..excess);
    }

    /// The elements as one slice. This may move them within the buffer.
    pub fn contiguous(&mut self) -> &[T] {
        self.elements.make_contiguous()
    }

    pub(crate) fn append(&mut self, later: Self) {
        concatenate(&mut self.elements, later.elements);
        concatenate(&mut self.timestamps, later.timestamps);
    }
}

/// Keeps a fixed number of the most recently added elements.
#[derive(Clone, Copy, Debug)]
pub struct CountEvictor {
    count: usize,
}

impl CountEvictor {
    /// Keeps the last `count` elements.
    pub fn new(count: u64) -> Result<Self, ConfigError> {
        let count = ConfigError::check_count("count", count)?;
        Ok(Self { count: count.try_into().unwrap_or(usize::MAX) })
    }
}

impl<T, W> Evictor<T, W> for CountEvictor {
    fn evict_before(&self, buffer: &mut Buffer<T>, _: &W) {
        buffer.keep_last(self.count);
    }

    fn describe(&self) -> String {
        format!("CountEvictor({})", self.count)
    }
}

/// Keeps the elements whose timestamps are close to the newest. It goes by timestamps in
/// processing-time windows too.
#[derive(Clone, Copy, Debug)]
pub struct TimeEvictor {
    size: u64,
}

impl TimeEvictor {
    /// Keeps the elements that are less than `size` older than the newest.
    pub fn new(size: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { size: size.positive_millis("size")?.unsigned_abs() })
    }
}

impl<T, W> Evictor<T, W> for TimeEvictor {
    fn evict_before(&self, buffer: &mut Buffer<T>, _: &W) {
        if let Some(&newest) = buffer.timestamps.iter().max() {
            buffer.retain(|_, timestamp| newest.abs_diff(timestamp) < self.size);
        }
    }

    fn describe(&self) -> String {
        format!("TimeEvictor({} ms)", self.size)
    }
}

/// Keeps the elements that are close to the last one.
#[derive(Clone, Copy, Debug)]
pub struct DeltaEvictor<F> {
    threshold: f64,
    delta: F,
}

impl<F> DeltaEvictor<F> {
    /// Removes the elements with `delta(element, last) >= threshold`.
    pub fn new<T>(threshold: f64, delta: F) -> Self
    where
        F: Fn(&T, &T) -> f64,
    {
        Self { threshold, delta }
    }
}

impl<T: Clone, W, F: Fn(&T, &T) -> f64> Evictor<T, W> for DeltaEvictor<F> {
    fn evict_before(&self, buffer: &mut Buffer<T>, _: &W) {
        if let Some(last) = buffer.elements.back().cloned() {
            let is_far = |element: &T| (self.delta)(element, &last) >= self.threshold;
            buffer.retain(|element, _| !is_far(element));
        }
    }

    fn describe(&self) -> String {
        format!("DeltaEvictor({})", self.threshold)
    }
}

/// Runs all of an evictor's work after the window function.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "doEvictAfter")]
pub struct EvictAfter<E>(pub E);

impl<T, W, E: Evictor<T, W>> Evictor<T, W> for EvictAfter<E> {
    fn evict_after(&self, buffer: &mut Buffer<T>, window: &W) {
        self.0.evict_before(buffer, window);
        self.0.evict_after(buffer, window);
    }

    fn describe(&self) -> String {
        format!("EvictAfter({})", self.0.describe())
    }
}
