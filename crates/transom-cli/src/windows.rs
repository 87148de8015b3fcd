//! From a command to the library's operator.

use transom::prelude::*;
use transom_timely::Shard;

use crate::Error;
use crate::args::{Grid, Length};
use crate::job::{FileJob, Row};
use crate::key::KeyBytes;

/// The windows that a command asks for.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Tumble { size: Length, grid: Grid },
    Slide { size: Length, every: Length, grid: Grid },
    Session { gap: i64 },
}

#[inline]
fn key_of(row: &Row) -> &KeyBytes {
    KeyBytes::new(row.batch().0.key(row.index()))
}

fn fixed(length: Length) -> Result<i64, Error> {
    match length {
        Length::Weeks(_) => Error::usage("give the length in days"),
        length => length.millis().map_err(Error::Usage),
    }
}

impl Shape {
    pub(crate) fn shard(&self, job: &FileJob) -> Result<Box<dyn Shard<FileJob>>, Error> {
        let (aggregates, renderer) = (job.aggregates.clone(), job.renderer.clone());
        Ok(match self {
            Self::Tumble { size, grid } => {
                let windows = Windows::tumbling(fixed(*size)?).offset(grid.offset.unwrap_or(0));
                renderer.shard(windows.key_by_ref(key_of).aggregate(aggregates).build()?)
            }
            Self::Slide { size, every, grid } => {
                let windows = Windows::sliding(fixed(*size)?, fixed(*every)?)
                    .offset(grid.offset.unwrap_or(0));
                renderer.shard(windows.key_by_ref(key_of).aggregate(aggregates).build()?)
            }
            Self::Session { gap } => renderer
                .shard(Windows::session(*gap).key_by_ref(key_of).aggregate(aggregates).build()?),
        })
    }
}
