//! Which migrations lead from the state in a snapshot to that of an operator.

use transom_operator::durable::{Durable, Migration, Shape};

use super::header::Header;
use super::{Difference, SnapshotError, Snapshots};

/// Whether `part` can be migrated. Keys, windows and namespaces decide where state is stored.
pub(super) fn can_migrate(part: &str) -> bool {
    // In a chain, the name of a later stage's part starts with "stage N".
    !matches!(part.rsplit(' ').next(), Some("key" | "window" | "namespace"))
}

impl Snapshots {
    /// The migrations to apply to the snapshot with this `header`, in order. Each part that has one
    /// ends up in the operator's shape.
    pub(super) fn plan_migrations(
        &self,
        operator: &impl Durable,
        header: &Header,
    ) -> Result<Vec<&Migration>, SnapshotError> {
        if self.migrations.is_empty() {
            return Ok(Vec::new());
        }
        let shapes = operator.shapes();
        self.migrations.iter().try_for_each(|migration| validate(migration, &shapes))?;

        let mut plan = Vec::new();
        for (part, current) in &shapes {
            let given = Vec::from_iter(self.migrations.iter().filter(|it| it.part == *part));
            let Some(first) = given.first() else { continue };
            // Format version 1 has no shapes. It is older than any migration.
            let stored = header.shapes.iter().find(|stored| stored.0 == *part);
            plan.extend(chain(
                given.clone(),
                stored.map_or(&first.old, |it| &it.1),
                current,
                part,
            )?);
        }
        Ok(plan)
    }
}

/// Refuses a migration that could never be applied, whatever the snapshot.
fn validate(migration: &Migration, shapes: &[(String, Shape)]) -> Result<(), SnapshotError> {
    let Migration { part, old, new, .. } = migration;
    let parts = Vec::from_iter(shapes.iter().map(|it| &*it.0).filter(|part| can_migrate(part)));
    let reason = if !parts.contains(&&**part) {
        format!("the parts that can be migrated are {}", parts.join(", "))
    } else if new.mismatches(old, part).is_empty() {
        "its new type also reads the old one, so a restore cannot tell which a snapshot holds. \
         Rename a field, or remove the migration"
            .to_owned()
    } else {
        return Ok(());
    };
    Err(SnapshotError::BadMigration { part: part.clone(), reason })
}

/// Picks from `unused` until the `stored` shape has become one that `current` reads.
fn chain<'a>(
    mut unused: Vec<&'a Migration>,
    stored: &Shape,
    current: &Shape,
    part: &str,
) -> Result<Vec<&'a Migration>, SnapshotError> {
    let (mut shape, mut chain) = (stored, Vec::new());
    while !current.mismatches(shape, part).is_empty() {
        let Some(next) = unused.iter().position(|it| it.old.mismatches(shape, part).is_empty())
        else {
            let (problem, reader) = match unused.first().filter(|_| chain.is_empty()) {
                Some(first) => ("its old type is not the one in the snapshot", &first.old),
                None => ("its new type is not the one that the job stores", current),
            };
            let differences = Difference::list(&Difference::of_shapes(shape, reader, part));
            let reason = format!("{problem}: {differences}");
            return Err(SnapshotError::BadMigration { part: part.to_owned(), reason });
        };
        let migration = unused.remove(next);
        shape = &migration.new;
        chain.push(migration);
    }
    Ok(chain)
}
