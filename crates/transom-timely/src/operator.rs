//! The timely operator for windows. [`windowed`](crate::WindowedDataflowExt::windowed) and the
//! [driver](crate::driver) both run it, each with its own [`Logic`].
//!
//! The input's frontier is the watermark. The operator stashes inputs until the frontier has passed
//! them, and then takes inputs and timers in time order.

use std::collections::BTreeMap;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::ParallelizationContract;
use timely::dataflow::operators::generic::Operator;
use timely::order::TotalOrder;
use timely::scheduling::Activator;
use transom_core::Timestamp;

/// The inputs that the frontier has not passed, by their time.
pub(crate) type Stash<L> = BTreeMap<<L as Logic>::Time, Vec<<L as Logic>::Input>>;

/// Why a [`Logic`] has left off.
pub(crate) enum Halt {
    /// The output must catch up first. The logic's owner then activates the operator again.
    Blocked,
    /// The logic cannot go on. The operator keeps its capability, so nothing downstream takes
    /// the missing results for complete.
    Failed,
    /// The logic has sent its last output.
    Done,
}

/// One worker's windows, and how they relate to the timestamps of a dataflow.
pub(crate) trait Logic: 'static {
    type Time: timely::progress::Timestamp + TotalOrder + Copy;
    type Input: 'static;
    type Output: 'static;

    /// The watermark once all times before `time` are complete.
    fn watermark_before(time: Self::Time) -> Timestamp;

    /// Stashes the `inputs` of a message that was sent at `time`.
    fn stash(time: Self::Time, inputs: &mut Vec<Self::Input>, stash: &mut Stash<Self>) {
        stash.entry(time).or_default().append(inputs);
    }

    fn watermark(&self) -> Timestamp;

    fn next_timer(&self) -> Option<Timestamp>;

    /// See [`transom_operator::Operator::timers_run_out`].
    fn timers_run_out(&self) -> bool;

    fn set_watermark(&mut self, watermark: Timestamp) -> Result<(), Halt>;

    /// Takes the `inputs` of `time`. No other input comes before `next`. After
    /// [`Halt::Blocked`], the next call brings the same inputs again.
    fn process(
        &mut self,
        time: Self::Time,
        inputs: &mut Vec<Self::Input>,
        next: Option<Self::Time>,
    ) -> Result<(), Halt>;

    /// Fires what is left at the end of time.
    fn finish(&mut self) -> Result<(), Halt>;

    /// Hands over the output so far, with the time at which each part is to be sent.
    fn drain(&mut self, send: impl FnMut(Self::Time, &mut Vec<Self::Output>));

    /// The earliest time of any later output, if no input comes before `next`.
    fn earliest_output(&self, next: Option<Self::Time>) -> Self::Time;

    /// Moves the watermark to `target`, from timer to timer. Each result then has the time of its
    /// own timer, and a jump that fires millions of windows can pause for the output.
    #[inline]
    fn advance_to(&mut self, target: Timestamp) -> Result<(), Halt> {
        while self.watermark() < target {
            let timer = self.next_timer().unwrap_or(target);
            self.set_watermark(timer.clamp(self.watermark() + 1, target))?;
        }
        Ok(())
    }
}

/// Runs `logic` on `stream`, whose inputs `pact` routes to the workers.
pub(crate) fn windows<'scope, L: Logic>(
    stream: Stream<'scope, L::Time, Vec<L::Input>>,
    pact: impl ParallelizationContract<L::Time, Vec<L::Input>>,
    mut logic: L,
) -> (Stream<'scope, L::Time, Vec<L::Output>>, Activator) {
    let (scope, mut activator) = (stream.scope(), None);
    let results = stream.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(
        pact,
        "Windows",
        |capability, info| {
            activator = Some(scope.activator_for(info.address));
            let (mut capability, mut stash) = (Some(capability), Stash::<L>::new());
            move |(input, frontier), output| {
                let Some(held) = &mut capability else { return input.for_each(|_, _| {}) };
                input.for_each(|time, inputs| {
                    // A message without a time is taken at the earliest time that is still open.
                    let time = time.retain_least(0).map_or(*held.time(), |time| *time.time());
                    L::stash(time, inputs, &mut stash);
                });
                let frontier = frontier.frontier().first().copied();
                let outcome = run_until(frontier, &mut stash, &mut logic);
                logic.drain(|time, outputs| {
                    output.session(&held.delayed(&time.max(*held.time()))).give_container(outputs);
                });
                match outcome {
                    Err(Halt::Done) => capability = None,
                    Err(Halt::Failed) => {}
                    Ok(()) | Err(Halt::Blocked) => {
                        let earliest = logic.earliest_output(next_time::<L>(frontier, &stash));
                        held.downgrade(&earliest.max(*held.time()));
                    }
                }
            }
        },
    );
    (results, activator.expect("timely builds an operator at once"))
}

/// Runs the inputs and timers before `frontier`. Without a frontier, the input has ended.
fn run_until<L: Logic>(
    frontier: Option<L::Time>,
    stash: &mut Stash<L>,
    logic: &mut L,
) -> Result<(), Halt> {
    while let Some(time) = next_time::<L>(frontier, stash) {
        logic.advance_to(L::watermark_before(time))?;
        if Some(time) == frontier {
            return Ok(());
        }
        let mut inputs = stash.remove(&time).unwrap_or_default();
        if let Err(pause) = logic.process(time, &mut inputs, next_time::<L>(frontier, stash)) {
            stash.insert(time, inputs);
            return Err(pause);
        }
    }
    if logic.timers_run_out() {
        logic.advance_to(Timestamp::MAX - 1)?;
    }
    logic.finish()?;
    Err(Halt::Done)
}

/// The earliest time at which there is, or may still come, an input.
fn next_time<L: Logic>(frontier: Option<L::Time>, stash: &Stash<L>) -> Option<L::Time> {
    stash.keys().next().copied().into_iter().chain(frontier).min()
}
