//! How long a [`KeyedState`] keeps what is written to it.

use transom_core::{ConfigError, IntoMillis, TimeDomain, Timestamp};

use crate::kind::StateKind;
use crate::{Backend, HeapBackend, KeyedState, Row, StateRow, Wake};

/// The domain in which expiry is scheduled. The caller decides what the time means.
const DOMAIN: TimeDomain = TimeDomain::Processing;

/// [`Forever`] or [`Ttl`], for states `S` in namespaces `N`.
pub trait Lifetime<N, S> {
    /// What the backend stores for a key.
    type Row: StateRow;

    #[doc(hidden)]
    fn states(row: &Self::Row) -> &Row<N, S>;

    #[doc(hidden)]
    fn states_mut(row: &mut Self::Row) -> &mut Row<N, S>;

    /// Records that `namespace` is being written.
    #[doc(hidden)]
    #[inline]
    fn renew(&self, _row: &mut Self::Row, _namespace: &N) {}

    /// When the row's next state expires.
    #[doc(hidden)]
    #[inline]
    fn wake(&self, _row: &Self::Row) -> Wake {
        Wake::default()
    }

    /// The time, if states expire.
    #[doc(hidden)]
    fn now(&self) -> Option<Timestamp> {
        None
    }

    /// Moves the time forward, and expires nothing.
    #[doc(hidden)]
    fn move_to(&mut self, _now: Timestamp) {}
}

/// State stays until it is cleared, and no times are stored.
#[derive(Clone, Copy, Debug)]
pub struct Forever;

impl<N, S> Lifetime<N, S> for Forever {
    type Row = Row<N, S>;

    #[inline]
    fn states(row: &Row<N, S>) -> &Row<N, S> {
        row
    }

    #[inline]
    fn states_mut(row: &mut Row<N, S>) -> &mut Row<N, S> {
        row
    }
}

/// The state of a key and namespace expires a fixed time after it was last written.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "StateTtlConfig")]
pub struct Ttl {
    length: i64,
    now: Timestamp,
}

impl Ttl {
    /// A time to live of `length`, for a state whose time starts at `now`.
    pub fn new(length: impl IntoMillis, now: Timestamp) -> Result<Self, ConfigError> {
        Ok(Self { length: length.positive_millis("time to live")?, now })
    }

    fn expiry(&self, written: Timestamp) -> Timestamp {
        written.saturating_add(self.length)
    }
}

/// The states of one key, and when each was last written. The time of a state that was cleared
/// stays until it expires.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ExpiringRow<N: Ord, S> {
    states: Row<N, S>,
    written: Row<N, Timestamp>,
    /// The entries of `written`, in the order in which they expire.
    by_time: Row<(Timestamp, N), ()>,
}

impl<N: Ord, S> Default for ExpiringRow<N, S> {
    fn default() -> Self {
        Self { states: Row::new(), written: Row::new(), by_time: Row::new() }
    }
}

impl<N: Ord, S> StateRow for ExpiringRow<N, S> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.states.is_empty()
    }
}

#[cfg(feature = "serde")]
impl<N, S> crate::Fields for ExpiringRow<N, S>
where
    N: Ord + Clone + serde::Serialize + serde::de::DeserializeOwned,
    S: serde::Serialize + serde::de::DeserializeOwned,
{
    fn is_long(&self) -> bool {
        self.states.is_long() || self.written.is_long() || self.by_time.is_long()
    }

    fn visit_fields(&mut self, visitor: &mut impl crate::FieldVisitor) {
        visitor.list(&mut self.states);
        visitor.list(&mut self.written);
        visitor.list(&mut self.by_time);
    }
}

impl<N: Ord + Clone, S> Lifetime<N, S> for Ttl {
    type Row = ExpiringRow<N, S>;

    #[inline]
    fn states(row: &Self::Row) -> &Row<N, S> {
        &row.states
    }

    #[inline]
    fn states_mut(row: &mut Self::Row) -> &mut Row<N, S> {
        &mut row.states
    }

    fn renew(&self, row: &mut Self::Row, namespace: &N) {
        match row.written.insert(namespace.clone(), self.now) {
            Some(before) if before == self.now => return,
            Some(before) => row.by_time.delete(&(before, namespace.clone())),
            None => {}
        }
        row.by_time.insert((self.now, namespace.clone()), ());
    }

    #[inline]
    fn wake(&self, row: &Self::Row) -> Wake {
        Wake::only(DOMAIN, row.by_time.first().map(|(&(written, _), ())| self.expiry(written)))
    }

    fn now(&self) -> Option<Timestamp> {
        Some(self.now)
    }

    fn move_to(&mut self, now: Timestamp) {
        self.now = self.now.max(now);
    }
}

/// A [`KeyedState`] of any kind with a time to live. It has all the methods of its kind.
///
/// Setting, adding and merging renew the state of a namespace, and reading and removing do not. A
/// list or a map expires as a whole.
pub type ExpiringState<K, N, Kind, B = HeapBackend<K, ExpiringRow<N, <Kind as StateKind>::State>>> =
    KeyedState<K, N, Kind, B, Ttl>;

impl<K, N: Ord, Kind: StateKind> ExpiringState<K, N, Kind> {
    /// Empty state on the heap.
    pub fn expiring(kind: Kind, ttl: Ttl) -> Self {
        Self::with_lifetime(kind, HeapBackend::default(), ttl)
    }
}

impl<K, N: Ord + Clone, Kind: StateKind, B> ExpiringState<K, N, Kind, B>
where
    B: Backend<K, ExpiringRow<N, Kind::State>>,
{
    /// Moves the time forward to `now`, and removes each state that was last written a whole time to
    /// live ago. It visits only the keys that are due. The time may be a clock or a watermark.
    pub fn advance(&mut self, now: Timestamp) -> Result<(), B::Error> {
        let Self { backend, lifetime: ttl, .. } = self;
        ttl.now = ttl.now.max(now);
        backend.wake_due(DOMAIN, ttl.now, |_, _, row| {
            while let Some((oldest, ())) = row.by_time.first()
                && ttl.expiry(oldest.0) <= ttl.now
            {
                let oldest = oldest.clone();
                row.states.delete(&oldest.1);
                row.written.delete(&oldest.1);
                row.by_time.delete(&oldest);
            }
            Lifetime::<N, Kind::State>::wake(ttl, row)
        })
    }
}
