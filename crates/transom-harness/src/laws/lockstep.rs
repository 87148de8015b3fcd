//! Running an operator and a model on one script, and comparing them after each call.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::mem;

use transom_core::{TimeDomain, Timestamp, Window};
use transom_operator::{Collected, Error, Firing, Operator, Timing};

use super::Comparison;
use super::search::Verdict;
use crate::diff::{diff, lines};
use crate::{Inspect, Step};

const KEYS_LOOKED_UP: usize = 3;

pub(super) type Value<O> = <<O as Operator>::Output as ToOwned>::Owned;
type Out<O> =
    Collected<<O as Operator>::Element, <O as Operator>::Key, <O as Operator>::Window, Value<O>>;

/// An operator whose behaviour can be compared and printed.
pub trait Comparable:
    Inspect<
        Element: Clone + Debug,
        Key: Ord + Clone + Debug,
        Output: ToOwned<Owned: Debug>,
        TriggerState: Debug,
    >
{
}

impl<O> Comparable for O where
    O: Inspect<
            Element: Clone + Debug,
            Key: Ord + Clone + Debug,
            Output: ToOwned<Owned: Debug>,
            TriggerState: Debug,
        >
{
}

/// Runs `script` on both operators. Elements are pushed singly if `batch` is 1, and otherwise by
/// `push_batch`, up to `batch` at a time. After each advance of time and each run of elements, the
/// operator is replaced by what `replace` makes of it.
pub(super) fn lockstep<O, M>(
    mut operator: O,
    mut model: M,
    script: &[Step<O::Element>],
    batch: usize,
    replace: impl Fn(O) -> Result<O, String>,
    comparison: &impl Comparison<Value<O>>,
) -> Verdict
where
    O: Comparable,
    M: Comparable<Element = O::Element, Key = O::Key, Window = O::Window, Output = O::Output>,
{
    // Lookups are slow in the model, and the size of batches does not affect them.
    let looks_up = batch == usize::MAX;
    // `call` looks up the timestamps of a batch by the elements' addresses. Zero-sized elements all
    // have the same address, so they are pushed singly.
    let batch = if size_of::<O::Element>() == 0 { 1 } else { batch };
    let runs = script.chunk_by(|a, b| matches!((a, b), (Step::Element(..), Step::Element(..))));
    let mut taken = 0;
    for run in runs {
        let mut calls = run.chunks(batch).peekable();
        while let Some(steps) = calls.next() {
            taken += steps.len();
            let at = |evidence| format!("after step {}, {evidence}", taken - 1);
            let promised = operator.output_watermark();
            let (expected, actual) =
                (call(&mut model, steps, batch), call(&mut operator, steps, batch));
            check_output_watermark::<O>(promised, &actual.1).map_err(at)?;
            same_output::<O>(expected, actual, comparison).map_err(at)?;
            if calls.peek().is_none() {
                operator = replace(operator).map_err(at)?;
                if looks_up {
                    same_lookups(&mut model, &mut operator, comparison).map_err(at)?;
                }
                same_state(&mut model, &mut operator).map_err(at)?;
            }
        }
    }
    Ok(())
}

fn call<O: Comparable>(
    operator: &mut O,
    steps: &[Step<O::Element>],
    batch: usize,
) -> (Result<(), Error>, Out<O>) {
    let mut out = Collected::default();
    if batch == 1 || !matches!(steps[0], Step::Element(..)) {
        return (steps[0].apply(operator, &mut out), out);
    }
    let (elements, timestamps): (Vec<_>, Vec<Timestamp>) = (steps.iter().cloned())
        .filter_map(|step| if let Step::Element(it, time) = step { Some((it, time)) } else { None })
        .unzip();
    let timestamp_of = |it: &_| timestamps[elements.element_offset(it).expect("one of the batch")];
    (operator.push_batch(&elements, timestamp_of, &mut out), out)
}

/// No firing may be at or behind the output watermark that the operator gave before the call.
fn check_output_watermark<O: Comparable>(output_watermark: Timestamp, out: &Out<O>) -> Verdict {
    let mut windows = out.firings.iter().map(|firing| &firing.window);
    match windows.find(|window| window.max_timestamp() <= output_watermark) {
        Some(window) if output_watermark > Timestamp::MIN => {
            Err(format!("{window:?} fires behind the output watermark {output_watermark}"))
        }
        _ => Ok(()),
    }
}

