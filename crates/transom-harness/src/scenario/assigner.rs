//! The stock assigners behind one type, so that the operator is compiled once for each layout and
//! not once for each assigner and domain.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use transom_assigner::{
    DynamicSession, MergingAssigner, Session, SlicingAssigner, Sliding, Tumbling, WindowAssigner,
    kind,
};
use transom_core::{ConfigError, GlobalWindow, TimeDomain, TimeWindow, Timestamp, Window};
use transom_trigger::{DynTrigger, EventTimeTrigger, NeverTrigger, ProcessingTimeTrigger};

use super::{LIMIT, Record, ScenarioError, WindowKind, WindowSpec};

/// A window of a scenario: a time window, or `None` for the global window.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ScenarioWindow(pub Option<TimeWindow>);

impl Window for ScenarioWindow {
    fn max_timestamp(&self) -> Timestamp {
        self.0.map_or(GlobalWindow.max_timestamp(), |window| window.max_timestamp())
    }
}

impl fmt::Display for ScenarioWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(window) => window.fmt(f),
            None => GlobalWindow.fmt(f),
        }
    }
}

impl fmt::Debug for ScenarioWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Copy)]
enum Stock {
    Tumbling(Tumbling),
    Sliding(Sliding),
    Session(Session),
    DynamicSession(DynamicSession<fn(&Record) -> i64>),
    Global,
}

/// A scenario's assigner, to be run in the layout of `Kind`.
#[derive(Clone, Copy)]
pub(super) struct Assigner<Kind> {
    stock: Stock,
    domain: TimeDomain,
    kind: PhantomData<Kind>,
}

impl<Kind> Assigner<Kind> {
    pub(super) fn new(spec: &WindowSpec) -> Result<Self, ScenarioError> {
        let size = || spec.size.ok_or(ScenarioError::Missing("size"));
        let stock = match spec.kind {
            WindowKind::Tumbling => {
                Stock::Tumbling(Tumbling::new(size()?)?.with_offset(spec.offset)?)
            }
            WindowKind::Sliding => {
                let (size, slide) = (size()?, spec.slide.ok_or(ScenarioError::Missing("slide"))?);
                let limit = LIMIT.cast_signed();
                if slide > 0 && size / slide > limit {
                    return Err(ConfigError::TooManyWindows { windows: size / slide, limit }.into());
                }
                Stock::Sliding(Sliding::new(size, slide)?.with_offset(spec.offset)?)
            }
            WindowKind::Session => {
                Stock::Session(Session::new(spec.gap.ok_or(ScenarioError::Missing("gap"))?)?)
            }
            WindowKind::DynamicSession => {
                Stock::DynamicSession(DynamicSession::new(|element: &Record| element.gap))
            }
            WindowKind::Global => Stock::Global,
        };
        let domain = if spec.kind == WindowKind::Global { TimeDomain::Event } else { spec.domain };
        Ok(Self { stock, domain, kind: PhantomData })
    }
}

impl<Kind> WindowAssigner<Record> for Assigner<Kind> {
    type Window = ScenarioWindow;
    type Kind = Kind;
    type DefaultTrigger = DynTrigger<Record>;

    fn assign_windows(
        &self,
        element: &Record,
        time: Timestamp,
        mut assign: impl FnMut(ScenarioWindow),
    ) {
        // The call is dynamic so that the operator's code behind it is not compiled into each arm.
        let assign: &mut dyn FnMut(ScenarioWindow) = &mut assign;
        let assign_time = |window| assign(ScenarioWindow(Some(window)));
        match &self.stock {
            Stock::Tumbling(it) => it.assign_windows(element, time, assign_time),
            Stock::Sliding(it) => it.assign_windows(element, time, assign_time),
            Stock::Session(it) => it.assign_windows(element, time, assign_time),
            Stock::DynamicSession(it) => it.assign_windows(element, time, assign_time),
            Stock::Global => assign(ScenarioWindow(None)),
        }
    }

    fn default_trigger(&self) -> DynTrigger<Record> {
        match (self.stock, self.domain) {
            (Stock::Global, _) => DynTrigger::Never(NeverTrigger),
            (_, TimeDomain::Event) => DynTrigger::EventTime(EventTimeTrigger),
            (_, TimeDomain::Processing) => DynTrigger::ProcessingTime(ProcessingTimeTrigger),
        }
    }

    fn domain(&self) -> TimeDomain {
        self.domain
    }

    fn is_only_window(&self, window: &ScenarioWindow, time: Timestamp) -> bool {
        match (&self.stock, window) {
            (Stock::Tumbling(it), ScenarioWindow(Some(window))) => {
                WindowAssigner::<Record>::is_only_window(it, window, time)
            }
            _ => false,
        }
    }

    /// This holds for each of the stock assigners.
    fn ends_in_order(&self) -> bool {
        true
    }

    fn check(&self, element: &Record) -> Result<(), ConfigError> {
        match &self.stock {
            Stock::DynamicSession(it) => it.check(element),
            _ => Ok(()),
        }
    }
}

impl Assigner<kind::Merging> {
    fn sessions(&self) -> impl MergingAssigner<Record, Window = TimeWindow> {
        // Fixed and dynamic gaps differ only in assigning windows, so one type merges for both.
        DynamicSession::new(|element: &Record| element.gap)
    }
}

impl MergingAssigner<Record> for Assigner<kind::Merging> {
    fn merge_windows(&self, a: &ScenarioWindow, b: &ScenarioWindow) -> Option<ScenarioWindow> {
        self.sessions().merge_windows(&a.0?, &b.0?).map(|union| ScenarioWindow(Some(union)))
    }

    fn prolong(&self, open: &ScenarioWindow, new: &ScenarioWindow) -> Option<ScenarioWindow> {
        self.sessions().prolong(&open.0?, &new.0?).map(|union| ScenarioWindow(Some(union)))
    }
}

impl Assigner<kind::Overlapping> {
    fn sliding(&self) -> &impl SlicingAssigner<Record, Window = TimeWindow> {
        let Stock::Sliding(sliding) = &self.stock else {
            unreachable!("only sliding windows are run in this layout")
        };
        sliding
    }
}

impl SlicingAssigner<Record> for Assigner<kind::Overlapping> {
    fn slice_at(&self, time: Timestamp) -> Option<i64> {
        self.sliding().slice_at(time)
    }

    fn windows_of(&self, slice: i64) -> RangeInclusive<i64> {
        self.sliding().windows_of(slice)
    }

    fn slices_of(&self, window: i64) -> RangeInclusive<i64> {
        self.sliding().slices_of(window)
    }

    fn window(&self, number: i64) -> ScenarioWindow {
        ScenarioWindow(Some(self.sliding().window(number)))
    }
}
