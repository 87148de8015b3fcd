//! Saving an operator's state as bytes, and restoring it.
//!
//! This is the operator's half of a snapshot. `transom-checkpoint` has the format, and is what most
//! programs call.

mod chain;
mod changes;
mod encoder;
mod keyed;
mod migration;
mod process;
mod shape;

use std::borrow::Cow;
use std::hash::Hash;
use std::ops::RangeInclusive;

#[doc(hidden)]
pub use changes::{EachRecord, Piece, Record, RecordKind, Recorded};
use encoder::Encoder;
#[doc(hidden)]
pub use encoder::append;
pub use migration::Migration;
pub(crate) use migration::RowMigrator;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use shape::{Mismatch, Shape};
use transom_assigner::WindowAssigner;
use transom_core::{PerDomain, TimeDomain, Timestamp, ZoneRules, type_label};
use transom_state::split::Needs;
use transom_state::{Backend, Fields, Scope, StateRow};
use transom_trigger::{Environment, MetricGroup, Trigger};

use crate::boxed::Erased;
use crate::contents::Contents;
use crate::engine::{ContentsState, Engine, KeyRow, Layout, OtherState, Plan, StoredRow};
use crate::join::TwoInputs;
use crate::{Boxed, Counters, Error, Operator, WindowFunction, WindowOperator};

/// An operator that can be saved and restored: any that stores only types with `Serialize` and
/// `Deserialize`. It stores keys, accumulators or elements, the state of the trigger and the window
/// function, the waiting elements of bounded sessions, and the results of a changelog.
///
/// The encoding does not describe itself, so these types cannot skip fields, flatten, or be
/// untagged. Saving decodes a sample of the rows again, and fails if it cannot.
#[diagnostic::on_unimplemented(
    message = "this operator cannot be saved",
    note = "if it is boxed, box it with `boxed_durable`"
)]
pub trait Durable {
    /// The job's parts and their settings, by name. A snapshot must agree with them.
    fn describe_job(&self) -> Vec<(String, String)>;

    /// The shape of each type that the operator stores, by the name of its part of the state.
    fn shapes(&self) -> Vec<(String, Shape)>;

    /// The names of the stored types. A snapshot of format version 1 has these and no shapes.
    #[doc(hidden)]
    fn type_names(&self) -> Vec<(String, String)>;

    /// The rules of the time zone that the windows follow, if they follow one.
    fn zone_rules(&self) -> Option<ZoneRules>;

    /// Whether each key's state can go to another worker than the rest. That is not so for a
    /// [chain](Operator::then) in which a key may need the results of other keys.
    fn is_split_by_key(&self) -> bool {
        true
    }

    /// The range of times that the state refers to. It covers the open windows, the waiting
    /// elements and the time that the operator has advanced to. This visits every row.
    fn times_in_use(&mut self) -> Result<Option<RangeInclusive<Timestamp>>, Error>;

    /// All state that belongs to no key.
    fn progress(&self) -> Progress;

    /// Calls `each` with every key and its row, both encoded with postcard.
    fn save_rows(&mut self, each: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), Error>;

    /// Advances time to that of `progress` without running timers, and adds its counters to the
    /// operator's. Call it before loading any row.
    fn resume(&mut self, progress: &Progress);

    /// Loads one key and row that [`save_rows`](Self::save_rows) gave. The operator must not have
    /// that key yet.
    fn load_row(&mut self, key: &[u8], row: &[u8]) -> Result<(), Error>;

    /// Converts a row that was saved with older types into one that [`load_row`](Self::load_row)
    /// takes. The `migrations` of one part are applied in order. By default this fails.
    fn migrate_row(&self, _row: &[u8], _migrations: &[&Migration]) -> Result<Vec<u8>, Error> {
        Err(Error::Encoding("this operator cannot migrate its state".into()))
    }

    /// The operator's record of changes. Without one, which is the default, it is saved whole.
    #[doc(hidden)]
    fn recorded(&mut self) -> Option<Recorded> {
        None
    }

    /// Calls `each` for the keys in `scope`, and starts a new record, under `mark`.
    /// [`Scope::Changed`] needs a [record](Self::recorded).
    #[doc(hidden)]
    fn save_changes(&mut self, _: Scope, _mark: u64, each: EachRecord<'_>) -> Result<(), Error> {
        self.save_rows(&mut |key, body| {
            each(Record { key, stage: 0, kind: RecordKind::Whole, body })
        })
    }

    /// Starts a record in an operator that has just been restored from the snapshot with this
    /// `mark`. `split` has the stage and key of each of its records that was [`RecordKind::Split`].
    #[doc(hidden)]
    fn resume_changes(&mut self, _mark: u64, _split: &[(u32, &[u8])]) -> Result<(), Error> {
        Ok(())
    }

    /// [`Operator::boxed`] for an operator that is to stay `Durable`.
    fn boxed_durable(self) -> BoxedAs<Self>
    where
        Self: Operator + Sized + Send + 'static,
    {
        Boxed(Box::new(self))
    }
}

