//! A typed input, with the columns that its path gives it.

use std::sync::Arc;

use super::{Column, Fields, Part, Rows, Source};
use crate::batch::{Span, Texts};
use crate::input::partitions::Partitions;
use crate::{ColumnType, Error, FilePosition, Location};

/// Adds the partitions of `location` to `source`, as columns of text.
pub(in crate::input) fn with_partitions(
    source: Box<dyn Source>,
    location: &Location,
) -> Box<dyn Source> {
    let mut fields = source.fields().clone();
    let partitions = Partitions::of(location, &fields.names);
    if partitions.columns().is_empty() || fields.names.is_empty() {
        return source;
    }
    partitions.columns().iter().for_each(|(name, _)| fields.push(name, ColumnType::Text, true));
    fields.partitions = partitions;
    Box::new(Partitioned { inner: source, fields: Arc::new(fields) })
}

struct Partitioned<T> {
    inner: T,
    fields: Arc<Fields>,
}

impl<T> Partitioned<T> {
    fn extend(&self, part: Part) -> Part {
        Part::new(Partitioned { inner: part, fields: Arc::clone(&self.fields) })
    }

    /// The value of `field`, if it is a partition.
    fn value(&self, field: usize) -> Option<&str> {
        let partitions = self.fields.partitions.columns();
        Some(&partitions[field.checked_sub(self.fields.names.len() - partitions.len())?].1)
    }
}

impl Source for Partitioned<Box<dyn Source>> {
    fn format(&self) -> &'static str {
        self.inner.format()
    }

    fn fields(&self) -> &Fields {
        &self.fields
    }

    fn first_rows(&self) -> Vec<Part> {
        self.inner.first_rows().into_iter().map(|part| self.extend(part)).collect()
    }

    fn next(&mut self) -> Result<Option<Part>, Error> {
        Ok(self.inner.next()?.map(|part| self.extend(part)))
    }

    fn position(&self) -> Option<FilePosition> {
        self.inner.position()
    }

    fn is_at(&self, position: FilePosition) -> Result<bool, Error> {
        self.inner.is_at(position)
    }
}

impl Rows for Partitioned<Part> {
    fn rows(&self) -> usize {
        self.inner.rows()
    }

    fn fields(&self) -> &Fields {
        &self.fields
    }

    fn read(&self, field: usize) -> Result<Column, Error> {
        let Some(value) = self.value(field) else { return self.inner.read(field) };
        let spans = vec![Span::new(0, value.len()); self.rows()];
        Ok(Column::Strings(Texts { bytes: value.into(), spans }))
    }

    fn read_nanos(&self, field: usize) -> Result<Option<Vec<u32>>, Error> {
        self.value(field).map_or_else(|| self.inner.read_nanos(field), |_| Ok(None))
    }
}
