//! A lookup gives what a firing would, and changes nothing.

use transom::aggregate::{Distinct, Sum};
use transom::checkpoint::Snapshots;
use transom::prelude::*;
use transom::{Emitter, Error, WindowContext, WindowFunction};

use crate::Step::{Finish, Push, Watermark};
use crate::{run, sum};

type Job<V> = BoxedDurable<i64, (), TimeWindow, V>;

fn look_up<W: Window, V: Clone>(
    job: &mut impl Operator<Element = i64, Key = (), Window = W, Output = V>,
) -> Result<Vec<Firing<(), W, V>>, Error> {
    let mut out = Collected::default();
    job.lookup(&(), &mut out).map(|()| out.firings)
}

/// After each element, the windows that a lookup shows as early are those that the end of input
/// fires in a restored copy of the job.
fn check<V: Clone + PartialEq + std::fmt::Debug>(job: impl Fn() -> Job<V>) {
    let (mut live, snapshots) = (job(), Snapshots::default());
    for step in 0..150 {
        let time = step - step * 7 % 19;
        run(&mut live, &[Push(step % 11, time), Watermark(step - 8)]);
        let before = snapshots.to_vec(&mut live).unwrap();
        let found = look_up(&mut live).unwrap();
        assert_eq!(snapshots.to_vec(&mut live).unwrap(), before);
        assert!(found.is_sorted_by_key(|it| it.window) && found.iter().all(|it| !it.retraction));

        let mut out = Collected::default();
        snapshots.restore(job(), [&before[..]]).unwrap().finish(&mut out).unwrap();
        let fired = out.firings.into_iter().filter(|it| !it.retraction);
        let early = found.into_iter().filter(|it| it.timing == Timing::Early);
        let result = |it: Firing<_, _, _>| (it.window, it.value, it.index);
        assert_eq!(Vec::from_iter(early.map(result)), Vec::from_iter(fired.map(result)));
    }
}

#[test]
fn a_lookup_gives_what_the_end_of_input_would() {
    for (size, slide) in [(10, 4), (40, 1)] {
        let windows = || Windows::sliding(size, slide).allowed_lateness(6);
        check(|| windows().aggregate((Sum, Distinct)).build().unwrap().boxed_durable());
    }
    let sessions = || Windows::session(2).allowed_lateness(9).reduce(sum).changelog();
    check(|| sessions().build().unwrap().boxed_durable());
}

#[test]
fn a_lookup_sees_past_the_evictor_and_evicts_nothing() -> Result<(), Error> {
    let mut last_two =
        Windows::sliding_count(2, 100).buffer().apply(|_, _, it| it.to_vec()).build()?;
    assert!(look_up(&mut last_two)?.is_empty());
    assert_eq!(last_two.count_keys()?, 0);
    run(&mut last_two, &[Push(1, 0), Push(2, 0), Push(3, 0)]);
    assert_eq!(look_up(&mut last_two)?[0].value, [2, 3]);
    last_two.inspect(|open| assert_eq!(open.contents.unwrap().elements().len(), 3))
}

/// Emits the total of all windows so far.
pub(crate) struct Running {
    pub(crate) can_copy: bool,
}

impl<K, W> WindowFunction<K, W, i64> for Running {
    type Output = i64;
    type WindowState = ();
    type KeyState = i64;

    fn process(
        &mut self,
        value: &i64,
        ctx: &mut WindowContext<'_, K, W, (), i64>,
        out: &mut impl Emitter<W, i64>,
    ) {
        *ctx.key_state += value;
        out.emit(ctx.key_state);
    }

    fn copy_state(&self, (): &(), total: &i64) -> Option<((), i64)> {
        self.can_copy.then_some(((), *total))
    }
}

#[test]
fn a_function_with_state_runs_on_a_copy_or_is_refused() -> Result<(), Error> {
    for can_copy in [true, false] {
        let mut totals = Windows::tumbling(10).reduce(sum).process(Running { can_copy }).build()?;
        run(&mut totals, &[Push(1, 0), Watermark(9), Push(2, 10)]);
        match look_up(&mut totals) {
            Ok(found) => assert_eq!((can_copy, found[0].value), (true, 3)),
            Err(error) => assert!(!can_copy && error.to_string().contains("`copy_state`")),
        }
        assert_eq!(run(&mut totals, &[Finish]), ["0: [10, 20)=3 on_time#0"]);
    }
    Ok(())
}
