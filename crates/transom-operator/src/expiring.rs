//! A time to live for the state that a window function keeps for each key.

use transom_core::{PerDomain, TimeDomain, Timestamp, Window};

use crate::{Emitter, Timing, WindowContext, WindowFunction};

/// The window function of [`key_state_ttl`](crate::Job::key_state_ttl).
#[derive(Clone, Copy, Debug)]
pub struct Expiring<F> {
    pub(crate) function: F,
    pub(crate) domain: TimeDomain,
    pub(crate) ttl: i64,
    /// The allowed lateness, if the windows are in `domain` too.
    pub(crate) lateness: Option<i64>,
}

/// The per-key state of an [`Expiring`] function.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ExpiringKeyState<S> {
    inner: S,
    /// When the time to live began. [`Timestamp::MIN`] stands for the first watermark, which is
    /// still to come.
    since: Timestamp,
}

/// The time is left out, so that a key whose inner state is the default is forgotten at once.
impl<S: PartialEq> PartialEq for ExpiringKeyState<S> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.inner == other.inner
    }
}

impl<F> Expiring<F> {
    /// Calls the inner function. The time to live begins if the state was unset, or if `renews`.
    #[inline]
    fn call<K, W: Window, WindowState, S: Default + PartialEq>(
        &mut self,
        ctx: &mut WindowContext<'_, K, W, WindowState, ExpiringKeyState<S>>,
        renews: bool,
        call: impl FnOnce(&mut F, &mut WindowContext<'_, K, W, WindowState, S>),
    ) {
        let WindowContext { key, window, timing, index, purges, now, .. } = *ctx;
        // The watermark may have jumped far beyond the timer that fires the window.
        let last = window.max_timestamp();
        let time = match self.lateness.filter(|_| last != Timestamp::MAX) {
            Some(lateness) if timing == Timing::Late => {
                now[self.domain].min(last.saturating_add(lateness))
            }
            Some(_) => last,
            None => now[self.domain],
        };
        let ExpiringKeyState { inner, since } = ctx.key_state;
        if *inner == S::default() {
            *since = time;
        } else if renews {
            *since = time.max(*since);
        }
        let (place, firing) = ((key, window), (timing, index, purges));
        call(
            &mut self.function,
            &mut WindowContext::new(place, firing, now, ctx.window_state, inner),
        );
    }
}

impl<K, W: Window, Input: ?Sized, F: WindowFunction<K, W, Input>> WindowFunction<K, W, Input>
    for Expiring<F>
{
    type Output = F::Output;
    type WindowState = F::WindowState;
    type KeyState = ExpiringKeyState<F::KeyState>;

    #[inline]
    fn process(
        &mut self,
        input: &Input,
        ctx: &mut WindowContext<'_, K, W, F::WindowState, Self::KeyState>,
        out: &mut impl Emitter<W, F::Output>,
    ) {
        self.call(ctx, true, |function, ctx| function.process(input, ctx, out));
    }

    #[inline]
    fn clear(&mut self, ctx: &mut WindowContext<'_, K, W, F::WindowState, Self::KeyState>) {
        self.call(ctx, false, |function, ctx| function.clear(ctx));
    }

    #[inline]
    fn expire(
        &self,
        state: &mut Self::KeyState,
        woken: Option<(TimeDomain, Timestamp)>,
        now: PerDomain<Timestamp>,
    ) -> Option<PerDomain<Option<Timestamp>>> {
        let mut next = self.function.expire(&mut state.inner, woken, now).unwrap_or_default();
        if state.inner == F::KeyState::default() {
            return None;
        }
        if state.since == Timestamp::MIN {
            state.since = now[self.domain];
        }
        let ttl = if state.since == Timestamp::MIN { 1 } else { self.ttl };
        let expiry = state.since.saturating_add(ttl);
        if woken.is_some_and(|(domain, until)| domain == self.domain && expiry <= until) {
            state.inner = F::KeyState::default();
            return None;
        }
        next[self.domain] = Some(next[self.domain].map_or(expiry, |time| time.min(expiry)));
        Some(next)
    }

    #[inline]
    fn is_empty_state(&self, state: &F::WindowState) -> bool {
        self.function.is_empty_state(state)
    }

    #[inline]
    fn oldest_retractable(&self, state: &F::WindowState) -> Option<Timestamp> {
        self.function.oldest_retractable(state)
    }

    fn copy_state(
        &self,
        window_state: &F::WindowState,
        key_state: &Self::KeyState,
    ) -> Option<(F::WindowState, Self::KeyState)> {
        let (window_state, inner) = self.function.copy_state(window_state, &key_state.inner)?;
        Some((window_state, ExpiringKeyState { inner, since: key_state.since }))
    }

    /// The length is left out, so that a restored job may have another.
    fn describe(&self) -> String {
        format!("Expiring({}, in {})", self.function.describe(), self.domain)
    }
}
