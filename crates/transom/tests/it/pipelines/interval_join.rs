use transom::join::{IntervalJoin, Side};
use transom::prelude::*;
use transom::process::{Moment, Process, ProcessContext, ProcessFunction};

use super::{Input, Key, Step, Store, assert_same, build_on, run, scripts};

pub(super) const BOUNDS: [(i64, i64); 5] = [(0, 0), (-4, 6), (2, 7), (-8, -3), (0, 15)];

pub(super) type Pair = (Option<Input>, Option<Input>);

fn is_left(input: &Input) -> bool {
    input.1.is_multiple_of(2)
}

/// Emits each element as it is.
struct Identity;

impl ProcessFunction<()> for Identity {
    type Element = Input;
    type State = ();
    type Output = Input;

    fn on_element(
        &mut self,
        input: &Input,
        _: &mut Option<()>,
        ctx: &mut ProcessContext<(), Input>,
    ) {
        ctx.emit(input);
    }
}

fn side(input: &Input) -> Side<Input, Input> {
    if is_left(input) { Side::Left(*input) } else { Side::Right(*input) }
}

/// A full outer join, after a stage that sorts the elements into their sides and refuses late ones.
pub(super) fn join(
    (lower, upper): (i64, i64),
    store: Store,
) -> BoxedDurable<Input, Key, Moment, Pair> {
    let job = IntervalJoin::between(lower, upper)
        .full_outer(|left: Option<&Input>, right: Option<&Input>| (left.copied(), right.copied()))
        .key_by_each(|left| left.0, |right| right.0);
    let sides = Process::new(Identity).refuse_late().build().unwrap();
    sides.then(build_on!(store, job), |firing| side(firing.value)).boxed_durable()
}

/// The timestamp and the elements of each result, and the late elements.
type Expected = (Vec<(Timestamp, Pair)>, Vec<Input>);

/// Keeps all elements for ever, and compares each with all others.
fn model((lower, upper): (i64, i64), script: &[Step]) -> Vec<Expected> {
    let pair = |a: &Input, b: &Input| {
        let (left, right) = if is_left(a) { (*a, *b) } else { (*b, *a) };
        let fits =
            is_left(a) != is_left(b) && a.0 == b.0 && (lower..=upper).contains(&(right.3 - left.3));
        fits.then_some((a.3.max(b.3), (Some(left), Some(right))))
    };
    let (mut all, mut watermark) = (Vec::new(), Timestamp::MIN);
    let expected = |step: &Step| {
        let (mut results, mut late, before) = (Vec::new(), Vec::new(), watermark);
        match step {
            Step::Push(inputs) => inputs.iter().for_each(|new| {
                if new.3 <= watermark {
                    return late.push(*new);
                }
                results.extend(all.iter().filter_map(|old| pair(old, new)));
                all.push(*new);
            }),
            Step::Advance(TimeDomain::Event, time) => watermark = *time,
            Step::Finish => watermark = Timestamp::MAX,
            _ => {}
        }
        for &alone in all.iter().filter(|it| all.iter().all(|other| pair(it, other).is_none())) {
            let (time, pair) = match is_left(&alone) {
                true => (alone.3 + upper.max(0), (Some(alone), None)),
                false => (alone.3 - lower.min(0), (None, Some(alone))),
            };
            results.extend((before < time && time <= watermark).then_some((time, pair)));
        }
        results.sort();
        (results, late)
    };
    script.iter().map(expected).collect()
}

#[test]
fn it_agrees_with_the_model() {
    for (script, bounds) in scripts(2, 300).into_iter().zip(BOUNDS.into_iter().cycle()) {
        let (outputs, mut operator) = run(&|store| join(bounds, store), &script);
        let got = outputs.into_iter().map(|out| {
            let mut results = Vec::from_iter(out.firings.iter().map(|it| (it.window.0, it.value)));
            results.sort();
            (results, out.late.into_iter().map(|(input, _)| input).collect())
        });
        assert_same(&script, &Vec::from_iter(got), &model(bounds, &script));
        assert_eq!(operator.count_keys().unwrap(), 0, "{script:?}");
    }
}

/// The results and the late elements of `join`, for `elements` that are their own timestamps. The
/// watermark is at `watermark` when they come.
fn results<O>(mut join: O, watermark: Timestamp, elements: &[Side<i64, i64>]) -> (String, usize)
where
    O: Operator<Element = Side<i64, i64>, Key = (), Window = Moment, Output = String>,
{
    let mut out = Collected::default();
    join.advance_watermark(watermark, &mut out).unwrap();
    join.push_batch(elements, |&(Side::Left(time) | Side::Right(time))| time, &mut out).unwrap();
    join.finish(&mut out).unwrap();
    (Vec::from_iter(out.firings.into_iter().map(|it| it.value)).join(", "), out.late.len())
}

#[test]
fn each_kind_of_join_emits_its_own_results() {
    let elements =
        [Side::Left(0), Side::Left(10), Side::Right(11), Side::Left(20), Side::Right(30)];
    let between = || IntervalJoin::between(0, 5);
    let inner = between().inner(|left, right| format!("{left} {right}")).build().unwrap();
    assert_eq!(results(inner, 0, &elements), ("10 11".to_owned(), 1));
    let left = between().left_outer(|left, right| format!("{left} {right:?}")).build().unwrap();
    assert_eq!(results(left, 0, &elements).0, "10 Some(11), 20 None");
    let right = between().right_outer(|left, right| format!("{left:?} {right}")).build().unwrap();
    assert_eq!(results(right, 0, &elements).0, "Some(10) 11, None 30");
}

#[test]
fn bounds_are_checked_and_never_overflow() {
    const MIN: i64 = i64::MIN;
    const MAX: i64 = i64::MAX;
    let join = |lower: i64, upper: i64| {
        IntervalJoin::between(lower, upper).inner(|left, right| format!("{left} {right}")).build()
    };
    let pairs = |lower, upper, all: &[_]| results(join(lower, upper).unwrap(), MIN, all).0;
    assert_eq!(pairs(MIN, MAX, &[Side::Left(0), Side::Right(MIN)]), format!("0 {MIN}"));
    assert_eq!(pairs(MIN, MAX, &[Side::Right(MAX), Side::Left(-1)]), "");
    assert_eq!(pairs(1, 5, &[Side::Right(MAX), Side::Left(MAX)]), "");
    let error = join(1, 0).unwrap_err();
    assert_eq!(error.to_string(), "the lower bound must be at most the upper bound");
}
