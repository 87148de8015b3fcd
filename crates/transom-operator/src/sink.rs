use std::borrow::Borrow;
use std::fmt;

use transom_core::Timestamp;

use crate::Operator;

/// A result of one window of one key. Sinks get it by reference, as `Firing<&K, &W, &V>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Firing<K, W, V> {
    /// The key; `()` for unkeyed windows.
    pub key: K,
    /// The window.
    pub window: W,
    /// The result of the aggregate or the window function.
    pub value: V,
    /// When the window fired, relative to its end.
    pub timing: Timing,
    /// How often the window has fired since it was opened. A merged window goes on from the highest
    /// of its parts. A global window that is purged and left with no state or timer is closed, so
    /// each firing of [`tumbling_count`](crate::Windows::tumbling_count) has the index 0.
    pub index: u32,
    /// Whether this retracts an earlier firing with the same key, window and value. Only a
    /// [`changelog`](crate::Job::changelog) has retractions. A retraction has the timing and index
    /// of the firing that replaces the result.
    pub retraction: bool,
}

impl<K, W, V> Firing<K, W, V> {
    /// Borrows the firing as a sink takes it.
    pub fn borrowed<B: ?Sized>(&self) -> Firing<&K, &W, &B>
    where
        V: Borrow<B>,
    {
        let Self { ref key, ref window, ref value, timing, index, retraction } = *self;
        Firing { key, window, value: value.borrow(), timing, index, retraction }
    }
}

impl<K: Clone, W: Clone, V: ToOwned + ?Sized> Firing<&K, &W, &V> {
    /// Clones what the firing borrows.
    pub fn cloned(self) -> Firing<K, W, V::Owned> {
        let Self { key, window, value, timing, index, retraction } = self;
        let (key, window, value) = (key.clone(), window.clone(), value.to_owned());
        Firing { key, window, value, timing, index, retraction }
    }
}

/// When a window fired, relative to its last moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Timing {
    /// Before time reached the window's last moment.
    Early,
    /// As time reached the window's last moment, or at the end of input for a window that never
    /// ends.
    OnTime,
    /// After the window's last moment, within the allowed lateness.
    Late,
}

impl Timing {
    /// `early`, `on_time` or `late`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Early => "early",
            Self::OnTime => "on_time",
            Self::Late => "late",
        }
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Takes an operator's output: values `V` of windows `W` of keys `K`, and late elements `T`.
///
/// A closure `|firing: Firing<&K, &W, &V>|` is a sink that ignores late elements.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sink for this operator",
    note = "pass a `Collected`, a closure `|firing: Firing<&{K}, &{W}, &{V}>|`, or your own `Sink`",
    note = "a `Collected` keeps copies, so `{T}`, `{K}` and `{V}` must all be `Clone`"
)]
pub trait Sink<T, K, W, V: ?Sized> {
    /// Takes a result.
    fn fire(&mut self, firing: Firing<&K, &W, &V>);

    /// Takes an element that came too late, and that no window has taken.
    #[inline]
    #[doc(alias = "sideOutputLateData")]
    fn late(&mut self, _element: &T, _timestamp: Timestamp) {}
}

/// A [`Sink`] that fits the operator `O`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sink for this operator",
    note = "a `Collected` keeps copies, so the element, key and result types must all be `Clone`",
    note = "a closure `|firing: Firing<&Key, &Window, &Value>|` or your own `Sink` needs no `Clone`"
)]
pub trait SinkFor<O: Operator + ?Sized>: Sink<O::Element, O::Key, O::Window, O::Output> {}

impl<O, S> SinkFor<O> for S
where
    O: Operator + ?Sized,
    S: Sink<O::Element, O::Key, O::Window, O::Output>,
{
}

impl<T, K, W, V: ?Sized, F: FnMut(Firing<&K, &W, &V>)> Sink<T, K, W, V> for F {
    #[inline]
    fn fire(&mut self, firing: Firing<&K, &W, &V>) {
        self(firing);
    }
}

/// A sink that keeps a copy of everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collected<T, K, W, V> {
    /// The firings, in order.
    pub firings: Vec<Firing<K, W, V>>,
    /// The late elements and their timestamps, in order.
    pub late: Vec<(T, Timestamp)>,
}

impl<T, K, W, V> Default for Collected<T, K, W, V> {
    fn default() -> Self {
        Self { firings: Vec::new(), late: Vec::new() }
    }
}

impl<T: Clone, K: Clone, W: Clone, V: ToOwned + ?Sized> Sink<T, K, W, V>
    for Collected<T, K, W, V::Owned>
{
    #[inline]
    fn fire(&mut self, firing: Firing<&K, &W, &V>) {
        self.firings.push(firing.cloned());
    }

    fn late(&mut self, element: &T, timestamp: Timestamp) {
        self.late.push((element.clone(), timestamp));
    }
}
