//! The types of a job, bundled in one trait so that the engine has one type parameter and not
//! seven.

use transom_assigner::WindowAssigner;
use transom_core::{ConfigError, Window};
use transom_trigger::Trigger;

use super::row::{OpenWindows, Pane};
use super::{Layout, Rules};
use crate::contents::Contents;
use crate::key::KeySelector;
use crate::observer::Observer;
use crate::{Sink, WindowFunction};

/// The types that make up a [`Job`](crate::Job).
#[expect(missing_docs, reason = "each type is the job's part of that name")]
pub trait Parts: Sized {
    type Element;
    type Key;
    type Window: Window;
    type KeySelector: KeySelector<Self::Element, Key = Self::Key>;
    type Assigner: WindowAssigner<Self::Element, Window = Self::Window>;
    type Trigger: Trigger<Self::Element, Self::Window>;
    type Contents: Contents<Self::Element, Self::Window>;
    type Function: WindowFunction<Self::Key, Self::Window, Input<Self>>;
    type Observer: Observer<Self::Key, Self::Window>;

    /// Takes the job apart, unless one of its settings is wrong.
    fn assemble(self) -> Result<Assembly<Self>, ConfigError>;
}

/// A job that can run: its [`Parts`] have what their kind of window needs, such as merging.
pub trait Plan: Parts {
    /// The assigner's kind, which decides how windows are stored.
    type Layout: Layout<Self>;
}

type Kind<P> = <<P as Parts>::Assigner as WindowAssigner<Element<P>>>::Kind;

impl<P: Parts> Plan for P
where
    Kind<P>: Layout<P>,
{
    type Layout = Kind<P>;
}

type Assembly<P> = (<P as Parts>::KeySelector, <P as Parts>::Assigner, Rules<P>);
type Element<P> = <P as Parts>::Element;
type Win<P> = <P as Parts>::Window;
type Input<P> = <<P as Parts>::Contents as Contents<Element<P>, Win<P>>>::Result;

/// What a window of the job stores of its elements.
pub type ContentsState<P> = <<P as Parts>::Contents as Contents<Element<P>, Win<P>>>::State;

/// What the job's trigger stores for a window.
pub type TriggerState<P> = <<P as Parts>::Trigger as Trigger<Element<P>, Win<P>>>::State;

/// The value of the job's firings.
pub type Output<P> =
    <<P as Parts>::Function as WindowFunction<<P as Parts>::Key, Win<P>, Input<P>>>::Output;

pub(super) type WindowState<P> =
    <<P as Parts>::Function as WindowFunction<<P as Parts>::Key, Win<P>, Input<P>>>::WindowState;

pub(super) type KeyState<P> =
    <<P as Parts>::Function as WindowFunction<<P as Parts>::Key, Win<P>, Input<P>>>::KeyState;

pub(super) type PaneOf<P> = Pane<ContentsState<P>, TriggerState<P>, WindowState<P>>;

pub(super) type OpenWindowsOf<P> = OpenWindows<Win<P>, PaneOf<P>, KeyState<P>>;

pub(super) type Shared<P> = <<P as Plan>::Layout as Layout<P>>::Shared;

/// All that the job stores besides its keys and its contents.
#[cfg(feature = "serde")]
pub(crate) type OtherState<P> = (Win<P>, TriggerState<P>, WindowState<P>, KeyState<P>, Shared<P>);

/// A sink for the job.
pub trait Out<P: Parts>: Sink<P::Element, P::Key, P::Window, Output<P>> {}

impl<P: Parts, S: Sink<P::Element, P::Key, P::Window, Output<P>>> Out<P> for S {}
