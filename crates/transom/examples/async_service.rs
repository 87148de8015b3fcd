//! Latency statistics inside a tokio service. Handlers send a sample to a channel, and one task
//! reports the last 300 ms of each route every 100 ms, also after the traffic has stopped.
//!
//!     cargo run --example async_service --features tokio,sketches

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use transom::TokioClock;
use transom::adapter::WindowedStreamExt;
use transom::aggregate::{Count, Quantile};
use transom::prelude::*;

struct Sample {
    route: &'static str,
    millis: u32,
}

async fn serve(route: &'static str, base_millis: u32, samples: mpsc::Sender<Sample>) {
    for request in 0..20 {
        let millis = base_millis + request * 7 % 11;
        tokio::time::sleep(Duration::from_millis(millis.into())).await;
        if samples.send(Sample { route, millis }).await.is_err() {
            return;
        }
    }
    tokio::time::sleep(Duration::from_millis(400)).await;
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), transom::Error> {
    let (samples, mut received) = mpsc::channel(1024);
    tokio::spawn(serve("/search", 12, samples.clone()));
    tokio::spawn(serve("/health", 1, samples));

    let latencies = Windows::sliding(Duration::from_millis(300), Duration::from_millis(100))
        .in_processing_time()
        .key_by(|sample: &Sample| sample.route)
        .aggregate((Count, Quantile::new(0.95)?.of(|sample: &Sample| sample.millis)))
        .build()?;

    let samples = stream::poll_fn(|cx| received.poll_recv(cx));
    let mut reports = samples.windowed(latencies, |_| 0, Disorder::unbounded(), TokioClock::new());
    while let Some(emitted) = reports.next().await {
        if let Some(Firing { key: route, value: (count, Some(p95)), .. }) = emitted?.firing() {
            println!("{route:<8} {count:>2} requests, p95 {p95} ms");
        }
    }
    Ok(())
}
