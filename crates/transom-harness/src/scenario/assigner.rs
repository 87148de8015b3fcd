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

use super::{LIMIT, ScenarioError, Tally, WindowKind, WindowSpec};

/// A window of a scenario: a stretch of time, or `None` for the global window.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span(pub Option<TimeWindow>);

impl Window for Span {
    fn max_timestamp(&self) -> Timestamp {
        self.0.map_or(GlobalWindow.max_timestamp(), |window| window.max_timestamp())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(window) => window.fmt(f),
            None => GlobalWindow.fmt(f),
        }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Copy)]
enum Stock {
    Tumbling(Tumbling),
    Sliding(Sliding),
    Session(Session),
    DynamicSession(DynamicSession<fn(&Tally) -> i64>),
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
                Stock::DynamicSession(DynamicSession::new(|element: &Tally| element.gap))
            }
            WindowKind::Global => Stock::Global,
        };
        let domain = if spec.kind == WindowKind::Global { TimeDomain::Event } else { spec.domain };
        Ok(Self { stock, domain, kind: PhantomData })
    }
}

impl<Kind> WindowAssigner<Tally> for Assigner<Kind> {
    type Window = Span;
    type Kind = Kind;
    type DefaultTrigger = DynTrigger<Tally>;

    fn assign_windows(&self, element: &Tally, time: Timestamp, mut assign: impl FnMut(Span)) {
        // A dynamic call, or the operator's code behind it would be compiled into each arm.
        let assign: &mut dyn FnMut(Span) = &mut assign;
        let assign_time = |window| assign(Span(Some(window)));
        match &self.stock {
            Stock::Tumbling(it) => it.assign_windows(element, time, assign_time),
            Stock::Sliding(it) => it.assign_windows(element, time, assign_time),
            Stock::Session(it) => it.assign_windows(element, time, assign_time),
            Stock::DynamicSession(it) => it.assign_windows(element, time, assign_time),
            Stock::Global => assign(Span(None)),
        }
    }

    fn default_trigger(&self) -> DynTrigger<Tally> {
        match (self.stock, self.domain) {
            (Stock::Global, _) => DynTrigger::Never(NeverTrigger),
            (_, TimeDomain::Event) => DynTrigger::EventTime(EventTimeTrigger),
            (_, TimeDomain::Processing) => DynTrigger::ProcessingTime(ProcessingTimeTrigger),
        }
    }

    fn domain(&self) -> TimeDomain {
        self.domain
    }

    fn is_only_window(&self, window: &Span, time: Timestamp) -> bool {
        match (&self.stock, window) {
            (Stock::Tumbling(it), Span(Some(window))) => {
                WindowAssigner::<Tally>::is_only_window(it, window, time)
            }
            _ => false,
        }
    }

    /// As each of the stock assigners does.
    fn ends_in_order(&self) -> bool {
        true
    }

    fn check(&self, element: &Tally) -> Result<(), ConfigError> {
        match &self.stock {
            Stock::DynamicSession(it) => it.check(element),
            _ => Ok(()),
        }
    }
}

impl Assigner<kind::Merging> {
    fn sessions(&self) -> impl MergingAssigner<Tally, Window = TimeWindow> {
        // Only in assigning do a fixed and a dynamic gap differ.
        DynamicSession::new(|element: &Tally| element.gap)
    }
}

impl MergingAssigner<Tally> for Assigner<kind::Merging> {
    fn merge_windows(&self, a: &Span, b: &Span) -> Option<Span> {
        self.sessions().merge_windows(&a.0?, &b.0?).map(|union| Span(Some(union)))
    }

    fn prolong(&self, open: &Span, new: &Span) -> Option<Span> {
        self.sessions().prolong(&open.0?, &new.0?).map(|union| Span(Some(union)))
    }
}

impl Assigner<kind::Overlapping> {
    fn sliding(&self) -> &impl SlicingAssigner<Tally, Window = TimeWindow> {
        let Stock::Sliding(sliding) = &self.stock else {
            unreachable!("only sliding windows are run in this layout")
        };
        sliding
    }
}

impl SlicingAssigner<Tally> for Assigner<kind::Overlapping> {
    fn slice_at(&self, time: Timestamp) -> Option<i64> {
        self.sliding().slice_at(time)
    }

    fn windows_of(&self, slice: i64) -> RangeInclusive<i64> {
        self.sliding().windows_of(slice)
    }

    fn slices_of(&self, window: i64) -> RangeInclusive<i64> {
        self.sliding().slices_of(window)
    }

    fn window(&self, number: i64) -> Span {
        Span(Some(self.sliding().window(number)))
    }
}
