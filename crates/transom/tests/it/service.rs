//! Sinks that fail, stopping a stream, and a service that resumes.

use std::future::pending;
use std::io;
use std::path::Path;
use std::time::Duration;

use futures_util::{StreamExt, sink, stream};
use tokio::time::sleep;
use transom::adapter::WindowedStreamExt;
use transom::prelude::*;
use transom::service::{Service, ServiceError};
use transom::{Error, Outbox, TokioClock, TrySink};

use crate::sum;

fn sums() -> BoxedDurable<i64, (), TimeWindow, i64> {
    Windows::tumbling(10).reduce(sum).build().unwrap().boxed_durable()
}

/// Takes values until it has no room left. A late element is written as its negative.
struct Disk {
    room: usize,
    written: Vec<i64>,
}

impl Disk {
    fn write(&mut self, value: i64) -> io::Result<()> {
        self.room = self.room.checked_sub(1).ok_or(io::ErrorKind::StorageFull)?;
        self.written.push(value);
        Ok(())
    }
}

impl TrySink<i64, (), TimeWindow, i64> for Disk {
    type Error = io::Error;

    fn try_fire(&mut self, firing: Firing<&(), &TimeWindow, &i64>) -> io::Result<()> {
        self.write(*firing.value)
    }

    fn try_late(&mut self, element: &i64, _: Timestamp) -> io::Result<()> {
        self.write(-element)
    }
}

#[test]
fn an_outbox_keeps_what_its_sink_refuses_in_order() -> Result<(), Error> {
    let (mut job, mut outbox) = (sums(), Outbox::new(Disk { room: 1, written: Vec::new() }));
    outbox.deliver(|out| job.push_batch(&[1, 11, 21, 31], |&time| time, out))?;
    let Err(Error::Sink(cause)) = outbox.deliver(|out| job.advance_watermark(29, out)) else {
        panic!("the disk is full");
    };
    assert_eq!(cause.downcast::<io::Error>().unwrap().kind(), io::ErrorKind::StorageFull);
    assert!(outbox.deliver(|out| job.push(2, 2, out)).is_err());
    outbox.sink.room = 1;
    assert!(outbox.retry().is_err());
    assert_eq!(outbox.queued().len(), 2);

    outbox.sink.room = 9;
    outbox.deliver(|out| job.finish(out))?;
    assert_eq!(outbox.sink.written, [1, 11, 21, -2, 31]);
    Ok(())
}

#[tokio::test]
async fn a_stopped_stream_yields_what_has_fired_and_no_more() -> Result<(), Error> {
    let input = stream::iter([1, 11, 51, 99]);
    let mut results =
        input.windowed(sums(), |&time| time, Disorder::bounded(20)?, TokioClock::new());
    assert_eq!(results.next().await.unwrap()?.firing().unwrap().value, 1);
    results.stop();
    assert_eq!(results.next().await.unwrap()?.firing().unwrap().value, 11);
    assert!(results.next().await.is_none());
    let counters = results.into_operator().counters();
    assert_eq!((counters.elements, counters.open_windows), (3, 1));
    Ok(())
}

#[derive(Clone, Copy)]
enum End {
    Input,
    ShutdownAfter(u64),
    InputFailsAt(i64),
    SinkFailsAfter(usize),
}

/// Runs a service over the times 0 to 59, one each second. Returns where it resumed, what it wrote,
/// and how it ended.
async fn serve(directory: &Path, end: End) -> (i64, Vec<i64>, Result<(), ServiceError>) {
    let service = Service::open(directory, sums(), Disorder::bounded(0).unwrap()).unwrap();
    let service = service.checkpoint_every(Duration::from_millis(25_500)).unwrap();
    let from: i64 = *service.offsets();
    let input = stream::iter(from..60).then(move |time| async move {
        sleep(Duration::from_secs(1)).await;
        let fails = matches!(end, End::InputFailsAt(at) if at == time);
        if fails { Err("no broker") } else { Ok(time) }
    });
    let room = if let End::SinkFailsAfter(room) = end { room } else { usize::MAX };
    let mut disk = Disk { room, written: Vec::new() };
    let sink = sink::unfold(&mut disk, |disk, emitted: Emitted<_, _, _, i64>| async {
        disk.write(emitted.firing().unwrap().value).map(|()| disk)
    });
    let shutdown = async {
        match end {
            End::ShutdownAfter(millis) => sleep(Duration::from_millis(millis)).await,
            _ => pending().await,
        }
    };
    let run = service.run(input, |&time| time, |next, time| *next = time + 1, sink, shutdown);
    let result = assert_send(run).await.map(drop);
    (from, disk.written, result)
}

fn assert_send<T: Send>(value: T) -> T {
    value
}

#[tokio::test(start_paused = true)]
async fn a_service_resumes_after_a_shutdown_and_after_failures() {
    let directory = tempfile::tempdir().unwrap();
    let (from, written, result) = serve(directory.path(), End::ShutdownAfter(13_500)).await;
    assert_eq!((from, written, result.is_ok()), (0, vec![45], true));

    let (from, written, result) = serve(directory.path(), End::InputFailsAt(17)).await;
    assert_eq!((from, written), (13, vec![]));
    assert!(matches!(result, Err(ServiceError::Input(_))));

    // The periodic checkpoint comes after 25 more elements. The result that the sink refuses is later.
    let (from, written, result) = serve(directory.path(), End::SinkFailsAfter(3)).await;
    assert_eq!((from, written), (17, vec![145, 245, 345]));
    assert!(matches!(result, Err(ServiceError::Sink(_))));

    let (from, written, result) = serve(directory.path(), End::Input).await;
    assert_eq!((from, written, result.is_ok()), (42, vec![445], true));
    assert_eq!(serve(directory.path(), End::Input).await.0, 60);
}

#[tokio::test(start_paused = true)]
async fn a_handle_reads_a_running_service_and_fails_once_it_has_stopped() {
    let directory = tempfile::tempdir().unwrap();
    let service = Service::open(&directory, sums(), Disorder::bounded(0).unwrap()).unwrap();
    let handle = service.handle();
    let input = stream::iter([3, 4, 12].map(Ok::<_, io::Error>)).chain(stream::pending());
    let shutdown = sleep(Duration::from_secs(5));
    let running =
        tokio::spawn(service.run(input, |&time| time, |(), _| {}, sink::drain(), shutdown));

    sleep(Duration::from_secs(1)).await;
    for _ in 0..200 {
        let open = assert_send(handle.lookup(())).await.unwrap();
        assert!(open.iter().map(|it| (it.window.start, it.value)).eq([(10, 12)]));
    }
    assert_eq!(handle.read(|sums| sums.counters().elements).await.unwrap(), 3);
    running.await.unwrap().unwrap();
    assert!(matches!(handle.lookup(()).await, Err(ServiceError::Stopped)));
}