fn same_output<O: Comparable>(
    (expected_result, mut expected): (Result<(), Error>, Out<O>),
    (actual_result, mut actual): (Result<(), Error>, Out<O>),
    comparison: &impl Comparison<Value<O>>,
) -> Verdict {
    same_debug("errors", expected_result.err().as_slice(), actual_result.err().as_slice())?;
    same_debug("late elements", &expected.late, &actual.late)?;

    // Keys that are due at the same time may come in any order, but time must not go back.
    let [expected_ends, actual_ends] = [&expected, &actual].map(|out| {
        let on_time = out.firings.iter().filter(|it| it.timing == Timing::OnTime && !it.retraction);
        Vec::from_iter(on_time.map(|firing| firing.window.max_timestamp()))
    });
    let [expected, actual] = [&mut expected, &mut actual].map(|out| {
        out.firings.sort_by(|a, b| a.key.cmp(&b.key));
        mem::take(&mut out.firings)
    });
    let same = |(a, b): (&Firing<_, _, _>, &Firing<_, _, _>)| {
        (&a.key, &a.window, a.timing, a.index, a.retraction)
            == (&b.key, &b.window, b.timing, b.index, b.retraction)
            && comparison.same(&a.value, &b.value)
    };
    if expected.len() != actual.len() || !expected.iter().zip(&actual).all(same) {
        return differ("firings", &expected, &actual);
    }
    same_debug("times of the on-time firings", &expected_ends, &actual_ends)
}

/// Looks up the first few keys that have open windows, if both operators can.
fn same_lookups<O, M>(
    model: &mut M,
    operator: &mut O,
    comparison: &impl Comparison<Value<O>>,
) -> Verdict
where
    O: Comparable,
    M: Comparable<Element = O::Element, Key = O::Key, Window = O::Window, Output = O::Output>,
{
    let mut keys = BTreeSet::new();
    let visited = model.visit_windows(|open| keys.extend([open.key.clone()]));
    visited.map_err(|error| error.to_string())?;
    for key in keys.iter().take(KEYS_LOOKED_UP) {
        let (mut expected, mut actual): (Out<O>, Out<O>) = Default::default();
        match (model.lookup(key, &mut expected), operator.lookup(key, &mut actual)) {
            (Err(Error::Unsupported(_)), _) | (_, Err(Error::Unsupported(_))) => {}
            results => same_output::<O>((results.0, expected), (results.1, actual), comparison)
                .map_err(|evidence| format!("in a lookup of {key:?}, {evidence}"))?,
        }
    }
    Ok(())
}

fn same_state(model: &mut impl Comparable, operator: &mut impl Comparable) -> Verdict {
    same_debug("open windows", &open_windows(model)?, &open_windows(operator)?)?;
    let (mut expected, actual) = (model.counters(), operator.counters());
    // An operator estimates only after its backend has split a row. All others must be exact.
    if actual.are_estimates {
        (expected.are_estimates, expected.merges) = (true, actual.merges);
        // At the end of time no window is in pieces, so these two are exact again.
        if operator.now(TimeDomain::Event) < Timestamp::MAX {
            (expected.open_windows, expected.timers) = (actual.open_windows, actual.timers);
        }
    }
    same_debug("counters", &[expected], &[actual])?;
    same_debug("metrics", &[model.metric_group()], &[operator.metric_group()])?;
    TimeDomain::ALL.into_iter().try_for_each(|domain| {
        same_debug("times", &[(domain, model.now(domain))], &[(domain, operator.now(domain))])?;
        match (model.next_timer(domain), operator.next_timer(domain)) {
            (Some(due), reported) if reported.is_none_or(|reported| reported > due) => Err(
                format!("a timer in {domain} is due at {due}, but `next_timer` gives {reported:?}"),
            ),
            _ => Ok(()),
        }
    })
}

/// Describes each open window. Contents are left out, because the model keeps elements where the
/// operator keeps accumulators. They are compared when they fire.
fn open_windows<O: Comparable>(operator: &mut O) -> Result<Vec<impl Debug + use<O>>, String> {
    let mut windows = Vec::new();
    let visited = operator.visit_windows(|open| {
        let (state, timers, cleanup) = (open.trigger_state, open.timers, open.cleanup_time);
        let contents = if open.contents.is_some() { "filled" } else { "empty" };
        let rest = format!("{contents}, state {state:?}, timers {timers:?}, cleanup {cleanup:?}");
        windows.push((open.key.clone(), open.window.clone(), rest));
    });
    visited.map_err(|error| error.to_string())?;
    windows.sort();
    Ok(windows)
}

fn same_debug(what: &str, expected: &[impl Debug], actual: &[impl Debug]) -> Verdict {
    if lines(expected) == lines(actual) { Ok(()) } else { differ(what, expected, actual) }
}

fn differ(what: &str, expected: &[impl Debug], actual: &[impl Debug]) -> Verdict {
    Err(format!("the {what} differ (- model, + operator):\n{}", diff(expected, actual)))
}