/// A [`BoxedOperator`](crate::BoxedOperator) that is [`Durable`].
pub type BoxedDurable<T, K, W, V> =
    Boxed<dyn ErasedDurable<Element = T, Key = K, Window = W, Output = V> + Send>;

type BoxedAs<O> = BoxedDurable<
    <O as Operator>::Element,
    <O as Operator>::Key,
    <O as Operator>::Window,
    <O as Operator>::Output,
>;

#[doc(hidden)]
pub trait ErasedDurable: Erased + Durable {}

impl<O: Operator + Durable> ErasedDurable for O {}

/// An operator's time and counters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The watermark and the clock.
    pub now: PerDomain<Timestamp>,
    /// The operator's counters. On restore, open windows and timers are counted anew.
    pub counters: Counters,
    /// The counters that triggers have kept.
    pub metrics: MetricGroup,
    /// The watermark of each input, if the operator has several inputs.
    pub inputs: Vec<Timestamp>,
    /// For a chain, the progress of each stage after the first. The other fields are those of the
    /// first stage. Format version 1 has no such field, so a snapshot stores it apart.
    #[serde(skip)]
    pub later_stages: Vec<Progress>,
}

impl Progress {
    /// The progress of an operator with one input and one stage.
    fn of(operator: &impl Operator) -> Self {
        Self {
            now: PerDomain::from_fn(|domain| operator.now(domain)),
            counters: operator.counters(),
            metrics: operator.metric_group().clone(),
            inputs: Vec::new(),
            later_stages: Vec::new(),
        }
    }

    /// [`Durable::resume`] for the operator that has `env` and `counters`.
    fn add_to(&self, env: &mut Environment, counters: &mut Counters) {
        for domain in TimeDomain::ALL {
            env.advance(domain, self.now[domain]);
        }
        env.restore(0, &self.metrics);
        *counters += Counters { open_windows: 0, timers: 0, ..self.counters };
    }
}

impl<P, B> Durable for WindowOperator<P, B>
where
    P: Plan<Key: Hash + Eq + Clone + Serialize + DeserializeOwned>,
    B: Backend<P::Key, KeyRow<P>>,
    KeyRow<P>: Serialize + DeserializeOwned + StoredRow<P> + Fields,
{
    fn describe_job(&self) -> Vec<(String, String)> {
        let Self { assigner, rules, .. } = self;
        let is_sliced = P::Layout::is_sliced(assigner, rules);
        let parts = [
            ("windows", assigner.describe()),
            ("trigger", rules.trigger.describe()),
            ("allowed lateness", format!("{} ms", rules.lateness)),
            ("aggregate", rules.contents.describe()),
            ("slicing", if is_sliced { "on" } else { "off" }.to_owned()),
            ("window function", rules.function.describe()),
        ];
        parts.map(|(name, setting)| (name.to_owned(), setting)).into()
    }

    fn shapes(&self) -> Vec<(String, Shape)> {
        let parts = [("key", Shape::of::<P::Key>())].into_iter().chain(KeyRow::<P>::shapes());
        parts.map(|(name, shape)| (name.to_owned(), shape)).collect()
    }

    fn type_names(&self) -> Vec<(String, String)> {
        let parts = [
            ("key", type_label::<P::Key>()),
            ("accumulator", type_label::<ContentsState<P>>()),
            ("other state", type_label::<OtherState<P>>()),
        ];
        parts.map(|(name, label)| (name.to_owned(), label)).into()
    }

    fn zone_rules(&self) -> Option<ZoneRules> {
        self.assigner.zone_rules()
    }

    fn times_in_use(&mut self) -> Result<Option<RangeInclusive<Timestamp>>, Error> {
        let (mut first, mut last) = (Timestamp::MAX, Timestamp::MIN);
        let mut include = |time: Timestamp| (first, last) = (first.min(time), last.max(time));
        let now = self.now(self.assigner.domain());
        if now != Timestamp::MIN && now != Timestamp::MAX {
            include(now);
        }
        self.for_each_row(|engine, _, row| row.times(engine.assigner, &mut include))?;
        Ok((first <= last).then_some(first..=last))
    }

    fn progress(&self) -> Progress {
        Progress::of(self)
    }

    fn save_rows(&mut self, each: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), Error> {
        encode_rows(|visit| self.for_each_row(|_, key, row| visit(key, row)), each)
    }

    fn recorded(&mut self) -> Option<Recorded> {
        changes::recorded((&mut self.backend, &mut self.rules.last_save))
    }

    fn save_changes(&mut self, scope: Scope, mark: u64, each: EachRecord<'_>) -> Result<(), Error> {
        let (mut last, engine) =
            (self.rules.last_save, Engine::new(&self.assigner, &mut self.rules));
        let saved = changes::save((&mut self.backend, &mut last), engine, scope, mark, each);
        self.rules.last_save = last;
        saved
    }

    fn resume_changes(&mut self, mark: u64, split: &[(u32, &[u8])]) -> Result<(), Error> {
        let (mut last, engine) =
            (self.rules.last_save, Engine::new(&self.assigner, &mut self.rules));
        let resumed = changes::resume((&mut self.backend, &mut last), engine, mark, split);
        self.rules.last_save = last;
        resumed
    }

    fn resume(&mut self, progress: &Progress) {
        progress.add_to(&mut self.rules.env, &mut self.rules.counters);
    }

    fn load_row(&mut self, key: &[u8], row: &[u8]) -> Result<(), Error> {
        let (key, mut row) = (decode::<P::Key>(key)?, decode::<KeyRow<P>>(row)?);
        let wake = self.rules.restore_row(&self.assigner, &mut row);
        let loaded = self.backend.update_with(
            Engine::new(&self.assigner, &mut self.rules),
            Cow::<P::Key>::Owned(key),
            |_| Needs::Remainder,
            |_, _, stored| {
                *stored = row;
                wake
            },
        );
        loaded.map_err(Error::backend)
    }

    fn migrate_row(&self, row: &[u8], migrations: &[&Migration]) -> Result<Vec<u8>, Error> {
        let mut row = RowMigrator::new(row, migrations);
        KeyRow::<P>::migrate(&mut row, &self.rules.contents)?;
        Ok(row.finish())
    }
}

