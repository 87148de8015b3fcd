//! Windows as one operator of a dataflow that you have built yourself.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::rc::Rc;

use serde::Serialize;
use timely::ExchangeData;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::Operator as _;
use transom_core::{TimeDomain, Timestamp, Window};
use transom_operator::adapter::{Emitted, Item, OwnedOutput};
use transom_operator::{Error, Firing, Operator, Sink};

use crate::checkpoint::KEY_GROUPS;

/// Adds [`windowed`](Self::windowed) to timely's streams whose time is a `u64` of milliseconds.
pub trait WindowedDataflowExt<'scope, T> {
    /// Sends each element to the worker of its key, and runs this worker's `operator` there.
    ///
    /// Elements are routed by [the operator's own key](Operator::key_of), so no key is ever split.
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
    /// [output watermark](Operator::output_watermark), which trails the input's by the allowed
    /// lateness. So no result is late for a second `windowed` that takes the window's last moment
    /// as its timestamp.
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
        let operator = Rc::new(RefCell::new(operator));
        let to_owner = Exchange::new(router(Rc::clone(&operator), key_of, self.scope().peers()));
        self.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(
            to_owner,
            "Windows",
            |capability, _| {
                let (mut capability, mut waiting) =
                    (Some(capability), BTreeMap::<u64, Vec<T>>::new());
                let mut out = Outbox::<O> { now: 0, items: BTreeMap::new() };
                move |(input, frontier), output| {
                    input.for_each(|time, elements| {
                        // A message without a time is taken at the earliest that is still open.
                        let time = time.retain_least(0).map_or(out.now, |time| *time.time());
                        waiting.entry(time).or_default().append(elements);
                    });
                    let Some(held) = &mut capability else { return waiting.clear() };
                    let operator = &mut *operator.borrow_mut();
                    let frontier = frontier.frontier().first().copied();
                    let result =
                        run_until(frontier, operator, &mut waiting, &timestamp_of, &mut out);
                    let has_failed = result.map_err(|error| out.push(out.now, Err(error))).is_err();

                    while let Some((time, mut items)) = out.items.pop_first() {
                        let time = held.delayed(&time.max(*held.time()));
                        output.session(&time).give_container(&mut items);
                    }
                    let Some(frontier) = frontier.filter(|_| !has_failed) else {
                        return capability = None;
                    };
                    let next_result = stream_time(operator.output_watermark().saturating_add(1));
                    held.downgrade(&next_result.min(frontier).max(*held.time()));
                }
            },
        )
    }
}

/// The function that gives the worker of an element, among `workers`.
fn router<O, K>(
    operator: Rc<RefCell<O>>,
    key_of: impl Fn(&O::Element) -> K,
    workers: usize,
) -> impl FnMut(&O::Element) -> u64
where
    O: Operator<Key: Hash> + 'static,
    K: Serialize + 'static,
{
    let mut bytes = Vec::new();
    let mut by_group = move |key: &K| {
        bytes.clear();
        postcard::to_io(key, &mut bytes).expect("the key can be encoded");
        KEY_GROUPS.worker_of(KEY_GROUPS.group_of(&bytes), workers) as u64
    };
    move |element| match operator.borrow().key_of(element) {
        // A key group is computed from the encoded key, and only `K` is known to have an encoding.
        Some(key) => match (&key as &dyn Any).downcast_ref::<K>() {
            Some(key) => by_group(key),
            None => BuildHasherDefault::<DefaultHasher>::new().hash_one(key),
        },
        None => by_group(&key_of(element)),
    }
}

/// Runs the elements and timers before `frontier` in time order. Without a frontier, the input has
/// ended.
fn run_until<O: OwnedOutput<Element: Clone>>(
    frontier: Option<u64>,
    operator: &mut O,
    waiting: &mut BTreeMap<u64, Vec<O::Element>>,
    timestamp_of: impl Fn(&O::Element) -> Timestamp,
    out: &mut Outbox<O>,
) -> Result<(), Error> {
    loop {
        let timer = operator.next_timer(TimeDomain::Event).filter(|&it| it < Timestamp::MAX);
        let timer = timer.map(|timer| stream_time(timer.max(operator.watermark() + 1)));
        let next = timer.into_iter().chain(waiting.keys().next().copied()).min();
        let Some(next) = next.filter(|&next| frontier.is_none_or(|it| next < it)) else { break };
        let elements = waiting.remove(&next).unwrap_or_default();
        out.now = out.now.max(next);
        operator.advance_watermark(watermark_before(out.now), out)?;
        operator.push_batch(&elements, &timestamp_of, out)?;
        operator.advance_watermark(watermark_before(out.now.saturating_add(1)), out)?;
    }
    let Some(frontier) = frontier else { return operator.finish(out) };
    out.now = frontier;
    operator.advance_watermark(watermark_before(frontier), out)
}

/// Stream time 0 stands for all of time up to 1970.
fn stream_time(timestamp: Timestamp) -> u64 {
    timestamp.max(0).unsigned_abs()
}

/// The watermark once all stream times before `time` are complete.
fn watermark_before(time: u64) -> Timestamp {
    match time {
        0 => Timestamp::MIN,
        _ => Timestamp::try_from(time).unwrap_or(Timestamp::MAX) - 1,
    }
}

/// A sink that sorts the operator's output by the stream time at which it is to be sent.
struct Outbox<O: OwnedOutput> {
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
