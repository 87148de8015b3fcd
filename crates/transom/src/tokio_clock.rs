use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, Sleep};

use crate::Timestamp;
use crate::adapter::Clock;

/// The longest single sleep. A timer that is further off takes several.
const LONGEST_SLEEP: Duration = Duration::from_hours(24);

/// The wall clock as tokio measures it: it never goes back, and follows `tokio::time::pause`.
///
/// ```
/// use futures_util::{StreamExt, stream};
/// use transom::prelude::*;
/// use transom::{TokioClock, adapter::WindowedStreamExt, trigger::CountOrTimeout};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), transom::Error> {
/// let batches = Windows::global().trigger(CountOrTimeout::new(100, 250)?).buffer().build()?;
/// let two_then_silence = stream::iter(["a", "b"]).chain(stream::pending());
/// let mut batches =
///     two_then_silence.windowed(batches, |_| 0, Disorder::unbounded(), TokioClock::new());
///
/// let batch = batches.next().await.unwrap()?.firing().unwrap();
/// assert_eq!(batch.value, ["a", "b"]);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct TokioClock {
    started: Instant,
    started_at: Timestamp,
    sleep: Option<Pin<Box<Sleep>>>,
}

impl TokioClock {
    /// A clock that starts at the system's time.
    pub fn new() -> Self {
        Self::starting_at(millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()))
    }

    /// A clock that starts at `time`, for repeatable tests.
    pub fn starting_at(time: Timestamp) -> Self {
        Self { started: Instant::now(), started_at: time, sleep: None }
    }
}

impl Default for TokioClock {
    fn default() -> Self {
        Self::new()
    }
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Clock for TokioClock {
    fn now(&self) -> Timestamp {
        self.started_at.saturating_add(millis(self.started.elapsed()))
    }

    fn poll_until(&mut self, time: Timestamp, cx: &mut Context<'_>) -> Poll<()> {
        while self.now() < time {
            let since_start = Duration::from_millis(time.abs_diff(self.started_at));
            let deadline = self.started + since_start.min(self.started.elapsed() + LONGEST_SLEEP);
            let sleep =
                self.sleep.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
            sleep.as_mut().reset(deadline);
            std::task::ready!(sleep.as_mut().poll(cx));
        }
        Poll::Ready(())
    }
}
