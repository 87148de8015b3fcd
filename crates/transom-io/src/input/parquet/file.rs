//! A Parquet file whose footer has been read and checked.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::ColumnDescPtr;

use super::pages::Pages;
use super::{footer, types};
use crate::input::columnar::{Fields, Seekable, guarded};
use crate::input::file::{Changed, FileId, Version};
use crate::{Error, FilePosition};

pub(super) struct ParquetFile {
    pub(super) name: String,
    pub(super) seekable: Seekable,
    pub(super) metadata: ParquetMetaData,
    pub(super) fields: Fields,
    /// The file that the footer was read from.
    identity: (FileId, Version),
}

impl ParquetFile {
    pub(super) fn new(name: String, seekable: Seekable) -> Result<Self, Error> {
        let file = File::open(&seekable.path).map_err(Error::io(&name))?;
        let identity = identify(&file).map_err(Error::io(&name))?;
        let read_footer = || {
            let mut reader = ParquetMetaDataReader::new();
            let (metadata, length) = match reader.try_parse(&file) {
                Ok(()) => (reader.finish()?, reader.metadata_size().unwrap_or(0)),
                Err(error) => footer::without_private_fields(&file).ok_or(error)?,
            };
            let rows = metadata.row_groups().iter().map(|group| i128::from(group.num_rows()));
            if rows.sum::<i128>() < metadata.file_metadata().num_rows().into() {
                return Err(ParquetError::General("its row groups lack some rows".to_owned()));
            }
            Ok((is_concatenated(&file, &metadata, length as u64)?, metadata))
        };
        match decode(&name, &file, read_footer)? {
            (true, _) => Err(Error::unreadable(
                &name,
                "this is several Parquet files joined end to end; name each as an input",
            )),
            (false, metadata) => {
                Ok(Self { name, seekable, fields: types::fields(&metadata), metadata, identity })
            }
        }
    }

    /// Calls `read` with the descriptor of one column of a row group, and a function that opens its
    /// pages.
    pub(super) fn read<T>(
        &self,
        group: usize,
        field: usize,
        read: impl FnOnce(
            &ColumnDescPtr,
            &dyn Fn() -> Result<Pages, ParquetError>,
        ) -> Result<T, ParquetError>,
    ) -> Result<T, Error> {
        let group = self.metadata.row_group(group);
        let chunk = group.column(field);
        self.with_file(|file| {
            let pages = || Pages::new(file, &self.corrected(chunk)?, group.num_rows() as usize);
            decode(&self.name, file, || read(&chunk.column_descr_ptr(), &pages))
        })
    }

    /// The place of a column chunk, without the mistakes that some writers make in it.
    fn corrected(&self, chunk: &ColumnChunkMetaData) -> Result<ColumnChunkMetaData, ParquetError> {
        /// The longest header of a dictionary page.
        const HEADER: i64 = 100;
        let is_short = self.metadata.file_metadata().created_by().is_some_and(omits_header);
        let size = chunk.compressed_size().saturating_add(if is_short { HEADER } else { 0 });
        // An offset of 0 stands for no dictionary.
        let dictionary = chunk.dictionary_page_offset().filter(|&offset| offset > 0);
        let builder = chunk.clone().into_builder().set_dictionary_page_offset(dictionary);
        builder.set_total_compressed_size(size).build()
    }

    /// Calls `read` with the open file. Fails if the file has changed since its footer was read.
    fn with_file<T>(&self, read: impl FnOnce(&File) -> Result<T, Error>) -> Result<T, Error> {
        // Clones of a file share its position, so each reader opens its own.
        let file = File::open(&self.seekable.path).map_err(Error::io(&self.name))?;
        let result = read(&file);
        if identify(&file).map_err(Error::io(&self.name))? != self.identity {
            return Err(Error::io(&self.name)(io::Error::other(Changed)));
        }
        result
    }

    /// The position before the first row. Its checksum covers the names and types of the columns.
    pub(super) fn schema_mark(&self) -> FilePosition {
        let mut position = FilePosition::default();
        for column in self.metadata.file_metadata().schema_descr().columns() {
            position.pass(column.path().string().as_bytes());
            position.pass(&serde_json::to_vec(&types::type_of(column)).unwrap_or_default());
        }
        FilePosition { offset: 0, ..position }
    }

