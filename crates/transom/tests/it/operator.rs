use transom::observer::{Event, Observer};
use transom::prelude::*;
use transom::trigger::{ContinuousEventTimeTrigger, CountTrigger, ProcessingTimeoutTrigger};
use transom::{
    ConfigError, DeltaEvictor, Emitter, Error, MergeState, WindowContext, WindowFunction,
};

use crate::Step::*;
use crate::{run, sum};

#[test]
fn counters_account_for_every_element() -> Result<(), Error> {
    let mut hopping = Windows::sliding(4, 10).reduce(sum).build()?;
    run(&mut hopping, &[Push(1, 1), Push(1, 5), Watermark(7), Push(1, 2), Push(1, 12)]);
    let it = hopping.counters();
    assert_eq!((it.elements, it.between_windows, it.late, it.firings), (4, 1, 1, 1));
    assert_eq!((it.open_windows, it.timers), (1, 1));

    let mut sliding = Windows::sliding(10, 5).reduce(sum).build()?;
    run(&mut sliding, &[Watermark(19), Push(1, 17)]);
    assert_eq!((sliding.counters().partly_late, sliding.counters().late), (1, 0));

    let mut sessions = Windows::session(10).trigger(CountTrigger::new(9)?).reduce(sum).build()?;
    run(&mut sessions, &[Push(1, 0), Push(1, 1), Push(1, 18), Push(1, 9), Watermark(99)]);
    let it = sessions.counters();
    assert_eq!((it.merges, it.unfired, it.firings, it.open_windows), (1, 1, 0, 0));
    Ok(())
}

#[test]
fn an_observer_can_be_read_while_the_job_runs() -> Result<(), Error> {
    struct Opened(Vec<TimeWindow>);
    impl Observer<(), TimeWindow> for Opened {
        fn observe(&mut self, (): &(), window: &TimeWindow, event: Event<'_, TimeWindow>) {
            self.0.extend(matches!(event, Event::Opened(_)).then_some(window));
        }
    }
    let mut job = Windows::tumbling(10).reduce(sum).observe(Opened(Vec::new())).build()?;
    run(&mut job, &[Push(1, 12), Push(1, 3), Push(1, 14)]);
    assert_eq!(job.observer_mut().0, [TimeWindow::new(10, 20), TimeWindow::new(0, 10)]);
    Ok(())
}

#[test]
fn the_end_of_input_fires_processing_time_windows_too() -> Result<(), Error> {
    let mut job = Windows::tumbling(10).in_processing_time().reduce(sum).build()?;
    let fired = run(&mut job, &[Clock(12), Push(1, -999), Push(2, 999), Finish]);
    assert_eq!(fired, ["3: [10, 20)=3 on_time#0"]);
    Ok(())
}

#[test]
fn the_end_of_input_stops_a_trigger_that_ticks_for_ever() -> Result<(), Error> {
    let ticking = Windows::global().trigger(ContinuousEventTimeTrigger::new(5)?);
    let mut job = ticking.reduce(sum).build()?;
    let fired = run(&mut job, &[Push(1, 0), Finish]);
    assert_eq!(fired, ["1: global=1 early#0", "1: global=1 on_time#1"]);
    assert_eq!((job.counters().open_windows, job.counters().timers), (0, 0));
    Ok(())
}

#[test]
fn count_windows_emit_their_remainder_at_the_end() -> Result<(), Error> {
    let script = [Push(1, 0), Push(2, 0), Push(3, 0), Push(4, 0), Push(5, 0), Finish];
    assert_eq!(
        run(&mut Windows::tumbling_count(2).buffer().build()?, &script),
        ["1: global=[1, 2] early#0", "3: global=[3, 4] early#0", "5: global=[5] on_time#0"]
    );
    assert_eq!(
        run(&mut Windows::sliding_count(3, 2).reduce(sum).build()?, &script),
        ["1: global=3 early#0", "3: global=9 early#1", "5: global=12 on_time#2"]
    );
    Ok(())
}

#[test]
fn the_function_is_called_even_if_the_evictor_leaves_nothing() -> Result<(), Error> {
    let evict_all = DeltaEvictor::new(0.0, |a: &i64, b: &i64| a.abs_diff(*b) as f64);
    let mut job = Windows::tumbling(10).evictor(evict_all).buffer().build()?;
    assert_eq!(run(&mut job, &[Push(1, 0), Finish]), ["1: [0, 10)=[] on_time#0"]);
    Ok(())
}

#[test]
fn an_event_loop_learns_when_to_wake() -> Result<(), Error> {
    let timeout = ProcessingTimeoutTrigger::after(50)?;
    let mut job = Windows::global().trigger(timeout).reduce(sum).build()?;
    assert_eq!(job.next_processing_timer(), None);
    run(&mut job, &[Clock(100), Push(1, 0)]);
    assert_eq!(job.next_processing_timer(), Some(150));
    assert_eq!(run(&mut job, &[Clock(149), Clock(150)]), ["1: global=1 early#0"]);
    assert_eq!(job.next_processing_timer(), None);
    Ok(())
}

#[test]
fn firings_come_in_time_order_across_keys() -> Result<(), Error> {
    let mut job = Windows::session(5).key_by_ref(|name: &String| name.as_str()).buffer().build()?;
    let mut out = Collected::default();
    for (name, time) in [("a", 0), ("a", 20), ("b", 10), ("b", 30), ("a", 4)] {
        job.push(name.to_owned(), time, &mut out)?;
    }
    job.finish(&mut out)?;
    let order = out.firings.iter().map(|firing| (firing.key.as_str(), firing.window.end));
    assert_eq!(Vec::from_iter(order), [("a", 9), ("b", 15), ("a", 25), ("b", 35)]);
    Ok(())
}

