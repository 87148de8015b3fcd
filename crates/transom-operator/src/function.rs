use transom_core::{PerDomain, TimeDomain, Timestamp, default_description};

use crate::Timing;

/// Turns a firing window into any number of results.
///
/// `Input` is the result of the job's aggregate or reduce function, or else `[T]`, all of the
/// window's elements. For one result and no state, pass a closure to [`apply`](crate::Job::apply).
///
/// ```
/// use transom_core::TimeWindow;
/// use transom_operator::{Collected, Emitter, Operator, WindowContext, WindowFunction, Windows};
///
/// /// Reports a window only if it beats all earlier windows of its key.
/// struct Records;
///
/// impl<K> WindowFunction<K, TimeWindow, u32> for Records {
///     type Output = u32;
///     type WindowState = ();
///     type KeyState = u32;
///
///     fn process(
///         &mut self,
///         total: &u32,
///         ctx: &mut WindowContext<'_, K, TimeWindow, (), u32>,
///         out: &mut impl Emitter<TimeWindow, u32>,
///     ) {
///         if total > ctx.key_state {
///             *ctx.key_state = *total;
///             out.emit(total);
///         }
///     }
/// }
///
/// let mut records = Windows::tumbling(10).reduce(|a: u32, b: &u32| a + b).process(Records).build()?;
/// let mut out = Collected::default();
/// for (amount, time) in [(5, 0), (3, 10), (4, 20), (4, 21)] {
///     records.push(amount, time, &mut out)?;
/// }
/// records.finish(&mut out)?;
/// assert_eq!(Vec::from_iter(out.firings.iter().map(|firing| firing.value)), [5, 8]);
/// # Ok::<(), transom_operator::Error>(())
/// ```
#[doc(alias = "ProcessWindowFunction")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a window function of `{Input}`",
    note = "implement `WindowFunction<{K}, {W}, {Input}>` for it, or pass a closure to `apply`"
)]
pub trait WindowFunction<K, W, Input: ?Sized> {
    /// The type of the values that the function emits.
    type Output: ?Sized;
    /// The function's state for each window, kept until the window is cleaned up. For merging
    /// windows it must implement [`MergeState`].
    type WindowState: Default;
    /// The function's state for each key, kept across windows. A key is forgotten once it has no
    /// open window and this state equals its default.
    ///
    /// [`key_state_ttl`](crate::Job::key_state_ttl) resets it after a time.
    type KeyState: Default + PartialEq;

    /// Called for each firing.
    fn process(
        &mut self,
        input: &Input,
        ctx: &mut WindowContext<'_, K, W, Self::WindowState, Self::KeyState>,
        out: &mut impl Emitter<W, Self::Output>,
    );

    /// Describes this part of the job and its settings. A snapshot restores only into a job with
    /// the same description. The default says only that the part is a custom one, so that its type
    /// can be renamed.
    fn describe(&self) -> String {
        default_description::<Self>()
    }

    /// Called when a window is cleaned up, just before its state is dropped.
    #[inline]
    fn clear(&mut self, _ctx: &mut WindowContext<'_, K, W, Self::WindowState, Self::KeyState>) {}

    /// Whether a window's `state` means the same as the default state. A window that never expires
    /// is dropped, without a call of [`clear`](Self::clear), once it has no elements, no timers and
    /// only empty state. The default is true only for a state without fields.
    #[inline]
    fn is_empty_state(&self, _state: &Self::WindowState) -> bool {
        size_of::<Self::WindowState>() == 0
    }

    /// The earliest [`max_timestamp`](transom_core::Window::max_timestamp) of the windows that a
    /// later firing may [`retract`](Emitter::retract), given a window's state. It holds back the
    /// [output watermark](crate::Operator::output_watermark). Only a function that retracts the
    /// results of windows that have merged away needs to implement it.
    #[inline]
    fn oldest_retractable(&self, _state: &Self::WindowState) -> Option<Timestamp> {
        None
    }

    /// Resets a key's `state` if its time has come, and says by when to ask again, if ever. `woken`
    /// is the time up to which the key's timers have just run.
    ///
    /// [`key_state_ttl`](crate::Job::key_state_ttl) implements it. A function that wraps another
    /// should forward the call.
    #[inline(always)]
    fn expire(
        &self,
        _state: &mut Self::KeyState,
        _woken: Option<(TimeDomain, Timestamp)>,
        _now: PerDomain<Timestamp>,
    ) -> Option<PerDomain<Option<Timestamp>>> {
        None
    }

    /// Copies of its state, on which a [`lookup`](crate::Operator::lookup) calls
    /// [`process`](Self::process). The default has them only for states without fields. For others,
    /// write `Some((window_state.clone(), key_state.clone()))`.
    fn copy_state(
        &self,
        _window_state: &Self::WindowState,
        _key_state: &Self::KeyState,
    ) -> Option<(Self::WindowState, Self::KeyState)> {
        (size_of::<(Self::WindowState, Self::KeyState)>() == 0).then(Default::default)
    }
}

/// Takes the results `V` of a [`WindowFunction`].
#[doc(alias = "Collector")]
pub trait Emitter<W, V: ?Sized> {
    /// Emits a value of the window that is firing.
    fn emit(&mut self, value: &V);

