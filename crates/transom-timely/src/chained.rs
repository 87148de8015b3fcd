//! A further stage after [`windowed`](crate::WindowedDataflowExt::windowed), with an exchange of
//! its own.

use serde::Serialize;
use timely::ExchangeData;
use timely::dataflow::Stream;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Concat, OkErr};
use transom_core::{Timestamp, Window};
use transom_operator::adapter::{Emitted, OwnedOutput};
use transom_operator::{Error, Firing, Operator};

use crate::RunError;
use crate::windowed::run_by_key;

/// The output of a stage that takes elements `T`.
type Items<'scope, T, K, W, V> = Stream<'scope, u64, Vec<Result<Emitted<T, K, W, V>, Error>>>;
type Value<O> = <<O as Operator>::Output as ToOwned>::Owned;

/// Adds [`then_windowed`](Self::then_windowed) to the output of
/// [`windowed`](crate::WindowedDataflowExt::windowed).
pub trait ChainedDataflowExt<'scope, T, K, W, V> {
    /// Sends `element_of(firing)` to the worker of its key in `second`, for each firing of the stage
    /// before. The results are those of [`Operator::then`], but both stages run on all workers.
    ///
    /// Errors of both stages, and the late elements of the first, pass through.
    ///
    /// ```
    /// use transom_aggregate::Count;
    /// use transom_operator::Windows;
    /// use transom_operator::chain::TopN;
    /// use transom_timely::timely::dataflow::operators::{Inspect, ToStream};
    /// use transom_timely::{ChainedDataflowExt, WindowedDataflowExt, timely};
    /// # use std::sync::mpsc;
    ///
    /// let (results, seen) = mpsc::channel();
    /// timely::execute(timely::Config::process(2), move |worker| {
    ///     let views = Windows::tumbling(10).key_by(|page: &char| *page).aggregate(Count);
    ///     let top_two = Windows::of_firings().aggregate(TopN::new(2).unwrap());
    ///     let results = results.clone();
    ///     worker.dataflow::<u64, _, _>(|scope| {
    ///         // Each of the two workers brings these views.
    ///         ['a', 'b', 'c', 'b', 'c', 'c']
    ///             .to_stream(scope)
    ///             .windowed(views.build().unwrap(), |page| *page, |_| 5)
    ///             .then_windowed(top_two.build().unwrap(), |views| views)
    ///             .inspect(move |top| results.send(top.as_ref().unwrap().clone()).unwrap());
    ///     });
    /// })?;
    /// assert_eq!(seen.recv()?.firing().unwrap().value, [('c', 6), ('b', 4)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// If a key cannot be encoded with postcard.
    fn then_windowed<O>(
        self,
        second: O,
        element_of: impl FnMut(Firing<K, W, V>) -> O::Element + 'static,
    ) -> Items<'scope, T, O::Key, O::Window, Value<O>>
    where
        O: OwnedOutput<Element: ExchangeData + Clone, Key: Serialize> + 'static;
}

impl<'scope, T: 'static, K: 'static, W: Window + 'static, V: 'static>
    ChainedDataflowExt<'scope, T, K, W, V> for Items<'scope, T, K, W, V>
{
    fn then_windowed<O>(
        self,
        second: O,
        mut element_of: impl FnMut(Firing<K, W, V>) -> O::Element + 'static,
    ) -> Items<'scope, T, O::Key, O::Window, Value<O>>
    where
        O: OwnedOutput<Element: ExchangeData + Clone, Key: Serialize> + 'static,
    {
        let (elements, others) = self.ok_err::<Vec<_>, _, Vec<_>, _, _>(move |item| match item {
            Ok(Emitted::Firing(firing)) => Ok((firing.window.max_timestamp(), element_of(firing))),
            Ok(Emitted::Late(element, timestamp)) => Err(Ok(Emitted::Late(element, timestamp))),
            Err(error) => Err(Err(error)),
        });
        // An operator that does not tell its keys gets all elements on one worker.
        let route = |second: &O, (_, element): &(Timestamp, O::Element), out: &mut Vec<u8>| {
            let Some(key) = second.key_of(element) else { return Ok(()) };
            postcard::to_io(&key, out).map(drop).map_err(|_| RunError::Encoding)
        };
        let results = run_by_key(elements, second, route, |second, elements, out| {
            elements.iter().try_for_each(|(time, element)| second.push_ref(element, *time, out))
        });
        let results = results
            .flat_map(|item| item.map(|emitted| emitted.firing().map(Emitted::Firing)).transpose());
        results.concat(others)
    }
}
