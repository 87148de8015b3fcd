//! A feed's state as bytes: a magic number, the format version of checkpoints, a checksum, and
//! [`Contents`]. postcard encodes those without names, so no field may be added, removed or moved.

use std::io::{Read, Write};
use std::path::Path;

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use transom::checkpoint::{Checkpoint, CheckpointDir, FORMAT_VERSION};
use transom_io::TimeColumns;
use transom_io::arrow_array::RecordBatch;
use transom_io::arrow_schema::ArrowError;
use transom_timely::RunError;
use transom_timely::driver::Position;
use xxhash_rust::xxh3::xxh3_64;

use crate::account::Counts;
use crate::error::{Error, Refusal};
use crate::table::{Gathered, Shape, arrow_error};

const MAGIC: &[u8] = b"TRANSOMF";

pub(super) struct Saved {
    pub(super) shape: Shape,
    pub(super) untaken: Gathered,
    /// `None` if the feed has had no rows.
    pub(super) windows: Option<Windows>,
}

/// Each record batch is a stream of Arrow IPC.
#[derive(Serialize, Deserialize)]
struct Contents {
    template: Vec<ByteBuf>,
    time: Option<TimeColumns>,
    /// The results, the late rows and the bad rows.
    untaken: [Vec<ByteBuf>; 3],
    reasons: Vec<String>,
    counts: Counts,
    windows: Option<Windows>,
}

impl Saved {
    pub(super) fn encode(self) -> Result<Vec<u8>, Error> {
        let Gathered { results, late, bad, reasons, counts, .. } = self.untaken;
        let contents = Contents {
            template: to_ipc(self.shape.template.as_slice())?,
            time: self.shape.time,
            untaken: [to_ipc(&results)?, to_ipc(&late)?, to_ipc(&bad)?],
            reasons,
            counts,
            windows: self.windows,
        };
        let contents = postcard::to_allocvec(&contents).map_err(|_| RunError::Encoding)?;
        let checksum = xxh3_64(&contents).to_le_bytes();
        Ok([MAGIC, &FORMAT_VERSION.to_le_bytes(), &checksum, &contents].concat())
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let refuse = |reason: &str| Error::CannotRestore(Refusal::Damaged(reason.to_owned()));
        let damaged = || refuse("it is damaged or incomplete");
        let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| refuse("no stream has saved it"))?;
        let (&version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let (&checksum, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        if u32::from_le_bytes(version) != FORMAT_VERSION {
            return Err(refuse("it is in the format of another release"));
        }
        let is_whole = xxh3_64(rest) == u64::from_le_bytes(checksum);
        let contents = is_whole.then(|| postcard::from_bytes(rest).ok()).flatten();
        let Contents { template, time, untaken, reasons, counts, windows } =
            contents.ok_or_else(damaged)?;
        let [results, late, bad] = untaken.map(|it| from_ipc(&it));
        let (results, late, bad) = (results?, late?, bad?);
        Ok(Self {
            shape: Shape { template: from_ipc(&template)?.pop(), time },
            untaken: Gathered { results, late, bad, reasons, notices: Vec::new(), counts },
            windows,
        })
    }
}

fn to_ipc(batches: &[RecordBatch]) -> Result<Vec<ByteBuf>, Error> {
    let write = |batch: &RecordBatch| {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(batch)?;
        writer.into_inner().map(ByteBuf::from)
    };
    batches.iter().map(write).collect::<Result<_, ArrowError>>().map_err(arrow_error)
}

fn from_ipc(streams: &[ByteBuf]) -> Result<Vec<RecordBatch>, Error> {
    let mut batches = Vec::new();
    for stream in streams {
        for batch in StreamReader::try_new(&stream[..], None).map_err(arrow_error)? {
            batches.push(batch.map_err(arrow_error)?);
        }
    }
    Ok(batches)
}

/// A checkpoint of a run: its position, and the name and the snapshot of each part.
#[derive(Serialize, Deserialize)]
pub(super) struct Windows {
    position: Position,
    parts: Vec<(String, ByteBuf)>,
}

impl Windows {
    pub(super) fn read_from(directory: &Path) -> Result<Self, Error> {
        let checkpoint = Checkpoint::latest_in(directory)?.ok_or(RunError::Position)?;
        let read = |(name, _): (&str, u64)| {
            let mut bytes = Vec::new();
            let read = checkpoint.open(name)?.read_to_end(&mut bytes);
            read.map_err(|error| Error::io(directory.display(), error))?;
            Ok((name.to_owned(), bytes.into()))
        };
        let parts = checkpoint.parts().map(read).collect::<Result<_, Error>>()?;
        Ok(Self { position: Position::of(&checkpoint)?, parts })
    }

    pub(super) fn write_to(&self, directory: &Path) -> Result<(), Error> {
        let mut checkpoints = CheckpointDir::open(directory)?;
        let draft = checkpoints.begin();
        let write = |(name, bytes): &(String, ByteBuf)| {
            let mut part = draft.create(name)?;
            part.write_all(bytes).map_err(|error| Error::io(directory.display(), error))?;
            Ok(part)
        };
        let parts = self.parts.iter().map(write).collect::<Result<Vec<_>, Error>>()?;
        if parts.is_empty() {
            return Err(RunError::Position.into());
        }
        checkpoints.commit(parts, &self.position)?;
        Ok(())
    }
}
