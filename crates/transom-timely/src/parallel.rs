//! One call that runs a job on several threads.

use std::num::NonZeroUsize;
use std::sync::{Arc, mpsc};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use transom_core::{ConfigError, TimeDomain, Timestamp};
use transom_operator::watermark::Disorder;
use transom_operator::{Collected, Firing, Operator, Sink, Timing};

use crate::checkpoint::{decode, encode};
use crate::{
    Decoded, Events, Job, LateRow, Ledger, Options, Output, Results, Row, RunError, Shard, Share,
    run,
};

/// How many elements make a round.
const CHUNK: usize = 4096;

/// In the order of their numbers.
const TIMINGS: [Timing; 3] = [Timing::Early, Timing::OnTime, Timing::Late];

/// Runs a job over `elements` on so many `workers`, each with an operator from `build`, and gives
/// all that fired and all that was late.
///
/// `key_and_time` gives an element's timestamp, and its key or something that the key decides. The
/// firings and their order are the same at any number of workers. With [`Disorder::bounded`], the
/// order of the late elements is not.
///
/// ```
/// use transom_aggregate::Count;
/// use transom_operator::Windows;
/// use transom_operator::watermark::Disorder;
///
/// type Click = (u32, i64);
///
/// let clicks: Vec<Click> = vec![(1, 0), (2, 3), (1, 8), (1, 40), (2, 1)];
/// let sessions = || Windows::session(10).key_by(|click: &Click| click.0).aggregate(Count).build();
/// let out = transom_timely::on_workers(4, clicks, |click| *click, Disorder::strict(5, 0)?, sessions)?;
///
/// let firings = out.firings.iter().map(|it| format!("{} {} {}", it.key, it.window, it.value));
/// assert!(firings.eq(["2 [3, 13) 1", "1 [0, 18) 2", "1 [40, 50) 1"]));
/// assert_eq!(out.late, [((2, 1), 1)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn on_workers<T, K, W, V, O, R>(
    workers: usize,
    elements: impl IntoIterator<Item = T, IntoIter: Send + 'static>,
    key_and_time: impl Fn(&T) -> (R, Timestamp) + Send + Sync + 'static,
    disorder: Disorder,
    build: impl Fn() -> Result<O, ConfigError> + Send + Sync + 'static,
) -> Result<Collected<T, K, W, V>, RunError>
where
    T: Clone + Send + Sync + 'static,
    K: Serialize + DeserializeOwned + Send + 'static,
    W: Serialize + DeserializeOwned + Send + 'static,
    V: Serialize + DeserializeOwned + Send + 'static,
    O: Operator<Element = T, Key = K, Window = W, Output = V> + 'static,
    R: Serialize,
{
    let workers = NonZeroUsize::new(workers).ok_or(RunError::Start("there are none".to_owned()))?;
    let mut elements = elements.into_iter().fuse();
    let chunks = std::iter::from_fn(move || {
        Some(Vec::from_iter(elements.by_ref().take(CHUNK))).filter(|chunk| !chunk.is_empty())
    });
    let (late, all_late) = mpsc::channel();
    let late = Late(late);
    let for_shards = late.clone();
    let job = Parallel {
        route: Box::new(move |element, keys| {
            let (key, time) = key_and_time(element);
            postcard::to_io(&key, keys).map_err(|_| RunError::Encoding)?;
            Ok(time)
        }),
        shard: Box::new(move || {
            let operator = build().map_err(transom_operator::Error::from)?;
            Ok(Box::new(Encoded { operator, late: for_shards.clone() }))
        }),
    };
    let options = Options { workers, disorder, row_by_row: true, ..Options::default() };
    let firings = run(job, vec![chunks], late, Firings(Vec::new()), options)?.output.0;
    Ok(Collected { firings, late: all_late.try_iter().collect() })
}

type Route<T> = dyn Fn(&T, &mut Vec<u8>) -> Result<Timestamp, RunError> + Send + Sync;
type Build<T> = dyn Fn() -> Result<Box<dyn Shard<Parallel<T>>>, RunError> + Send + Sync;

struct Parallel<T> {
    /// Appends an element's key, and gives its time.
    route: Box<Route<T>>,
    shard: Box<Build<T>>,
}

/// It stays in the process, so nothing of it is ever serialized.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Elements<T> {
    #[serde(skip)]
    columns: Option<Arc<Columns<T>>>,
}

struct Columns<T> {
    elements: Vec<T>,
    times: Vec<Timestamp>,
    keys: Vec<u8>,
    /// Where each key starts, and where the last one ends.
    key_starts: Vec<usize>,
}

impl<T> Elements<T> {
    fn columns(&self) -> &Columns<T> {
        self.columns.as_ref().expect("it has not left the process")
    }
}

impl<T: Send + Sync + 'static> Events for Elements<T> {
    fn times(&self) -> &[Timestamp] {
        &self.columns().times
    }

    fn key(&self, row: usize) -> &[u8] {
        let Columns { keys, key_starts, .. } = self.columns();
        &keys[key_starts[row]..key_starts[row + 1]]
    }
}

