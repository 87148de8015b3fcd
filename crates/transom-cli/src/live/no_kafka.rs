//! What stands in for Kafka in a build without it.

use std::path::Path;

use transom_io::{Destination, ReadOptions, Selection};

use super::feeds::Feed;
use crate::Error;
use crate::args::JobArgs;
use crate::progress::Progress;

pub(crate) fn check(_: &Path) -> Result<(), Error> {
    missing()
}

pub(super) fn read(
    _: &Path,
    _: &JobArgs,
    _: &ReadOptions,
    _: &Selection,
    _: &Progress,
) -> Result<Vec<Feed>, Error> {
    missing()
}

pub(crate) fn write(_: &Path, _: &JobArgs, _: &Progress) -> Result<Destination, Error> {
    missing()
}

fn missing<T>() -> Result<T, Error> {
    Error::usage(
        "this transom was built without Kafka; get it with \
         `cargo install --path crates/transom-cli --features kafka`",
    )
}
