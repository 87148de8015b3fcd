//! Saving and restoring a [`KeyedState`] that is used without an operator.

use std::borrow::Cow;
use std::hash::Hash;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_core::{PerDomain, Timestamp, ZoneRules};
use transom_state::kind::StateKind;
use transom_state::split::Whole;
use transom_state::{Backend, Fields, KeyedState, Lifetime, Scope};
use transom_trigger::MetricGroup;

use super::changes::{self, EachRecord, Recorded};
use super::{Durable, Migration, Progress, RowMigrator, Shape, decode, save_rows};
use crate::{Counters, Error};

/// The parts of the state are `key`, `namespace` and `state`. A time to live may change its length
/// between a snapshot and a restore.
impl<K, N, Kind, B, L> Durable for KeyedState<K, N, Kind, B, L>
where
    K: Hash + Eq + Clone + Serialize + DeserializeOwned,
    N: DeserializeOwned,
    Kind: StateKind<State: DeserializeOwned>,
    L: Lifetime<N, Kind::State, Row: Fields + Serialize + DeserializeOwned>,
    B: Backend<K, L::Row>,
{
    fn describe_job(&self) -> Vec<(String, String)> {
        let (kind, lifetime, _) = self.parts();
        let ttl = if lifetime.now().is_some() { "on" } else { "off" };
        vec![
            ("kind of state".to_owned(), kind.describe()),
            ("time to live".to_owned(), ttl.to_owned()),
        ]
    }

    fn shapes(&self) -> Vec<(String, Shape)> {
        let parts = [
            ("key", Shape::of::<K>()),
            ("namespace", Shape::of::<N>()),
            ("state", Shape::of::<Kind::State>()),
        ];
        parts.map(|(name, shape)| (name.to_owned(), shape)).into()
    }

    fn type_names(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn zone_rules(&self) -> Option<ZoneRules> {
        None
    }

    /// Namespaces and states are opaque, so they may concern any time.
    fn times_in_use(&mut self) -> Result<Option<RangeInclusive<Timestamp>>, Error> {
        Ok(Some(Timestamp::MIN..=Timestamp::MAX))
    }

    /// Each write counts as an element.
    fn progress(&self) -> Progress {
        let (_, lifetime, elements) = self.parts();
        Progress {
            now: PerDomain { event: Timestamp::MIN, processing: lifetime.now().unwrap_or(0) },
            counters: Counters { elements, ..Counters::default() },
            metrics: MetricGroup::default(),
            inputs: Vec::new(),
            later_stages: Vec::new(),
        }
    }

    fn save_rows(&mut self, each: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), Error> {
        save_rows(self.parts_mut().0, each)
    }

    fn recorded(&mut self) -> Option<Recorded> {
        changes::recorded(self.tracking())
    }

    fn save_changes(&mut self, scope: Scope, mark: u64, each: EachRecord<'_>) -> Result<(), Error> {
        changes::save(self.tracking(), Whole, scope, mark, each)
    }

    fn resume_changes(&mut self, mark: u64, split: &[(u32, &[u8])]) -> Result<(), Error> {
        changes::resume(self.tracking(), Whole, mark, split)
    }

    fn resume(&mut self, progress: &Progress) {
        let (_, lifetime, writes) = self.parts_mut();
        lifetime.move_to(progress.now.processing);
        *writes = writes.saturating_add(progress.counters.elements);
    }

    fn load_row(&mut self, key: &[u8], row: &[u8]) -> Result<(), Error> {
        let (key, row) = (decode::<K>(key)?, decode::<L::Row>(row)?);
        let (backend, lifetime, _) = self.parts_mut();
        let loaded = backend.update(Cow::<K>::Owned(key), |_, stored| {
            *stored = row;
            lifetime.wake(stored)
        });
        loaded.map_err(Error::backend)
    }

    /// With or without a time to live, a row begins with its namespaces and their states.
    fn migrate_row(&self, row: &[u8], migrations: &[&Migration]) -> Result<Vec<u8>, Error> {
        let mut row = RowMigrator::new(row, migrations);
        row.sequence(|entry| entry.copy::<N>().and_then(|_| entry.part::<Kind::State>("state")))?;
        Ok(row.finish())
    }
}
