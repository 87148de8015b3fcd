//! Windows as one operator of a dataflow that you have built yourself.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::rc::Rc;

use serde::Serialize;
use timely::ExchangeData;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Exchange;
use transom_core::{TimeDomain, Timestamp, Window};
use transom_operator::adapter::{Emitted, Item, OwnedOutput};
use transom_operator::{Error, Firing, Sink};

use crate::RunError;
use crate::operator::{Halt, Logic, windows};
use crate::routing::{append_key, worker_of};

/// Adds [`windowed`](Self::windowed) to timely's streams whose time is a `u64` of milliseconds.
pub trait WindowedDataflowExt<'scope, T> {
    /// Sends each element to the worker of its key, and runs this worker's `operator` there.
    ///
    /// Elements are routed by [the operator's own key](transom_operator::Operator::key_of), so no key is ever split.
    /// If `key_of` returns that key's type, the worker is the one that has the key's group, as in
    /// snapshots. `key_of` itself is called only for an operator that does not tell its keys, and
    /// must then give the operator's key or something that the key decides.
    ///
    /// The stream's frontier is the watermark. Elements are pushed in the order of their stream
    /// times, with the watermark just before, and one whose `timestamp_of` is further behind may be
    /// late. The clock stands still. After an error, nothing more comes from that worker.
    ///
    /// A result is sent at the stream time that made it due, or at its window's last moment if that
    /// is earlier. The output's frontier follows the
    /// [output watermark](transom_operator::Operator::output_watermark), which trails the input's by the allowed
    /// lateness. So no result is late for a second stage:
    /// see [`then_windowed`](crate::ChainedDataflowExt::then_windowed).
    ///
    /// ```
    /// use transom_aggregate::Count;
    /// use transom_operator::Windows;
    /// use transom_timely::WindowedDataflowExt;
    /// use transom_timely::timely::dataflow::operators::{Input, Inspect};
    /// # use std::{cell::RefCell, rc::Rc};
    ///
    /// type Click = (String, i64);
    ///
    /// let workers = transom_timely::timely::execute(timely::Config::process(2), |worker| {
    ///     let seen = Rc::new(RefCell::new(Vec::new()));
    ///     let log = Rc::clone(&seen);
    ///     let sessions = Windows::session(10).key_by(|click: &Click| click.0.clone()).aggregate(Count);
    ///     let mut input = worker.dataflow::<u64, _, _>(|scope| {
    ///         let (input, clicks) = scope.new_input::<Vec<Click>>();
    ///         clicks
    ///             .windowed(sessions.build().unwrap(), |click| click.0.clone(), |click| click.1)
    ///             .inspect(move |emitted| {
    ///                 let firing = emitted.as_ref().unwrap().clone().firing().unwrap();
    ///                 log.borrow_mut().push(format!("{} {} {}", firing.key, firing.window, firing.value));
    ///             });
    ///         input
    ///     });
    ///     // Both workers bring clicks of both users.
    ///     for (user, time) in [("ada", 1), ("bob", 2), ("ada", 8), ("ada", 30)] {
    ///         input.advance_to(time);
    ///         input.send((user.to_owned(), time as i64));
    ///     }
    ///     drop(input);
    ///     while worker.step() {}
    ///     seen.take()
    /// })?;
    /// let mut seen: Vec<_> = workers.join().into_iter().flat_map(Result::unwrap).collect();
    /// seen.sort();
    /// assert_eq!(seen, ["ada [1, 18) 4", "ada [30, 40) 2", "bob [2, 12) 2"]);
    /// # Ok::<(), String>(())
    /// ```
    ///
    /// # Panics
    /// If a key cannot be encoded with postcard.
    fn windowed<O, K: Serialize + 'static>(
        self,
        operator: O,
        key_of: impl Fn(&T) -> K + 'static,
        timestamp_of: impl Fn(&T) -> Timestamp + 'static,
    ) -> Stream<'scope, u64, Vec<Item<O>>>
    where
        O: OwnedOutput<Element = T, Key: Hash> + 'static;
}

impl<'scope, T: ExchangeData + Clone> WindowedDataflowExt<'scope, T>
    for Stream<'scope, u64, Vec<T>>
{
    fn windowed<O, K: Serialize + 'static>(
        self,
        operator: O,
        key_of: impl Fn(&T) -> K + 'static,
        timestamp_of: impl Fn(&T) -> Timestamp + 'static,
    ) -> Stream<'scope, u64, Vec<Item<O>>>
    where
        O: OwnedOutput<Element = T, Key: Hash> + 'static,
    {
        let route = move |operator: &O, element: &T, key: &mut Vec<u8>| {
            append_key(operator, || key_of(element), element, key)
        };
        run_by_key(self, operator, route, move |operator, elements, out| {
            operator.push_batch(elements, &timestamp_of, out)
        })
    }
}