    /// Continues `checksum` over the stored bytes of a row group, wherever in the file they are.
    pub(super) fn checksum_of_group(&self, group: usize, checksum: u32) -> Result<u32, Error> {
        let pass = |mut file: &File| {
            let mut position = FilePosition { offset: 0, checksum };
            for chunk in self.metadata.row_group(group).columns() {
                let dictionary = chunk.dictionary_page_offset().filter(|&offset| offset > 0);
                let start = dictionary.unwrap_or(chunk.data_page_offset());
                file.seek(SeekFrom::Start(start.unsigned_abs()))?;
                position.pass_all(file.take(chunk.compressed_size().unsigned_abs()))?;
            }
            Ok(position.checksum)
        };
        self.with_file(|file| pass(file).map_err(Error::io(&self.name)))
    }

    /// The CRC-32 of the whole file.
    pub(super) fn checksum(&self) -> Result<u32, Error> {
        self.with_file(|file| {
            Ok(FilePosition::after(file).map_err(Error::io(&self.name))?.checksum)
        })
    }
}

fn identify(file: &File) -> io::Result<(FileId, Version)> {
    file.metadata().map(|metadata| (FileId::of(&metadata), Version::of(&metadata)))
}

/// Whether `writer` leaves the header of a dictionary page out of the size of its column chunk, as
/// parquet-mr did before version 1.2.9.
fn omits_header(writer: &str) -> bool {
    let Some(rest) = writer.strip_prefix("parquet-mr") else { return false };
    let version = rest.strip_prefix(" version ").unwrap_or_default().split(['.', ' ', '-']);
    version.map_while(|part| part.parse::<u32>().ok()).lt([1, 2, 9])
}

/// Runs a step of the decoder on `file`, and turns its errors and panics into an error about the
/// input `name`.
fn decode<T>(
    name: &str,
    file: &File,
    step: impl FnOnce() -> Result<T, ParquetError>,
) -> Result<T, Error> {
    guarded(step).map_err(ParquetError::General).flatten().map_err(|error| {
        let reason = match footer::is_encrypted(file) {
            true => "this is encrypted Parquet, which is not read; decrypt it first".to_owned(),
            false => format!("this is not Parquet, or is cut off or damaged ({error})"),
        };
        Error::unreadable(name, reason)
    })
}

/// Whether the file is several files joined end to end, as by `cat`. The offsets in the last footer
/// would then point into the first file's rows. The last file would start at the offset that equals
/// the number of bytes which its footer does not account for, so this looks there for the join.
fn is_concatenated(mut file: &File, metadata: &ParquetMetaData, footer: u64) -> io::Result<bool> {
    /// Some writers put a few bytes before the footer that it does not account for.
    const SLACK: u64 = 64 << 10;
    const SEAM: &[u8] = b"PAR1PAR1";
    let end_of = |chunk: &ColumnChunkMetaData| {
        let parts = [
            (
                chunk.dictionary_page_offset().or(Some(chunk.data_page_offset())),
                chunk.compressed_size(),
            ),
            (chunk.bloom_filter_offset(), chunk.bloom_filter_length().unwrap_or(0).into()),
            (chunk.column_index_offset(), chunk.column_index_length().unwrap_or(0).into()),
            (chunk.offset_index_offset(), chunk.offset_index_length().unwrap_or(0).into()),
        ];
        parts.into_iter().filter_map(|(start, length)| start?.checked_add(length)).max()
    };
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let data = chunks.filter_map(end_of).max().unwrap_or(0).unsigned_abs();
    let end = (file.metadata()?.len() + 4).saturating_sub(data.saturating_add(footer));
    let (start, mut bytes) = (file.seek(SeekFrom::Start(end.saturating_sub(SLACK)))?, Vec::new());
    file.take(end - start).read_to_end(&mut bytes)?;
    Ok(memchr::memmem::find(&bytes, SEAM).is_some())
}