    /// Takes back a value that was emitted for `window`, which may since have merged away.
    fn retract(&mut self, window: &W, value: &V);
}

/// What a [`WindowFunction`] knows about a firing.
#[derive(Debug)]
#[non_exhaustive]
pub struct WindowContext<'a, K, W, WindowState, KeyState> {
    /// The key.
    pub key: &'a K,
    /// The window.
    pub window: &'a W,
    /// See [`Firing::timing`](crate::Firing::timing).
    pub timing: Timing,
    /// See [`Firing::index`](crate::Firing::index).
    pub index: u32,
    /// Whether the contents are dropped after this call.
    pub purges: bool,
    /// The watermark and the clock.
    pub now: PerDomain<Timestamp>,
    /// The function's state for this key and window.
    #[doc(alias = "windowState")]
    pub window_state: &'a mut WindowState,
    /// The function's state for this key.
    #[doc(alias = "globalState")]
    pub key_state: &'a mut KeyState,
}

impl<'a, K, W, WindowState, KeyState> WindowContext<'a, K, W, WindowState, KeyState> {
    /// Creates a context. Only code that calls window functions needs this.
    pub fn new(
        (key, window): (&'a K, &'a W),
        (timing, index, purges): (Timing, u32, bool),
        now: PerDomain<Timestamp>,
        window_state: &'a mut WindowState,
        key_state: &'a mut KeyState,
    ) -> Self {
        Self { key, window, timing, index, purges, now, window_state, key_state }
    }

    /// The context for a wrapped function whose per-window state is a `part` of this one.
    pub fn nested<Inner>(
        &mut self,
        part: impl FnOnce(&mut WindowState) -> &mut Inner,
    ) -> WindowContext<'_, K, W, Inner, KeyState> {
        let Self { key, window, timing, index, purges, now, .. } = *self;
        let (window_state, key_state) = (part(self.window_state), &mut *self.key_state);
        WindowContext { key, window, timing, index, purges, now, window_state, key_state }
    }
}

/// Per-window state that can be merged when its windows merge.
#[diagnostic::on_unimplemented(
    message = "the window function's per-window state `{Self}` cannot merge",
    label = "these windows merge",
    note = "implement `MergeState` for it, on a type of your own if need be"
)]
pub trait MergeState {
    /// Adds the state of a later window.
    fn merge(&mut self, later: Self);
}

impl MergeState for () {
    #[inline]
    fn merge(&mut self, (): ()) {}
}

impl<T> MergeState for Vec<T> {
    fn merge(&mut self, later: Self) {
        self.extend(later);
    }
}

/// The default window function, which emits its input.
#[derive(Clone, Copy, Debug)]
pub struct PassThrough;

impl<K, W, Input: ?Sized> WindowFunction<K, W, Input> for PassThrough {
    type Output = Input;
    type WindowState = ();
    type KeyState = ();

    #[inline]
    fn process(
        &mut self,
        input: &Input,
        _: &mut WindowContext<'_, K, W, (), ()>,
        out: &mut impl Emitter<W, Input>,
    ) {
        out.emit(input);
    }

    fn describe(&self) -> String {
        "PassThrough".to_owned()
    }
}

/// The window function of [`apply`](crate::Job::apply).
#[derive(Clone, Copy, Debug)]
pub struct Apply<F>(pub(crate) F);

impl<K, W, Input: ?Sized, V, F: FnMut(&K, &W, &Input) -> V> WindowFunction<K, W, Input>
    for Apply<F>
{
    type Output = V;
    type WindowState = ();
    type KeyState = ();

    #[inline]
    fn process(
        &mut self,
        input: &Input,
        ctx: &mut WindowContext<'_, K, W, (), ()>,
        out: &mut impl Emitter<W, V>,
    ) {
        out.emit(&self.0(ctx.key, ctx.window, input));
    }

    fn describe(&self) -> String {
        "Apply".to_owned()
    }
}
