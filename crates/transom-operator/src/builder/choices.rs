//! The optional parts of a builder, which take their final type once the element's is known.

use transom_assigner::WindowAssigner;

use crate::contents::Evicting;

/// A trigger or evictor that the job names.
#[derive(Clone, Copy, Debug)]
pub struct Chosen<T>(pub(super) T);

/// The job names no trigger.
#[derive(Clone, Copy, Debug)]
pub struct DefaultTrigger;

/// The job names no evictor.
#[derive(Clone, Copy, Debug)]
pub struct NoEvictor;

/// [`DefaultTrigger`] or [`Chosen`].
pub trait TriggerChoice<T, A> {
    /// The job's trigger.
    type Trigger;

    /// Makes it.
    fn into_trigger(self, assigner: &A) -> Self::Trigger;
}

impl<T, A: WindowAssigner<T>> TriggerChoice<T, A> for DefaultTrigger {
    type Trigger = A::DefaultTrigger;

    fn into_trigger(self, assigner: &A) -> A::DefaultTrigger {
        assigner.default_trigger()
    }
}

impl<T, A, Trigger> TriggerChoice<T, A> for Chosen<Trigger> {
    type Trigger = Trigger;

    fn into_trigger(self, _: &A) -> Trigger {
        self.0
    }
}

/// [`NoEvictor`] or [`Chosen`].
pub trait EvictorChoice {
    /// The job's contents, given that its function wants `C`.
    type Contents<C>;

    /// Makes them.
    fn into_contents<C>(self, inner: C) -> Self::Contents<C>;
}

impl EvictorChoice for NoEvictor {
    type Contents<C> = C;

    fn into_contents<C>(self, inner: C) -> C {
        inner
    }
}

impl<E> EvictorChoice for Chosen<E> {
    type Contents<C> = Evicting<E, C>;

    fn into_contents<C>(self, inner: C) -> Evicting<E, C> {
        Evicting { evictor: self.0, inner }
    }
}
