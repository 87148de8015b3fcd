//! What the model asks of each [`kind`] of assigner. The rules themselves are in the model.

use transom_assigner::{
    MergingAssigner, OrderedAssigner, RegularAssigner, RememberingAssigner, RollingAssigner,
    SessionMemory, kind,
};
use transom_core::{ConfigError, TimeWindow, Timestamp};
use transom_operator::MergeState;
use transom_operator::parts::{Blueprint, Parts};
use transom_trigger::{Environment, MergingTrigger};

use super::parts::{Pane, WindowState};
use crate::trigger_driver::TriggerData;

/// The abilities of one kind of assigner. A kind has none of them by default.
pub trait ModelKind<J: Parts> {
    /// For windows whose panes merge.
    const MERGING: Option<Merging<J>> = None;
    /// For windows that merge when they meet: their union, if they do.
    const UNITE: Option<Unite<J>> = None;
    /// For bounded sessions.
    const ORDERED: Option<Ordered<J>> = None;
    /// For rolling windows.
    const ROLLING: Option<WindowEndingAt<J>> = None;
    /// For filled windows.
    const FILLED: Option<Filled<J>> = None;
    /// For sessions under `all_or_nothing`.
    const MEMORY: Option<fn(&J::Assigner) -> SessionMemory> = None;
}

type Win<J> = <J as Parts>::Window;
type Assigner<J> = <J as Parts>::Assigner;
type Element<J> = <J as Parts>::Element;
pub(super) type WindowEndingAt<J> = fn(&Assigner<J>, Timestamp) -> Win<J>;
type Unite<J> = fn(&Assigner<J>, &Win<J>, &Win<J>) -> Option<Win<J>>;
type Join<J> = fn(&Assigner<J>, &Win<J>, &Element<J>, Timestamp) -> Option<Win<J>>;
type Merge<J> = fn(&Blueprint<J>, Vec<(Win<J>, Pane<J>)>, &Win<J>, &mut Environment) -> Pane<J>;

/// How panes merge.
pub struct Merging<J: Parts> {
    /// Fails if the job's settings rule out these windows.
    pub(super) check: fn(&Blueprint<J>) -> Result<(), ConfigError>,
    /// Merges the panes of the source windows, given in window order, into the pane of their union.
    pub(super) merge: Merge<J>,
}

/// The methods of [`OrderedAssigner`].
pub struct Ordered<J: Parts> {
    pub(super) join: Join<J>,
    pub(super) join_out_of_order: Join<J>,
    pub(super) seals: fn(&J::Assigner, &J::Element) -> bool,
}

/// The methods of [`RegularAssigner`].
pub struct Filled<J: Parts> {
    pub(super) bound: fn(&J::Assigner) -> Option<i64>,
    pub(super) next_windows: fn(&J::Assigner, Timestamp) -> Vec<J::Window>,
}

impl<J: Parts> ModelKind<J> for kind::Separate {}
impl<J: Parts> ModelKind<J> for kind::Overlapping {}

impl<J: Parts<Window = TimeWindow, Assigner: RollingAssigner>> ModelKind<J> for kind::Rolling {
    const ROLLING: Option<WindowEndingAt<J>> = Some(J::Assigner::window_ending_at);
}

impl<J: Parts<Element: Clone>> ModelKind<J> for kind::Merging
where
    J::Assigner: MergingAssigner<J::Element>,
    J::Trigger: MergingTrigger<J::Element, J::Window>,
    WindowState<J>: MergeState,
{
    const MERGING: Option<Merging<J>> = Some(Merging { check: check_trigger, merge });
    const UNITE: Option<Unite<J>> = Some(J::Assigner::merge_windows);
}

impl<J: Parts<Element: Clone, Window = TimeWindow>> ModelKind<J> for kind::Ordered
where
    J::Assigner: OrderedAssigner<J::Element>,
    J::Trigger: MergingTrigger<J::Element, TimeWindow>,
    WindowState<J>: MergeState,
{
    const MERGING: Option<Merging<J>> = Some(Merging {
        check: |job| match job.lateness {
            0 => check_trigger(job),
            _ => Err(ConfigError::OutOfBounds {
                setting: "allowed lateness",
                bounds: "0 for sessions with a maximum length or an end",
            }),
        },
        merge,
    });
    const ORDERED: Option<Ordered<J>> = Some(Ordered {
        join: J::Assigner::join,
        join_out_of_order: |assigner, open, _, time| assigner.join_out_of_order(open, time),
        seals: J::Assigner::seals,
    });
}

impl<J: Parts<Window = TimeWindow, Assigner: RegularAssigner>, K> ModelKind<J> for kind::Filled<K> {
    const FILLED: Option<Filled<J>> = Some(Filled {
        bound: J::Assigner::fill_bound,
        next_windows: |assigner, time| {
            let mut windows = Vec::new();
            assigner.next_windows(time, |window| windows.push(window));
            windows
        },
    });
}

impl<J, K> ModelKind<J> for kind::AllOrNothing<K>
where
    J: Parts<Assigner: RememberingAssigner>,
    K: ModelKind<J>,
{
    const MERGING: Option<Merging<J>> = K::MERGING;
    const UNITE: Option<Unite<J>> = K::UNITE;
    const ORDERED: Option<Ordered<J>> = K::ORDERED;
    const MEMORY: Option<fn(&J::Assigner) -> SessionMemory> = Some(J::Assigner::memory);
}

fn check_trigger<J: Parts>(job: &Blueprint<J>) -> Result<(), ConfigError>
where
    J::Trigger: MergingTrigger<J::Element, J::Window>,
{
    if job.trigger.can_merge() { Ok(()) } else { Err(ConfigError::TriggerCannotMerge) }
}

fn merge<J: Parts<Element: Clone>>(
    job: &Blueprint<J>,
    sources: Vec<(J::Window, Pane<J>)>,
    union: &J::Window,
    env: &mut Environment,
) -> Pane<J>
where
    J::Trigger: MergingTrigger<J::Element, J::Window>,
    WindowState<J>: MergeState,
{
    let (mut merged, mut triggers) = (Pane::<J>::default(), Vec::new());
    for (window, Pane { elements, trigger, state, firings, .. }) in sources {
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
