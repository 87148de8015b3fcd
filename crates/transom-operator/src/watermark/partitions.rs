use transom_core::{ConfigError, IntoMillis, Timestamp};

/// The watermark of several inputs: the lowest of theirs. It never goes back.
///
/// A partition that has sent nothing yet holds the watermark back until it becomes idle. If all
/// partitions that have not ended are idle, the highest watermark of all counts, so the order in
/// which they fell silent does not matter.
///
/// Silence is measured on the clock that you pass in. Stop that clock while you are blocked or
/// have a backlog, because then the inputs are not silent.
///
/// ```
/// use transom_operator::watermark::Partitions;
///
/// let mut inputs = Partitions::new(2, 0).idle_after(1000)?;
/// inputs.heard(0, 25, 0);
/// inputs.heard(1, 12, 500);
/// assert_eq!((inputs.watermark(1400), inputs.held_back_by()), (12, Some(1)));
/// assert_eq!((inputs.watermark(1500), inputs.held_back_by()), (25, None));
/// # Ok::<(), transom_core::ConfigError>(())
/// ```
///
/// # Panics
/// Methods panic on a partition number that is not below the count.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Partitions {
    partitions: Vec<Partition>,
    idle_after: Option<i64>,
    quiet_after: Option<i64>,
    watermark: Timestamp,
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Partition {
    watermark: Timestamp,
    heard_at: Timestamp,
    status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Status {
    Active,
    Idle,
    Ended,
}

impl Partitions {
    /// `count` partitions, numbered from 0, which have been silent since the clock read `now`.
    pub fn new(count: usize, now: Timestamp) -> Self {
        let (partitions, watermark) = (Vec::with_capacity(count), Timestamp::MIN);
        let mut this = Self { partitions, idle_after: None, quiet_after: None, watermark };
        (0..count).for_each(|_| _ = this.add(now));
        this
    }

    /// Ignores a partition once it has been silent for this long, until it is
    /// [`heard`](Self::heard) again.
    #[doc(alias = "withIdleness")]
    pub fn idle_after(self, silence: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { idle_after: Some(silence.positive_millis("idle time")?), ..self })
    }

    /// Lets the watermark follow the clock once all partitions have been silent for this long. It
    /// is then the highest watermark plus the length of the silence.
    pub fn advance_when_quiet(self, silence: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { quiet_after: Some(silence.positive_millis("quiet time")?), ..self })
    }

    /// Adds a partition that has been silent since the clock read `now`, and returns its number.
    /// Until it is heard or idle, it holds the watermark where it is.
    pub fn add(&mut self, now: Timestamp) -> usize {
        let silent = Partition { watermark: Timestamp::MIN, heard_at: now, status: Status::Active };
        self.partitions.push(silent);
        self.partitions.len() - 1
    }

    /// Records that a partition delivered data when the clock read `now`, and has this `watermark`.
    #[inline]
    pub fn heard(&mut self, partition: usize, watermark: Timestamp, now: Timestamp) {
        let it = &mut self.partitions[partition];
        if it.status != Status::Ended {
            let watermark = it.watermark.max(watermark);
            *it = Partition { watermark, heard_at: now, status: Status::Active };
        }
    }

    /// Ignores a partition until it is [`heard`](Self::heard) again.
    pub fn mark_idle(&mut self, partition: usize) {
        let it = &mut self.partitions[partition];
        if it.status == Status::Active {
            it.status = Status::Idle;
        }
    }

    /// Ignores a partition for good. When all have ended, the watermark is the end of time.
    pub fn end(&mut self, partition: usize) {
        self.partitions[partition].status = Status::Ended;
    }

    /// The watermark when the clock reads `now`. The cost is linear in the number of partitions.
    pub fn watermark(&mut self, now: Timestamp) -> Timestamp {
        for partition in 0..self.partitions.len() {
            if self.idle_at(&self.partitions[partition]).is_some_and(|at| at <= now) {
                self.mark_idle(partition);
            }
        }
        let spoken = match self.with(Status::Active).map(|it| it.watermark).min() {
            Some(lowest) => lowest,
            None if self.with(Status::Idle).next().is_some() => self.highest(),
            None => Timestamp::MAX,
        };
        let quiet = self.silence().filter(|&(_, quiet_at)| quiet_at <= now);
        let drifted =
            quiet.map(|(since, _)| self.highest().saturating_add(now.saturating_sub(since)));
        self.watermark = self.watermark.max(spoken).max(drifted.unwrap_or(Timestamp::MIN));
        self.watermark
    }

    /// The partition with the lowest watermark, of those that are neither idle nor ended.
    pub fn held_back_by(&self) -> Option<usize> {
        let active =
            self.partitions.iter().enumerate().filter(|(_, it)| it.status == Status::Active);
        active.min_by_key(|(_, it)| it.watermark).map(|(partition, _)| partition)
    }

    /// The clock time at which to call [`watermark`](Self::watermark) again if no data comes: the
    /// earliest at which silence could bring the watermark to `wanted`. Pass the operator's next
    /// event-time timer.
    pub fn next_check(&self, wanted: Timestamp) -> Option<Timestamp> {
        let drifted = self.silence().map(|(since, quiet_at)| {
            quiet_at.max(since.saturating_add(wanted.saturating_sub(self.highest())))
        });
        self.with(Status::Active).filter_map(|it| self.idle_at(it)).chain(drifted).min()
    }

    fn with(&self, status: Status) -> impl Iterator<Item = &Partition> {
        self.partitions.iter().filter(move |it| it.status == status)
    }

    fn highest(&self) -> Timestamp {
        self.partitions.iter().map(|it| it.watermark).max().unwrap_or(Timestamp::MIN)
    }

    fn idle_at(&self, partition: &Partition) -> Option<Timestamp> {
        Some(partition.heard_at.saturating_add(self.idle_after?))
    }

    /// The clock time since which all partitions are silent, and the time at which that counts as
    /// quiet. It is `None` until some partition has a watermark to advance from.
    fn silence(&self) -> Option<(Timestamp, Timestamp)> {
        let after = self.quiet_after.filter(|_| self.highest() > Timestamp::MIN)?;
        let since = self.partitions.iter().map(|it| it.heard_at).max()?;
        Some((since, since.saturating_add(after)))
    }
}