/// Runs `operator` on each worker. `route` appends the bytes that decide an input's worker, and
/// `push` gives inputs to the operator there.
pub(crate) fn run_by_key<'scope, O, I: ExchangeData + Clone>(
    inputs: Stream<'scope, u64, Vec<I>>,
    operator: O,
    route: impl Fn(&O, &I, &mut Vec<u8>) -> Result<(), RunError> + 'static,
    push: impl Fn(&mut O, &[I], &mut Outbox<O>) -> Result<(), Error> + 'static,
) -> Stream<'scope, u64, Vec<Item<O>>>
where
    O: OwnedOutput<Element: Clone> + 'static,
{
    let (operator, workers) = (Rc::new(RefCell::new(operator)), inputs.scope().peers());
    let (router, mut key) = (Rc::clone(&operator), Vec::new());
    let to_owner = Exchange::new(move |input: &I| {
        key.clear();
        route(&router.borrow(), input, &mut key).expect("a key can be encoded");
        worker_of(&key, workers) as u64
    });
    let out = Outbox { now: 0, items: BTreeMap::new() };
    windows(inputs, to_owner, Windowed { operator, push: Box::new(push), out }).0
}

type Push<O, I> = dyn Fn(&mut O, &[I], &mut Outbox<O>) -> Result<(), Error>;

/// An operator in a dataflow whose timestamps are milliseconds.
struct Windowed<O: OwnedOutput, I> {
    /// The exchange shares it, to ask for the keys of elements.
    operator: Rc<RefCell<O>>,
    push: Box<Push<O, I>>,
    out: Outbox<O>,
}

impl<O: OwnedOutput + 'static, I: 'static> Windowed<O, I> {
    /// Makes a `call` to the operator at stream time `now`. An error is the last item of the output.
    fn call(
        &mut self,
        now: u64,
        call: impl FnOnce(&mut O, &Push<O, I>, &mut Outbox<O>) -> Result<(), Error>,
    ) -> Result<(), Halt> {
        self.out.now = self.out.now.max(now);
        call(&mut self.operator.borrow_mut(), &self.push, &mut self.out).map_err(|error| {
            self.out.push(self.out.now, Err(error));
            Halt::Done
        })
    }
}

impl<O: OwnedOutput<Element: Clone> + 'static, I: 'static> Logic for Windowed<O, I> {
    type Time = u64;
    type Input = I;
    type Output = Item<O>;

    fn watermark_before(time: u64) -> Timestamp {
        match time {
            0 => Timestamp::MIN,
            _ => Timestamp::try_from(time).unwrap_or(Timestamp::MAX) - 1,
        }
    }

    fn watermark(&self) -> Timestamp {
        self.operator.borrow().watermark()
    }

    fn next_timer(&self) -> Option<Timestamp> {
        self.operator.borrow().next_timer(TimeDomain::Event)
    }

    fn timers_run_out(&self) -> bool {
        self.operator.borrow().timers_run_out()
    }

    fn set_watermark(&mut self, watermark: Timestamp) -> Result<(), Halt> {
        // The last step before the end of time is due to no timer, and must not date what follows.
        let now = if watermark == Timestamp::MAX - 1 { 0 } else { stream_time(watermark) };
        self.call(now, |operator, _, out| operator.advance_watermark(watermark, out))
    }

    fn process(&mut self, time: u64, inputs: &mut Vec<I>, _: Option<u64>) -> Result<(), Halt> {
        self.call(time, |operator, push, out| push(operator, inputs, out))
    }

    fn finish(&mut self) -> Result<(), Halt> {
        self.call(0, |operator, _, out| operator.finish(out))
    }

    fn drain(&mut self, mut send: impl FnMut(u64, &mut Vec<Item<O>>)) {
        while let Some((time, mut items)) = self.out.items.pop_first() {
            send(time, &mut items);
        }
    }

    fn earliest_output(&self, next: Option<u64>) -> u64 {
        let next_result = stream_time(self.operator.borrow().output_watermark().saturating_add(1));
        next.map_or(next_result, |next| next.min(next_result))
    }
}

/// Stream time 0 stands for all of time up to 1970.
fn stream_time(timestamp: Timestamp) -> u64 {
    timestamp.max(0).unsigned_abs()
}

/// A sink that sorts the operator's output by the stream time at which it is to be sent.
pub(crate) struct Outbox<O: OwnedOutput> {
    /// The stream time that the operator is working on.
    now: u64,
    items: BTreeMap<u64, Vec<Item<O>>>,
}

impl<O: OwnedOutput> Outbox<O> {
    fn push(&mut self, time: u64, item: Item<O>) {
        self.items.entry(time).or_default().push(item);
    }
}

impl<O: OwnedOutput<Element: Clone>> Sink<O::Element, O::Key, O::Window, O::Output> for Outbox<O> {
    fn fire(&mut self, firing: Firing<&O::Key, &O::Window, &O::Output>) {
        let time = stream_time(firing.window.max_timestamp()).min(self.now);
        self.push(time, Ok(Emitted::Firing(firing.cloned())));
    }

    fn late(&mut self, element: &O::Element, timestamp: Timestamp) {
        self.push(self.now, Ok(Emitted::Late(element.clone(), timestamp)));
    }
}
