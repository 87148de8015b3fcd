//! Windows as one operator of a dataflow that you have built yourself.

use std::collections::BTreeMap;

use serde::Serialize;
use timely::ExchangeData;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::Operator as _;
use transom_core::{TimeDomain, Timestamp};
use transom_operator::adapter::{Emitted, Item, OwnedOutput};
use transom_operator::{Firing, Sink};

use crate::checkpoint::KEY_GROUPS;

/// Adds [`windowed`](Self::windowed) to timely's streams whose time is a `u64` of milliseconds.
pub trait WindowedDataflowExt<'scope, T> {
    /// Sends each element to the worker of its key's group, and runs this worker's `operator` there.
    /// `key_of` must give the operator's key, or something that it decides.
    ///
    /// The stream's frontier is the watermark. Elements are pushed in the order of their stream
    /// times, with the watermark just before, and one whose `timestamp_of` is further behind may be
    /// late. What fires does so at the stream time that makes it due. The clock stands still. After
    /// an error, nothing more comes from that worker.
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
    fn windowed<O, K: Serialize>(
        self,
        operator: O,
        key_of: impl Fn(&T) -> K + 'static,
        timestamp_of: impl Fn(&T) -> Timestamp + 'static,
    ) -> Stream<'scope, u64, Vec<Item<O>>>
    where
        O: OwnedOutput<Element = T> + 'static;
}

impl<'scope, T: ExchangeData + Clone> WindowedDataflowExt<'scope, T>
    for Stream<'scope, u64, Vec<T>>
{
    fn windowed<O, K: Serialize>(
        self,
        mut operator: O,
        key_of: impl Fn(&T) -> K + 'static,
        timestamp_of: impl Fn(&T) -> Timestamp + 'static,
    ) -> Stream<'scope, u64, Vec<Item<O>>>
    where
        O: OwnedOutput<Element = T> + 'static,
    {
        let (workers, mut key) = (self.scope().peers(), Vec::new());
        let to_owner = Exchange::new(move |element: &T| {
            key.clear();
            postcard::to_io(&key_of(element), &mut key).expect("the key can be encoded");
            KEY_GROUPS.worker_of(KEY_GROUPS.group_of(&key), workers) as u64
        });
        self.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(
            to_owner,
            "Windows",
            |now, _| {
                let (mut now, mut waiting) = (Some(now), BTreeMap::<u64, Vec<T>>::new());
                let mut out = Items::<O>(Vec::new());
                move |(input, frontier), output| {
                    input.for_each(|time, elements| {
                        // A message without a time is taken at the earliest that is still open.
                        let time = time.retain_least(0).or_else(|| now.clone());
                        let time = time.map_or(0, |time| *time.time());
                        waiting.entry(time).or_default().append(elements);
                    });
                    let Some(time) = &mut now else { return waiting.clear() };
                    let frontier = frontier.frontier().first().copied();
                    loop {
                        let timer = operator
                            .next_timer(TimeDomain::Event)
                            .filter(|&it| it < Timestamp::MAX);
                        let timer =
                            timer.map(|timer| timer.max(operator.watermark() + 1).max(0) as u64);
                        let next = timer.into_iter().chain(waiting.keys().next().copied()).min();
                        let Some(next) = next.filter(|&next| frontier.is_none_or(|it| next < it))
                        else {
                            break;
                        };
                        let next = next.max(*time.time());
                        time.downgrade(&next);
                        let elements = waiting.remove(&next).unwrap_or_default();
                        let watermark = Timestamp::try_from(next)
                            .unwrap_or(Timestamp::MAX)
                            .min(Timestamp::MAX - 1);
                        let result = operator
                            .advance_watermark(watermark - 1, &mut out)
                            .and_then(|()| operator.push_batch(&elements, &timestamp_of, &mut out))
                            .and_then(|()| operator.advance_watermark(watermark, &mut out));
                        let has_failed = out.fail(result);
                        output.session(&*time).give_container(&mut std::mem::take(&mut out.0));
                        if has_failed {
                            return now = None;
                        }
                    }
                    let Some(frontier) = frontier else {
                        let result = operator.finish(&mut out);
                        out.fail(result);
                        output.session(&*time).give_container(&mut out.0);
                        return now = None;
                    };
                    time.downgrade(&frontier);
                }
            },
        )
    }
}

/// A sink that keeps what an adapter would yield.
struct Items<O: OwnedOutput>(Vec<Item<O>>);

impl<O: OwnedOutput> Items<O> {
    /// Keeps an error, and says whether there was one.
    fn fail(&mut self, result: Result<(), transom_operator::Error>) -> bool {
        result.map_err(|error| self.0.push(Err(error))).is_err()
    }
}

impl<O: OwnedOutput<Element: Clone>> Sink<O::Element, O::Key, O::Window, O::Output> for Items<O> {
    fn fire(&mut self, firing: Firing<&O::Key, &O::Window, &O::Output>) {
        self.0.push(Ok(Emitted::Firing(firing.cloned())));
    }

    fn late(&mut self, element: &O::Element, timestamp: Timestamp) {
        self.0.push(Ok(Emitted::Late(element.clone(), timestamp)));
    }
}
