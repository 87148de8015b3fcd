//! The builder's optional parts. Their final types are known only once the element type is.

use transom_assigner::WindowAssigner;

use crate::contents::Evicting;

/// A trigger or evictor that was given to the builder.
#[derive(Clone, Copy, Debug)]
pub struct Chosen<T>(pub(super) T);

/// No trigger was given, so the job takes its assigner's default.
#[derive(Clone, Copy, Debug)]
pub struct DefaultTrigger;

/// No evictor was given.
#[derive(Clone, Copy, Debug)]
pub struct NoEvictor;

/// [`DefaultTrigger`] or [`Chosen`].
pub trait TriggerChoice<T, A> {
    /// The job's trigger.
    type Trigger;

    /// Returns the job's trigger.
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
    /// The job's contents, if they would be `C` without an evictor.
    type Contents<C>;

    /// Wraps `inner` in the evictor, if there is one.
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
