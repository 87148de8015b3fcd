//! Whether snapshots may be restored into an operator.

use transom_core::is_same_description;
use transom_operator::durable::{Durable, Migration};

use super::header::Header;
use super::migrate::can_migrate;
use super::{Difference, SnapshotError, Snapshots};

impl Snapshots {
    /// Refuses a snapshot of a job with other parts, or with state of other types that
    /// `migrations` do not convert.
    pub(super) fn check_job(
        &self,
        operator: &impl Durable,
        header: &Header,
        migrations: &[&Migration],
    ) -> Result<(), SnapshotError> {
        let is_migrated = |name: &str| migrations.iter().any(|it| describes(name, &it.part));
        let mut job = operator.describe_job();
        if header.shapes.is_empty() {
            job.extend(operator.type_names());
        }
        let mut differences = Difference::between(&header.fields.job, &self.labelled(job));
        differences.retain(|Difference { name, stored, current }| {
            let both = stored.as_deref().zip(current.as_deref());
            // A job that slices also takes windows that have contents of their own.
            let starts_slicing = name == "slicing" && both == Some(("off", "on"));
            let is_same = both.is_some_and(|(a, b)| is_same_description(a, b));
            self.checks(name) && !is_migrated(name) && !is_same && !starts_slicing
        });

        let count = |count: u32| [("key groups".to_owned(), count.to_string())];
        let (stored, current) = (count(header.fields.key_groups), count(self.key_groups.count()));
        differences.extend(Difference::between(&stored, &current));

        let (mut parts, mut of_shapes) = (Vec::new(), Vec::new());
        for (part, current) in operator.shapes() {
            let stored = header.shapes.iter().find(|stored| stored.0 == part);
            let Some((_, stored)) = stored.filter(|_| self.checks(&part) && !is_migrated(&part))
            else {
                continue;
            };
            let changes = Difference::of_shapes(stored, &current, &part);
            parts.extend((!changes.is_empty()).then_some(part));
            of_shapes.extend(changes);
        }

        let would_migrate = |it: &Difference| parts.iter().any(|part| describes(&it.name, part));
        let migrating_helps =
            parts.iter().all(|part| can_migrate(part)) && differences.iter().all(would_migrate);
        differences.extend(of_shapes);
        if differences.is_empty() {
            Ok(())
        } else if migrating_helps {
            Err(SnapshotError::OtherShape { parts, differences })
        } else {
            Err(SnapshotError::OtherJob(differences))
        }
    }

    /// Refuses snapshots that were not taken together, or that lack one of this operator's key
    /// groups. `headers` are in order of their first group.
    pub(super) fn check_coverage(&self, headers: &[Header]) -> Result<(), SnapshotError> {
        let (mut watermark, mut covered_to, mut needed) = (None, 0, self.groups.clone());
        for Header { fields, link, .. } in headers {
            if link.is_some_and(|link| link.base.is_some()) {
                return Err(SnapshotError::OnlyChanges);
            }
            if *watermark.get_or_insert(fields.progress.now.event) != fields.progress.now.event {
                return Err(SnapshotError::Mismatched("their watermarks differ"));
            }
            if fields.groups.is_empty() {
                continue;
            }
            if fields.groups.start < covered_to {
                return Err(SnapshotError::Mismatched("two of them hold the same key group"));
            }
            covered_to = fields.groups.end;
            if fields.groups.contains(&needed.start) {
                needed.start = fields.groups.end;
            }
        }
        needed.next().map_or(Ok(()), |group| Err(SnapshotError::MissingGroup { group }))
    }

    /// Refuses time-zone rules that differ for a time that the restored `operator` has in use. A
    /// change to the past or the future is harmless, and the job goes on under the new rules.
    pub(super) fn check_zone_rules(
        &self,
        operator: &mut impl Durable,
        headers: &[Header],
    ) -> Result<(), SnapshotError> {
        let Some(current) = self.zone_rules(operator).filter(|_| self.checks("time zone")) else {
            return Ok(());
        };
        let stored = headers.iter().filter_map(|header| header.zone_rules.as_ref());
        let changed = Vec::from_iter(stored.filter(|&stored| *stored != current));
        if changed.is_empty() {
            return Ok(());
        }
        let Some(in_use) = operator.times_in_use()? else { return Ok(()) };
        for stored in changed {
            if let Some(time) = stored.conflict(&current, in_use.clone()) {
                let [stored_offset, current_offset] =
                    [stored, &current].map(|it| it.offset_at(time));
                return Err(SnapshotError::OtherZoneRules { time, stored_offset, current_offset });
            }
        }
        Ok(())
    }

    fn checks(&self, name: &str) -> bool {
        self.unchecked.iter().all(|unchecked| unchecked != name)
    }
}

/// Whether the entry `name` of a header describes `part` of the state, and so may change with it.
fn describes(name: &str, part: &str) -> bool {
    match name {
        "aggregate" => part == "accumulator",
        // Format version 1 has one type name for all these parts.
        "other state" => part != "accumulator",
        _ => name == part,
    }
}
