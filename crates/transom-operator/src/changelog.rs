use std::borrow::Borrow;

use transom_core::{PerDomain, TimeDomain, Timestamp, Window};

use crate::{Emitter, MergeState, WindowContext, WindowFunction};

/// The window function of [`changelog`](crate::Job::changelog).
#[derive(Clone, Copy, Debug)]
pub struct Changelog<F>(pub(crate) F);

/// The per-window state of a [`Changelog`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ChangelogState<S, W, V> {
    inner: S,
    /// The results that have been emitted and not retracted, by this window and by those that have
    /// merged into it.
    standing: Vec<(W, V)>,
}

impl<S: Default, W, V> Default for ChangelogState<S, W, V> {
    fn default() -> Self {
        Self { inner: S::default(), standing: Vec::new() }
    }
}

impl<S: MergeState, W, V> MergeState for ChangelogState<S, W, V> {
    fn merge(&mut self, later: Self) {
        self.inner.merge(later.inner);
        self.standing.extend(later.standing);
    }
}

impl<K, W: Window, Input: ?Sized, F> WindowFunction<K, W, Input> for Changelog<F>
where
    F: WindowFunction<K, W, Input, Output: ToOwned>,
{
    type Output = F::Output;
    type WindowState = ChangelogState<F::WindowState, W, <F::Output as ToOwned>::Owned>;
    type KeyState = F::KeyState;

    fn process(
        &mut self,
        input: &Input,
        ctx: &mut WindowContext<'_, K, W, Self::WindowState, F::KeyState>,
        out: &mut impl Emitter<W, F::Output>,
    ) {
        let mut standing = std::mem::take(&mut ctx.window_state.standing);
        for (window, value) in standing.drain(..) {
            out.retract(&window, value.borrow());
        }
        let standing_out = (!ctx.purges).then_some(&mut standing);
        let out = &mut Recorder { window: ctx.window, standing: standing_out, out };
        self.0.process(input, &mut ctx.nested(|state| &mut state.inner), out);
        ctx.window_state.standing = standing;
    }

    fn clear(&mut self, ctx: &mut WindowContext<'_, K, W, Self::WindowState, F::KeyState>) {
        self.0.clear(&mut ctx.nested(|state| &mut state.inner));
    }

    #[inline]
    fn is_empty_state(&self, state: &Self::WindowState) -> bool {
        state.standing.is_empty() && self.0.is_empty_state(&state.inner)
    }

    #[inline]
    fn oldest_retractable(&self, state: &Self::WindowState) -> Option<Timestamp> {
        state.standing.iter().map(|(window, _)| window.max_timestamp()).min()
    }

    #[inline(always)]
    fn expire(
        &self,
        state: &mut F::KeyState,
        woken: Option<(TimeDomain, Timestamp)>,
        now: PerDomain<Timestamp>,
    ) -> Option<PerDomain<Option<Timestamp>>> {
        self.0.expire(state, woken, now)
    }

    /// The copy has nothing to retract, so a lookup gives only the current results.
    fn copy_state(
        &self,
        window_state: &Self::WindowState,
        key_state: &F::KeyState,
    ) -> Option<(Self::WindowState, F::KeyState)> {
        let (inner, key_state) = self.0.copy_state(&window_state.inner, key_state)?;
        Some((ChangelogState { inner, standing: Vec::new() }, key_state))
    }

    fn describe(&self) -> String {
        format!("Changelog({})", self.0.describe())
    }
}

struct Recorder<'a, W, V, Out> {
    window: &'a W,
    standing: Option<&'a mut Vec<(W, V)>>,
    out: &'a mut Out,
}

impl<W: Clone, V: ToOwned + ?Sized, Out: Emitter<W, V>> Emitter<W, V>
    for Recorder<'_, W, V::Owned, Out>
{
    fn emit(&mut self, value: &V) {
        if let Some(standing) = &mut self.standing {
            standing.reserve_exact(usize::from(standing.is_empty()));
            standing.push((self.window.clone(), value.to_owned()));
        }
        self.out.emit(value);
    }

    /// Does nothing, because all earlier results of the wrapped function have just been retracted.
    fn retract(&mut self, _: &W, _: &V) {}
}
