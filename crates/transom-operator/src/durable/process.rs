//! Saving and restoring a [`ProcessOperator`].

use std::borrow::Cow;
use std::hash::Hash;
use std::ops::RangeInclusive;

use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_core::{Timestamp, ZoneRules};
use transom_state::split::Whole;
use transom_state::{Backend, FieldVisitor, Fields, Scope};
use transom_trigger::MetricGroup;

use super::changes::{self, EachRecord, Recorded};
use super::{Durable, Migration, Progress, RowMigrator, Shape, decode, save_rows};
use crate::Error;
use crate::key::KeySelector;
use crate::process::{ProcessFunction, ProcessOperator, ProcessRow};

/// A function's state is opaque, so its row is always written whole.
impl<S: Serialize + DeserializeOwned> Fields for ProcessRow<S> {
    fn is_long(&self) -> bool {
        false
    }

    fn visit_fields(&mut self, visitor: &mut impl FieldVisitor) {
        visitor.value(self);
    }
}

impl<K, F, Selector, B> Durable for ProcessOperator<K, F, Selector, B>
where
    K: Hash + Eq + Clone + Serialize + DeserializeOwned,
    F: ProcessFunction<K, State: Serialize + DeserializeOwned>,
    Selector: KeySelector<F::Element, Key = K>,
    B: Backend<K, ProcessRow<F::State>>,
{
    fn describe_job(&self) -> Vec<(String, String)> {
        vec![("process function".to_owned(), self.caller.function.describe())]
    }

    fn shapes(&self) -> Vec<(String, Shape)> {
        let parts = [("key", Shape::of::<K>()), ("key state", Shape::of::<F::State>())];
        parts.map(|(name, shape)| (name.to_owned(), shape)).into()
    }

    fn type_names(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn zone_rules(&self) -> Option<ZoneRules> {
        None
    }

    /// The function's state is opaque, so it may concern any time.
    fn times_in_use(&mut self) -> Result<Option<RangeInclusive<Timestamp>>, Error> {
        Ok(Some(Timestamp::MIN..=Timestamp::MAX))
    }

    fn progress(&self) -> Progress {
        Progress::of(self)
    }

    fn save_rows(&mut self, each: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), Error> {
        save_rows(&mut self.backend, each)
    }

    fn recorded(&mut self) -> Option<Recorded> {
        changes::recorded((&mut self.backend, &mut self.last_save))
    }

    fn save_changes(&mut self, scope: Scope, mark: u64, each: EachRecord<'_>) -> Result<(), Error> {
        changes::save((&mut self.backend, &mut self.last_save), Whole, scope, mark, each)
    }

    fn resume_changes(&mut self, mark: u64, split: &[(u32, &[u8])]) -> Result<(), Error> {
        changes::resume((&mut self.backend, &mut self.last_save), Whole, mark, split)
    }

    fn resume(&mut self, progress: &Progress) {
        progress.add_to(&mut self.caller.env, &mut self.caller.counters);
        self.caller.release_output();
    }

    fn migrate_row(&self, row: &[u8], migrations: &[&Migration]) -> Result<Vec<u8>, Error> {
        let mut row = RowMigrator::new(row, migrations);
        let has_state: bool = row.copy()?;
        if has_state {
            row.part::<F::State>("key state")?;
        }
        Ok(row.finish())
    }

    fn load_row(&mut self, key: &[u8], row: &[u8]) -> Result<(), Error> {
        let (key, row) = (decode::<K>(key)?, decode::<ProcessRow<F::State>>(row)?);
        self.caller.env.restore(row.timers.len() as u64, &MetricGroup::default());
        let loaded = self.backend.update(Cow::<K>::Owned(key), |_, stored| {
            *stored = row;
            stored.wake()
        });
        loaded.map_err(Error::backend)
    }
}
