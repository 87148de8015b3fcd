//! Folders of files, and the columns that Hive's `name=value` folders give to the files in them.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use percent_encoding::percent_decode;
use walkdir::WalkDir;

use super::grid::Grid;
use super::{Location, same_name};
use crate::Error;

/// How Hive writes a null in the name of a folder.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// The folders in which a table keeps track of which of its files count, and whose they are.
const TABLE_LOGS: [(&str, &str); 3] =
    [("_delta_log", "Delta Lake"), (".hoodie", "Hudi"), ("metadata/version-hint.text", "Iceberg")];

impl Location {
    /// The files that this stands for: itself, or for a folder the files at any depth in it, in the
    /// order of their names. Names that start with `.` or `_` are left out, as Spark leaves them.
    pub fn files(&self) -> Result<Vec<Self>, Error> {
        let (Self::Path(folder), true) = (self, self.path().is_dir()) else {
            return Ok(vec![self.clone()]);
        };
        let (name, mut files) = (self.to_string(), Vec::new());
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|it| it.depth() == 0 || !is_hidden(it.file_name())) {
            let entry = entry.map_err(|error| Error::unreadable(&name, error))?;
            if entry.file_type().is_dir() {
                check_plain_folder(entry.path())?;
            } else if entry.file_type().is_file() {
                files.push(Self::Path(entry.into_path()));
            }
        }
        match files.is_empty() {
            true => Err(Error::unreadable(&name, "this folder has no files to read")),
            false => Ok(files),
        }
    }

    /// Whether a file at `path`, which need not exist yet, would be among the [`files`](Self::files)
    /// of this folder.
    pub fn would_list(&self, path: &Path) -> bool {
        let real = |path: &Path| {
            let path = std::path::absolute(path).ok()?;
            let resolve =
                |it: &Path| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?));
            path.ancestors().find_map(resolve)
        };
        real(self.path()).zip(real(path)).is_some_and(|(folder, path)| {
            path.strip_prefix(folder).is_ok_and(|inside| !inside.iter().any(is_hidden))
        })
    }
}

fn is_hidden(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.')
        || (name.starts_with('_') && !name.contains('='))
        || name.ends_with("_$folder$")
}

fn check_plain_folder(folder: &Path) -> Result<(), Error> {
    let Some((_, kind)) = TABLE_LOGS.iter().find(|(log, _)| folder.join(log).exists()) else {
        return Ok(());
    };
    let reason = format!(
        "this is a table of {kind}, whose files also hold rows that have been deleted or replaced; \
         export it first"
    );
    Err(Error::unreadable(&folder.display().to_string(), reason))
}

/// The names and the values of the columns that a file gets from its path.
#[derive(Clone, Default)]
pub(super) struct Partitions(Arc<[(String, String)]>);

impl Partitions {
    /// Those of `location`. The file's `own` columns take precedence, and so do inner folders.
    pub(super) fn of(location: &Location, own: &[String]) -> Self {
        let folders = location.path().parent().into_iter().flatten();
        let decode = |text: &str| percent_decode(text.as_bytes()).decode_utf8_lossy().into_owned();
        let mut found: Vec<(String, String)> = Vec::new();
        for folder in folders.filter_map(OsStr::to_str) {
            let Some((name, value)) = folder.split_once('=') else { continue };
            let (name, value) = (decode(name), decode(if value == NULL { "" } else { value }));
            found.retain(|(outer, _)| !same_name(outer, &name));
            if !name.is_empty() && !own.iter().any(|column| same_name(column, &name)) {
                found.push((name, value));
            }
        }
        Self(found.into())
    }

    pub(super) fn columns(&self) -> &[(String, String)] {
        &self.0
    }

    /// Makes the grid of the columns `names`, which are these `fields`. `split` makes the grid of
    /// those that the file itself has.
    pub(super) fn complete(
        &self,
        names: &[String],
        fields: &[usize],
        split: impl FnOnce((&[String], &[usize])) -> Grid,
    ) -> Grid {
        let value = |name: &str| self.0.iter().find(|it| same_name(&it.0, name)).map(|it| &it.1);
        if names.iter().all(|name| value(name).is_none()) {
            return split((names, fields));
        }
        let own = names.iter().zip(fields).filter(|(name, _)| value(name).is_none());
        let (own_names, own_fields): (Vec<_>, Vec<usize>) =
            own.map(|(name, &field)| (name.clone(), field)).unzip();
        let mut grid = split((&own_names, &own_fields));
        for (column, name) in names.iter().enumerate() {
            if let Some(value) = value(name) {
                let cell = grid.keep(|out| out.extend_from_slice(value.as_bytes()));
                grid.columns.insert(column, vec![cell; grid.records.len()]);
                grid.seen.insert(column, true);
            }
        }
        grid
    }
}