impl<T: Send + Sync + 'static> Job for Parallel<T> {
    type Chunk = Vec<T>;
    type Batch = Elements<T>;
    type Receipt = Elements<T>;
    type Report = ();
    type Error = RunError;

    fn weight(chunk: &Vec<T>) -> usize {
        chunk.len() * (size_of::<T>() + 32)
    }

    fn decode(&self, elements: Vec<T>) -> Result<Decoded<Self>, RunError> {
        let (mut times, mut keys) = (Vec::with_capacity(elements.len()), Vec::new());
        let mut key_starts = Vec::with_capacity(elements.len() + 1);
        key_starts.push(0);
        for element in &elements {
            times.push((self.route)(element, &mut keys)?);
            key_starts.push(keys.len());
        }
        let columns = Some(Arc::new(Columns { elements, times, keys, key_starts }));
        Ok(Decoded {
            batch: Elements { columns: columns.clone() },
            rejected: Vec::new(),
            receipt: Elements { columns },
        })
    }

    fn shard(&self, _: Share) -> Result<Box<dyn Shard<Self>>, RunError> {
        (self.shard)()
    }
}

#[derive(Clone)]
struct Late<T>(mpsc::Sender<(T, Timestamp)>);

impl<T: Clone + Send + Sync + 'static> Ledger<Parallel<T>> for Late<T> {
    fn record(
        &mut self,
        _: usize,
        _: usize,
        chunk: Elements<T>,
        late: &[LateRow],
    ) -> Result<(), RunError> {
        let Columns { elements, times, .. } = chunk.columns();
        late.iter().for_each(|it| _ = self.0.send((elements[it.row].clone(), times[it.row])));
        Ok(())
    }

    fn close(&mut self) -> Result<(), RunError> {
        Ok(())
    }
}

/// An operator whose firings travel as bytes.
struct Encoded<O: Operator> {
    operator: O,
    late: Late<O::Element>,
}

struct Encoder<'a, T> {
    out: &'a mut Results,
    late: &'a Late<T>,
    encoded: Result<(), RunError>,
}

impl<T: Clone, K: Serialize, W: Serialize, V: Serialize> Sink<T, K, W, V> for Encoder<'_, T> {
    fn fire(
        &mut self,
        Firing { key, window, value, timing, index, retraction }: Firing<&K, &W, &V>,
    ) {
        let timing = timing as usize;
        match encode(key)
            .and_then(|key| Ok((key, encode(&(window, value, timing, index, retraction))?)))
        {
            Ok((key, rest)) => self.out.push(0, &key, |out| out.extend(key.iter().chain(&rest))),
            Err(error) => self.encoded = Err(error),
        }
    }

    fn late(&mut self, element: &T, timestamp: Timestamp) {
        _ = self.late.0.send((element.clone(), timestamp));
    }
}

impl<O: Operator> Encoded<O> {
    fn with_sink(
        &mut self,
        out: &mut Results,
        call: impl FnOnce(&mut O, &mut Encoder<O::Element>) -> Result<(), transom_operator::Error>,
    ) -> Result<(), RunError> {
        let mut sink = Encoder { out, late: &self.late, encoded: Ok(()) };
        call(&mut self.operator, &mut sink)?;
        sink.encoded
    }
}

impl<T: Clone + Send + Sync + 'static, O> Shard<Parallel<T>> for Encoded<O>
where
    O: Operator<Element = T, Key: Serialize, Window: Serialize, Output: Serialize + Sized>,
{
    fn push(&mut self, rows: &[Row<Elements<T>>], out: &mut Results) -> Result<(), RunError> {
        self.with_sink(out, |operator, sink| {
            rows.iter().try_for_each(|row| {
                operator.push_ref(&row.batch().columns().elements[row.index()], row.time(), sink)
            })
        })
    }

    fn next_timer(&self) -> Option<Timestamp> {
        self.operator.next_timer(TimeDomain::Event)
    }

    fn advance(&mut self, watermark: Timestamp, out: &mut Results) -> Result<(), RunError> {
        self.with_sink(out, |operator, sink| operator.advance_watermark(watermark, sink))
    }

    fn finish(mut self: Box<Self>, out: &mut Results) -> Result<(), RunError> {
        self.with_sink(out, |operator, sink| operator.finish(sink))
    }
}

struct Firings<K, W, V>(Vec<Firing<K, W, V>>);

impl<T: Send + Sync + 'static, K, W, V> Output<Parallel<T>> for Firings<K, W, V>
where
    K: DeserializeOwned + Send + 'static,
    W: DeserializeOwned + Send + 'static,
    V: DeserializeOwned + Send + 'static,
{
    fn write(&mut self, result: &[u8]) -> Result<(), RunError> {
        let (key, window, value, timing, index, retraction): (_, _, _, usize, _, _) =
            decode(result)?;
        let timing = TIMINGS[timing];
        self.0.push(Firing { key, window, value, timing, index, retraction });
        Ok(())
    }

    fn pause(&mut self) -> Result<(), RunError> {
        Ok(())
    }
}
