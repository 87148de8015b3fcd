//! The traits that a job's types must implement to run in the model.

use transom_assigner::WindowAssigner;
use transom_core::Timestamp;
use transom_operator::parts::{
    Aggregating, Buffering, Contents, Evicting, Parts, Reducing, TriggerState,
};
use transom_operator::{Buffer, Emitter, WindowFunction};

use super::kinds::ModelKind;
use crate::trigger_driver::TriggerData;

/// A job that can run in the [`Model`](crate::Model): its elements are `Clone`, and its keys are
/// `Clone` and `Ord`.
#[diagnostic::on_unimplemented(
    message = "this job has no model",
    note = "the model needs `Clone` elements and `Clone + Ord` keys"
)]
pub trait Modelled:
    Parts<Element: Clone, Key: Ord + Clone, Contents: Refold<Element<Self>, Win<Self>>>
{
    /// The assigner's kind.
    #[doc(hidden)]
    type Kind: ModelKind<Self>;
}

impl<J> Modelled for J
where
    J: Parts<Element: Clone, Key: Ord + Clone, Contents: Refold<Element<J>, Win<J>>>,
    Kind<J>: ModelKind<J>,
{
    type Kind = Kind<J>;
}

type Element<J> = <J as Parts>::Element;
type Win<J> = <J as Parts>::Window;
type Kind<J> = <<J as Parts>::Assigner as WindowAssigner<Element<J>>>::Kind;
type Input<J> = <<J as Parts>::Contents as Contents<Element<J>, Win<J>>>::Result;
pub(super) type WindowState<J> =
    <<J as Parts>::Function as WindowFunction<<J as Parts>::Key, Win<J>, Input<J>>>::WindowState;
pub(super) type KeyState<J> =
    <<J as Parts>::Function as WindowFunction<<J as Parts>::Key, Win<J>, Input<J>>>::KeyState;

/// One window of one key.
pub(super) struct Pane<J: Parts> {
    pub(super) elements: Buffer<J::Element>,
    pub(super) trigger: TriggerData<TriggerState<J>>,
    pub(super) state: WindowState<J>,
    pub(super) firings: u32,
    /// Whether the window was filled in, and so fires although it has no elements.
    pub(super) filled_in: bool,
    /// The time of the element that ended a bounded session.
    pub(super) sealed_at: Option<Timestamp>,
}

impl<J: Parts> Default for Pane<J> {
    fn default() -> Self {
        let (elements, trigger, state) = Default::default();
        Self { elements, trigger, state, firings: 0, filled_in: false, sealed_at: None }
    }
}

impl<J: Parts> Pane<J> {
    /// Whether the window has anything to fire.
    pub(super) fn has_contents(&self) -> bool {
        self.filled_in || !self.elements.elements().is_empty()
    }
}

/// Passes a window function's output to a closure. For a retraction, the closure also gets the
/// retracted window.
pub(super) struct Emit<'a, W, V: ?Sized>(pub(super) &'a mut dyn FnMut(Option<&W>, &V));

impl<W, V: ?Sized> Emitter<W, V> for Emit<'_, W, V> {
    fn emit(&mut self, value: &V) {
        self.0(None, value);
    }

    fn retract(&mut self, window: &W, value: &V) {
        self.0(Some(window), value);
    }
}

/// Window contents whose result can be recomputed from the window's elements alone.
pub trait Refold<T, W>: Contents<T, W> {
    /// Whether a window that was filled in still has a result after it has fired.
    const STAYS_FILLED_IN: bool;

    /// Calls `read` with the result of `elements`.
    fn refold(&self, elements: &mut Buffer<T>, window: &W, read: impl FnOnce(&Self::Result)) {
        self.fire_elements(elements.contiguous(), window, read);
    }
}

impl<T, W, A> Refold<T, W> for Aggregating<A>
where
    Self: Contents<T, W>,
{
    const STAYS_FILLED_IN: bool = true;
}

impl<T, W, F> Refold<T, W> for Reducing<F>
where
    Self: Contents<T, W>,
{
    const STAYS_FILLED_IN: bool = false;
}

impl<T, W> Refold<T, W> for Buffering
where
    Self: Contents<T, W>,
{
    const STAYS_FILLED_IN: bool = true;
}

impl<T, W, E, C> Refold<T, W> for Evicting<E, C>
where
    Self: Contents<T, W, State = Buffer<T>>,
{
    const STAYS_FILLED_IN: bool = false;

    fn refold(&self, elements: &mut Buffer<T>, window: &W, read: impl FnOnce(&Self::Result)) {
        self.fire(elements, window, read);
    }
}
