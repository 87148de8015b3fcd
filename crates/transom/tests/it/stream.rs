//! The stream adapter on tokio, whose paused clock jumps to the next timer.

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use transom::adapter::{Clock, WindowedStreamExt};
use transom::prelude::*;
use transom::{Error, TokioClock};

use crate::sum;

#[tokio::test(start_paused = true)]
async fn processing_time_windows_fire_while_the_input_is_silent() -> Result<(), Error> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let sessions = Windows::session(100).in_processing_time().reduce(sum).build()?;
    let input = stream::poll_fn(move |cx| receiver.poll_recv(cx));
    let mut sums =
        input.windowed(sessions, |_| 0, Disorder::unbounded(), TokioClock::starting_at(0));
    let wall = TokioClock::starting_at(0);

    let producer = tokio::spawn(async move {
        for (value, pause) in [(1, 60), (2, 500), (4, 1)] {
            sender.send(value).unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(pause)).await;
        }
    });
    let mut seen = Vec::new();
    while let Some(emitted) = sums.next().await {
        let firing = emitted?.firing().unwrap();
        seen.push((wall.now(), firing.window.start, firing.value));
    }
    producer.await.unwrap();
    assert_eq!(seen, [(160, 0, 3), (561, 560, 4)]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_quiet_stream_closes_its_last_event_time_window() -> Result<(), Error> {
    let input = stream::iter([1000, 1500]).chain(stream::pending());
    let (job, wall) = (Windows::tumbling(1000).reduce(sum).build()?, TokioClock::starting_at(0));
    let sums =
        input.windowed(job, |&time| time, Disorder::bounded(99)?, TokioClock::starting_at(0));
    let firing = sums.advance_when_quiet(50)?.next().await.unwrap()?.firing().unwrap();
    assert_eq!((wall.now(), firing.value), (599, 2500));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_input_that_is_always_ready_lets_other_tasks_run() -> Result<(), Error> {
    let job = Windows::global().reduce(sum).build()?;
    let mut never =
        stream::repeat(0).windowed(job, |_| 0, Disorder::unbounded(), TokioClock::new());
    tokio::select! {
        biased;
        _ = never.next() => panic!("nothing fires"),
        () = async {} => {}
    }
    assert!(never.operator().counters().elements > 0);
    Ok(())
}