/// [`Durable::save_rows`] for the rows of `backend`.
fn save_rows<K, R>(
    backend: &mut impl Backend<K, R>,
    each: &mut dyn FnMut(&[u8], &[u8]),
) -> Result<(), Error>
where
    K: Serialize + DeserializeOwned,
    R: StateRow + Serialize + DeserializeOwned,
{
    encode_rows(|visit| backend.for_each(visit).map_err(Error::backend), each)
}

/// [`Durable::save_rows`] for the rows that `for_each` visits.
fn encode_rows<K, R>(
    for_each: impl FnOnce(&mut dyn FnMut(&K, &R)) -> Result<(), Error>,
    each: &mut dyn FnMut(&[u8], &[u8]),
) -> Result<(), Error>
where
    K: Serialize + DeserializeOwned,
    R: Serialize + DeserializeOwned,
{
    let mut encoder = Encoder::default();
    let saved = for_each(&mut |key, row| {
        if let Some((key, row)) = encoder.pair(key, row) {
            each(key, row);
        }
    });
    saved?;
    encoder.finish()
}

fn encoding(error: postcard::Error) -> Error {
    Error::Encoding(error.into())
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        Ok(_) => Err(Error::Encoding("bytes are left over".into())),
        Err(error) => Err(encoding(error)),
    }
}

/// Writes the methods that a wrapper passes on to the operator in `$field`.
macro_rules! forward_rows {
    ($field:tt) => {
        fn describe_job(&self) -> Vec<(String, String)> {
            self.$field.describe_job()
        }

        fn shapes(&self) -> Vec<(String, Shape)> {
            self.$field.shapes()
        }

        fn type_names(&self) -> Vec<(String, String)> {
            self.$field.type_names()
        }

        fn zone_rules(&self) -> Option<ZoneRules> {
            self.$field.zone_rules()
        }

        fn is_split_by_key(&self) -> bool {
            self.$field.is_split_by_key()
        }

        fn times_in_use(&mut self) -> Result<Option<RangeInclusive<Timestamp>>, Error> {
            self.$field.times_in_use()
        }

        fn save_rows(&mut self, each: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), Error> {
            self.$field.save_rows(each)
        }

        fn recorded(&mut self) -> Option<Recorded> {
            self.$field.recorded()
        }

        fn save_changes(
            &mut self,
            scope: Scope,
            mark: u64,
            each: EachRecord<'_>,
        ) -> Result<(), Error> {
            self.$field.save_changes(scope, mark, each)
        }

        fn resume_changes(&mut self, mark: u64, split: &[(u32, &[u8])]) -> Result<(), Error> {
            self.$field.resume_changes(mark, split)
        }

        fn load_row(&mut self, key: &[u8], row: &[u8]) -> Result<(), Error> {
            self.$field.load_row(key, row)
        }

        fn migrate_row(&self, row: &[u8], migrations: &[&Migration]) -> Result<Vec<u8>, Error> {
            self.$field.migrate_row(row, migrations)
        }
    };
}

impl<E: Durable + ?Sized> Durable for Boxed<E> {
    forward_rows!(0);

    fn progress(&self) -> Progress {
        self.0.progress()
    }

    fn resume(&mut self, progress: &Progress) {
        self.0.resume(progress);
    }
}

impl<O: Durable> Durable for TwoInputs<O> {
    forward_rows!(operator);

    fn progress(&self) -> Progress {
        Progress { inputs: self.watermarks.into(), ..self.operator.progress() }
    }

    fn resume(&mut self, progress: &Progress) {
        self.operator.resume(progress);
        self.watermarks = progress.inputs[..].try_into().unwrap_or(self.watermarks);
    }
}
