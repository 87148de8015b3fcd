//! Saving and restoring a [`Chain`]. Each row starts with one byte that says which stage it belongs
//! to. Keys are stored as they are, so both stages' rows of a key are in the same key group.

use std::ops::RangeInclusive;

use transom_core::{Timestamp, ZoneRules};
use transom_state::Scope;

use super::changes::{EachRecord, Piece, Record, RecordKind, Recorded};
use super::{Durable, Migration, Progress, Shape};
use crate::chain::Chain;
use crate::{Error, Operator};

const FIRST: u8 = 0;
const SECOND: u8 = 1;

impl<A: Operator + Durable, B: Operator + Durable, F> Chain<A, B, F> {
    /// How many stages the first operator has, as it may be a chain itself.
    fn stages_in_first(&self) -> usize {
        1 + self.first.progress().later_stages.len()
    }

    fn prefix_of_second(&self) -> String {
        format!("stage {} ", self.stages_in_first() + 1)
    }

    /// The named parts of both operators, with the stage's number before each name of the second.
    fn parts<T>(&self, of: impl Fn(&dyn Durable) -> Vec<(String, T)>) -> Vec<(String, T)> {
        let prefix = self.prefix_of_second();
        let number = |(name, part)| (format!("{prefix}{name}"), part);
        of(&self.first).into_iter().chain(of(&self.second).into_iter().map(number)).collect()
    }
}

impl<A: Operator + Durable, B: Operator + Durable, F> Durable for Chain<A, B, F> {
    fn describe_job(&self) -> Vec<(String, String)> {
        self.parts(|stage| stage.describe_job())
    }

    fn shapes(&self) -> Vec<(String, Shape)> {
        self.parts(|stage| stage.shapes())
    }

    fn type_names(&self) -> Vec<(String, String)> {
        self.parts(|stage| stage.type_names())
    }

    fn zone_rules(&self) -> Option<ZoneRules> {
        self.first.zone_rules().or_else(|| self.second.zone_rules())
    }

    fn is_split_by_key(&self) -> bool {
        self.keeps_key && self.first.is_split_by_key() && self.second.is_split_by_key()
    }

    fn times_in_use(&mut self) -> Result<Option<RangeInclusive<Timestamp>>, Error> {
        let both = self.first.times_in_use()?.into_iter().chain(self.second.times_in_use()?);
        Ok(both.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end())))
    }

    fn progress(&self) -> Progress {
        let (mut first, mut second) = (self.first.progress(), self.second.progress());
        let after_second = std::mem::take(&mut second.later_stages);
        first.later_stages.push(second);
        first.later_stages.extend(after_second);
        first
    }

    fn save_rows(&mut self, each: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), Error> {
        let mut tagged = Vec::new();
        let mut save = |tag, key: &[u8], row: &[u8]| {
            tagged.clear();
            tagged.push(tag);
            tagged.extend_from_slice(row);
            each(key, &tagged);
        };
        self.first.save_rows(&mut |key, row| save(FIRST, key, row))?;
        self.second.save_rows(&mut |key, row| save(SECOND, key, row))
    }

    fn recorded(&mut self) -> Option<Recorded> {
        let (first, second) = (self.first.recorded()?, self.second.recorded()?);
        let is_small = first.is_small || second.is_small;
        (first.since == second.since).then_some(Recorded { is_small, ..first })
    }

    fn save_changes(&mut self, scope: Scope, mark: u64, each: EachRecord<'_>) -> Result<(), Error> {
        let (mut tagged, stages) = (Vec::new(), self.stages_in_first() as u32);
        let mut save = |tag, earlier_stages, record: Record<'_>| {
            tagged.clear();
            match record.kind {
                RecordKind::Whole => tagged.push(tag),
                RecordKind::Split | RecordKind::Edit => Piece::Bytes(&[tag]).write(&mut tagged),
                RecordKind::Removed => {}
            }
            tagged.extend_from_slice(record.body);
            each(Record { stage: earlier_stages + record.stage, body: &tagged, ..record });
        };
        self.first.save_changes(scope, mark, &mut |record| save(FIRST, 0, record))?;
        self.second.save_changes(scope, mark, &mut |record| save(SECOND, stages, record))
    }

    fn resume_changes(&mut self, mark: u64, split: &[(u32, &[u8])]) -> Result<(), Error> {
        let stages = self.stages_in_first() as u32;
        let (first, mut second): (Vec<_>, Vec<_>) = split.iter().partition(|it| it.0 < stages);
        second.iter_mut().for_each(|(stage, _): &mut (u32, _)| *stage -= stages);
        self.first.resume_changes(mark, &first)?;
        self.second.resume_changes(mark, &second)
    }

    fn resume(&mut self, progress: &Progress) {
        let mut later = progress.later_stages.iter().cloned();
        let later_stages = later.by_ref().take(self.stages_in_first() - 1).collect();
        self.first.resume(&Progress { later_stages, ..progress.clone() });
        if let Some(second) = later.next() {
            self.second.resume(&Progress { later_stages: later.collect(), ..second });
        }
    }

    fn migrate_row(&self, row: &[u8], migrations: &[&Migration]) -> Result<Vec<u8>, Error> {
        let (&tag, row) = row.split_first().ok_or_else(no_stage)?;
        let row = if tag == FIRST {
            self.first.migrate_row(row, migrations)?
        } else {
            let prefix = self.prefix_of_second();
            let own = migrations.iter().filter_map(|&migration| {
                let part = migration.part.strip_prefix(&prefix)?.to_owned();
                let mut own = migration.clone();
                own.part = part;
                Some(own)
            });
            self.second.migrate_row(row, &Vec::from_iter(&Vec::from_iter(own)))?
        };
        Ok([tag].into_iter().chain(row).collect())
    }

    fn load_row(&mut self, key: &[u8], row: &[u8]) -> Result<(), Error> {
        match row {
            [FIRST, row @ ..] => self.first.load_row(key, row),
            [SECOND, row @ ..] => self.second.load_row(key, row),
            _ => Err(no_stage()),
        }
    }
}

fn no_stage() -> Error {
    Error::Encoding("a row belongs to no stage of the chain".into())
}