#[test]
fn bad_settings_are_typed_errors() {
    fn setting<O>(built: Result<O, ConfigError>) -> &'static str {
        match built {
            Err(
                ConfigError::NotPositive { setting, .. } | ConfigError::Negative { setting, .. },
            ) => setting,
            other => panic!("{:?}", other.err()),
        }
    }
    assert_eq!(setting(Windows::tumbling(0).reduce(sum).build()), "size");
    assert_eq!(setting(Windows::sliding(5, -1).offset(1).reduce(sum).build()), "slide");
    assert_eq!(setting(Windows::session(std::time::Duration::ZERO).reduce(sum).build()), "gap");
    assert_eq!(setting(Windows::tumbling_count(0).reduce(sum).build()), "count");
    assert_eq!(setting(Windows::sliding_count(0, 1).reduce(sum).build()), "count");
    let negative = Windows::tumbling(1).allowed_lateness(-1);
    assert_eq!(setting(negative.reduce(sum).build()), "allowed lateness");
}

#[test]
fn a_bad_gap_refuses_its_whole_batch() -> Result<(), Error> {
    let mut job = Windows::dynamic_session(|gap: &i64| *gap).reduce(sum).build()?;
    let refused = job.push_batch(&[5, 0, 5], |_| 1, &mut Collected::default());
    assert!(matches!(refused, Err(Error::Element { index: 1, .. })), "{refused:?}");
    assert_eq!(job.counters(), Default::default());
    Ok(())
}

/// Emits how often the window has fired, its merged parts included, and how many of the key's
/// windows have closed.
struct Tallies;

#[derive(Default)]
struct Fired(u32);

impl MergeState for Fired {
    fn merge(&mut self, later: Self) {
        self.0 += later.0;
    }
}

impl WindowFunction<(), TimeWindow, i64> for Tallies {
    type Output = (u32, u32);
    type WindowState = Fired;
    type KeyState = u32;

    fn process(
        &mut self,
        _: &i64,
        ctx: &mut WindowContext<'_, (), TimeWindow, Fired, u32>,
        out: &mut impl Emitter<TimeWindow, (u32, u32)>,
    ) {
        ctx.window_state.0 += 1;
        out.emit(&(ctx.window_state.0, *ctx.key_state));
    }

    fn clear(&mut self, ctx: &mut WindowContext<'_, (), TimeWindow, Fired, u32>) {
        *ctx.key_state += 1;
    }
}

#[test]
fn a_window_function_has_state_for_each_window_and_key() -> Result<(), Error> {
    let mut job = Windows::session(10).allowed_lateness(50).reduce(sum).process(Tallies).build()?;
    let script =
        [Push(1, 0), Push(1, 18), Watermark(30), Push(1, 9), Watermark(99), Push(1, 100), Finish];
    let expected = [
        "2: [0, 10)=(1, 0) on_time#0",
        "2: [18, 28)=(1, 0) on_time#0",
        "3: [0, 28)=(3, 0) late#1",
        "6: [100, 110)=(1, 1) on_time#0",
    ];
    assert_eq!(run(&mut job, &script), expected);
    Ok(())
}

#[test]
fn an_operator_can_move_to_another_thread() -> Result<(), Error> {
    let mut job = Windows::sliding(2, 1).reduce(sum).build()?.boxed();
    let fired = std::thread::spawn(move || run(&mut job, &[Push(7, 0), Finish])).join().unwrap();
    assert_eq!(fired, ["1: [-1, 1)=7 on_time#0", "1: [0, 2)=7 on_time#0"]);
    Ok(())
}

#[test]
fn under_a_real_clock_a_window_keeps_its_last_millisecond() -> Result<(), Error> {
    let script = [Tick(1), Push(1, 0), Tick(3), Push(2, 0), Tick(3), Push(4, 0), Tick(4), Finish];
    let windows =
        || Windows::sliding(4, 2).in_processing_time().aggregate(transom::aggregate::Count);
    let expected = ["2: [-2, 2)=1 on_time#0", "6: [0, 4)=3 on_time#0", "7: [2, 6)=2 on_time#0"];
    for job in [windows(), windows().without_slicing()] {
        let mut job = job.build()?;
        assert_eq!(run(&mut job, &script), expected);
        assert_eq!(job.counters().open_windows, 0);
    }
    Ok(())
}

#[test]
fn a_refused_element_does_not_move_an_iterators_watermark() -> Result<(), Error> {
    let job = Windows::dynamic_session(|it: &(i64, i64)| it.1).buffer().build()?;
    let input = [(0, 10), (9999, 0), (1, 10)].into_iter();
    let sizes = input.windowed(job, |it| it.0, Disorder::strict(0, 0)?);
    let sizes = sizes.map(|emitted| emitted.ok().map(|it| it.firing().unwrap().value.len()));
    assert_eq!(Vec::from_iter(sizes), [None, Some(2)]);
    Ok(())
}

#[test]
fn sessions_bridged_from_the_last_keep_their_elements_in_window_order() -> Result<(), Error> {
    let script = [Push(40, 40), Push(20, 20), Push(30, 30), Push(0, 0), Push(10, 10), Finish];
    let fired = run(&mut Windows::session(10).buffer().build()?, &script);
    assert_eq!(fired, ["5: [0, 50)=[0, 20, 40, 30, 10] on_time#0"]);
    Ok(())
}
