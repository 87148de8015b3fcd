//! A process's end of the feeder: it gives each chunk a round, and a worker to decode it.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};

use transom_core::Timestamp;

use crate::dataflow::{Input, Local, Status, round_of, time_at};
use crate::feed::{Feeder, Step, Turns};
use crate::layout::Layout;
use crate::{Job, Options, RunError, Source};

/// The first worker of each process that reads has one, until its input ends.
pub(crate) struct Dealer<J: Job> {
    input: Input<J>,
    layout: Layout,
    feeder: Option<JoinHandle<Option<()>>>,
    steps: Receiver<Step<J::Chunk, J::Error>>,
    completed: Sender<()>,
    /// The rounds whose results have not been written, and whether the feeder sent them.
    in_flight: VecDeque<(u64, bool)>,
}

impl<J: Job> Dealer<J> {
    pub(crate) fn start(
        source: Box<dyn Source<J>>,
        options: Options,
        layout: Layout,
        turns: Turns,
        mut input: Input<J>,
        watermarks: Receiver<Timestamp>,
    ) -> Result<Self, J::Error> {
        let ((to_dealer, steps), (completed, from_dealer)) = (mpsc::channel(), mpsc::channel());
        let feeder = Feeder::<J> {
            options,
            layout,
            steps: to_dealer,
            taker: thread::current(),
            completed: from_dealer,
            watermarks,
            turns: turns.within(layout),
        };
        let feeder = thread::Builder::new().name("feeder".to_owned()).spawn(|| feeder.run(source));
        let feeder = Some(feeder.map_err(|error| RunError::Start(error.to_string()))?);
        input.1.downgrade(&time_at(layout.process as u64, Timestamp::MIN));
        Ok(Self { input, layout, feeder, steps, completed, in_flight: VecDeque::new() })
    }

    /// Deals what the feeder has sent. Says whether more input is to come.
    pub(crate) fn deal(&mut self, status: &Status) -> bool {
        let is_written =
            |&mut (round, _): &mut _| !status.written.less_equal(&time_at(round, Timestamp::MAX));
        while let Some((_, was_fed)) = self.in_flight.pop_front_if(is_written) {
            // The feeder may be gone, with its last steps still to be taken.
            _ = was_fed.then(|| self.completed.send(()));
        }
        loop {
            let step = match self.steps.try_recv() {
                Ok(step) => step,
                Err(TryRecvError::Empty) => return true,
                Err(TryRecvError::Disconnected) => match self.feeder.take().map(JoinHandle::join) {
                    Some(Err(panic)) => resume_unwind(panic),
                    _ => panic!("the source has ceased to be live"),
                },
            };
            let is_last = matches!(step, Step::AllEnded | Step::Failed(_));
            self.give(step, status);
            if is_last {
                return false;
            }
        }
    }

    /// Makes an empty round, unless there is one in flight. Readers that take turns are never
    /// quiet, and must keep their turns.
    pub(crate) fn pause(&mut self, status: &Status) {
        if self.in_flight.is_empty() && self.layout.readers() == 1 {
            self.give(Step::Pause, status);
        }
    }

    fn give(&mut self, step: Step<J::Chunk, J::Error>, status: &Status) {
        let backlogs = status.backlog.iter().enumerate().rev();
        let (decoder, backlog) =
            backlogs.min_by_key(|(_, backlog)| backlog.get()).expect("there is a worker");
        backlog.update(|chunks| chunks + 1);
        let decoder = self.layout.first() + decoder;
        let (input, time) = &mut self.input;
        let round = round_of(time.time());
        self.in_flight.push_back((round, !matches!(step, Step::Pause)));
        input
            .activate()
            .session(time)
            .give_container(&mut vec![Local { decoder, content: Some(step) }]);
        time.downgrade(&time_at(round + self.layout.readers() as u64, Timestamp::MIN));
    }
}
