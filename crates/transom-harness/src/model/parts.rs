//! The traits that a job's types must implement to run in the model.

use transom_assigner::{MergingAssigner, WindowAssigner, kind};
use transom_core::ConfigError;
use transom_operator::parts::{
    Aggregating, Blueprint, Buffering, Contents, Evicting, Parts, Reducing, TriggerState,
};
use transom_operator::{Buffer, Emitter, MergeState, WindowFunction};
use transom_trigger::{Environment, MergingTrigger};

use crate::trigger_driver::TriggerData;

/// A job that can run in the [`Model`](crate::Model): its elements are `Clone`, its keys are `Clone
/// + Ord`, and its windows are of the separate, overlapping or merging [`kind`].
#[diagnostic::on_unimplemented(
    message = "this job has no model",
    note = "the model needs `Clone` elements and `Clone + Ord` keys",
    note = "it does not cover filled windows, or sessions with a maximum length or an end event"
)]
pub trait Modelled:
    Parts<Element: Clone, Key: Ord + Clone, Contents: Refold<Element<Self>, Win<Self>>>
{
    /// The assigner's kind.
    #[doc(hidden)]
    type Kind: Merging<Self>;
}

impl<J> Modelled for J
where
    J: Parts<Element: Clone, Key: Ord + Clone, Contents: Refold<Element<J>, Win<J>>>,
    Kind<J>: Merging<J>,
{
    type Kind = Kind<J>;
}

type Element<J> = <J as Parts>::Element;
type Win<J> = <J as Parts>::Window;
type Kind<J> = <<J as Parts>::Assigner as WindowAssigner<Element<J>>>::Kind;
type Input<J> = <<J as Parts>::Contents as Contents<Element<J>, Win<J>>>::Result;
type WindowState<J> =
    <<J as Parts>::Function as WindowFunction<<J as Parts>::Key, Win<J>, Input<J>>>::WindowState;
pub(super) type KeyState<J> =
    <<J as Parts>::Function as WindowFunction<<J as Parts>::Key, Win<J>, Input<J>>>::KeyState;

/// One window of one key.
pub struct Pane<J: Parts> {
    pub(super) elements: Buffer<J::Element>,
    pub(super) trigger: TriggerData<TriggerState<J>>,
    pub(super) state: WindowState<J>,
    pub(super) firings: u32,
}

impl<J: Parts> Default for Pane<J> {
    fn default() -> Self {
        let (elements, trigger, state) = Default::default();
        Self { elements, trigger, state, firings: 0 }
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
    /// Calls `read` with the result of `elements`.
    fn refold(&self, elements: &mut Buffer<T>, window: &W, read: impl FnOnce(&Self::Result)) {
        self.fire_elements(elements.contiguous(), window, read);
    }
}

impl<T, W, A> Refold<T, W> for Aggregating<A> where Self: Contents<T, W> {}
impl<T, W, F> Refold<T, W> for Reducing<F> where Self: Contents<T, W> {}
impl<T, W> Refold<T, W> for Buffering where Self: Contents<T, W> {}

impl<T, W, E, C> Refold<T, W> for Evicting<E, C>
where
    Self: Contents<T, W, State = Buffer<T>>,
{
    fn refold(&self, elements: &mut Buffer<T>, window: &W, read: impl FnOnce(&Self::Result)) {
        self.fire(elements, window, read);
    }
}

/// How windows of one kind merge. The defaults are for kinds that never merge.
pub trait Merging<J: Parts> {
    /// Whether they do. The bounds of such a window matter even when it is empty.
    const MERGES: bool = false;

    /// Fails if the windows merge but the trigger cannot.
    fn check(_: &Blueprint<J>) -> Result<(), ConfigError> {
        Ok(())
    }

    /// The union of two windows, if they merge.
    fn unite(_: &Blueprint<J>, _: &J::Window, _: &J::Window) -> Option<J::Window> {
        None
    }

    /// Merges the panes of the source windows, given in window order, into the pane of their union.
    fn merge(
        _: &Blueprint<J>,
        _: Vec<(J::Window, Pane<J>)>,
        _: &J::Window,
        _: &mut Environment,
    ) -> Pane<J> {
        unreachable!("these windows never unite")
    }
}

impl<J: Parts> Merging<J> for kind::Separate {}
impl<J: Parts> Merging<J> for kind::Overlapping {}

impl<J: Parts<Element: Clone>> Merging<J> for kind::Merging
where
    J::Assigner: MergingAssigner<J::Element>,
    J::Trigger: MergingTrigger<J::Element, J::Window>,
    WindowState<J>: MergeState,
{
    const MERGES: bool = true;

    fn check(job: &Blueprint<J>) -> Result<(), ConfigError> {
        if job.trigger.can_merge() { Ok(()) } else { Err(ConfigError::TriggerCannotMerge) }
    }

    fn unite(job: &Blueprint<J>, a: &J::Window, b: &J::Window) -> Option<J::Window> {
        job.assigner.merge_windows(a, b)
    }

    fn merge(
        job: &Blueprint<J>,
        sources: Vec<(J::Window, Pane<J>)>,
        union: &J::Window,
        env: &mut Environment,
    ) -> Pane<J> {
        let (mut merged, mut triggers) = (Pane::<J>::default(), Vec::new());
        for (window, Pane { elements, trigger, state, firings }) in sources {
            for (element, &timestamp) in elements.elements().iter().zip(elements.timestamps()) {
                merged.elements.push(element.clone(), timestamp);
            }
            if triggers.is_empty() {
                merged.state = state;
            } else {
                merged.state.merge(state);
            }
            merged.firings = merged.firings.max(firings);
            triggers.push((window, trigger));
        }
        merged.trigger = TriggerData::merge(&job.trigger, triggers, union, env);
        merged
    }
}
