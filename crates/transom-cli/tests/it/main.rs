//! These tests drive the real binary.

mod arrow;
#[cfg(unix)]
mod checkpoints;
mod docs;
mod explain;
mod expressions;
mod failures;
mod forms;
mod guesses;
#[cfg(unix)]
mod hosts;
#[cfg(unix)]
mod kills;
mod live;
mod ordinary;
mod outputs;
mod parquet;
mod plots;
mod properties;
mod results;
#[cfg(unix)]
mod resuming;
#[cfg(unix)]
mod safe_outputs;
mod scenarios;
mod spellings;
mod stamps;
mod streams;
#[cfg(target_os = "linux")]
mod terminal;
mod types;
mod windows;
#[cfg(unix)]
mod zone_rules;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

/// A folder to run the command in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder with one file, called `in`.
    fn with(input: impl AsRef<[u8]>) -> Self {
        Self::new().and("in", input)
    }

    fn and(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let name = |entry: std::io::Result<fs::DirEntry>| {
            entry.unwrap().file_name().into_string().unwrap()
        };
        let mut names: Vec<_> = fs::read_dir(&self.0).unwrap().map(name).collect();
        names.sort();
        names
    }

    /// The `arguments` are split at spaces, and a `~` in one stands for a space.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_transom"));
        command.args(arguments.split_whitespace().map(|argument| argument.replace('~', " ")));
        command
            .current_dir(&self.0)
            .env("TZ", "Asia/Tokyo")
            .env("HOME", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    fn run(&self, arguments: &str) -> Run {
        self.command(arguments).output().unwrap().into()
    }
}

#[derive(Debug)]
struct Run {
    code: Option<i32>,
    out: String,
    err: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Run {
    /// The output of a run that succeeded.
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.err);
        self.out
    }

    /// Its rows without the header, and with times in the first minute of 1970 as seconds.
    #[track_caller]
    fn rows(self) -> Vec<String> {
        let short = |row: &str| row.replace("1970-01-01T00:00:", "").replace(".000Z", "");
        self.ok().lines().skip(1).map(short).collect()
    }

    #[track_caller]
    fn says(self, code: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.err);
        for phrase in phrases {
            assert!(self.err.contains(phrase), "{phrase:?} is not in: {}", self.err);
        }
        self
    }
}

/// CSV with the columns `t`, `k` and `v`, from rows such as `5,a,1` whose times are seconds.
fn events(rows: &str) -> String {
    let line = |row: &str| {
        let (second, rest) = row.split_once(',').unwrap();
        format!("1970-01-01T00:00:{second:0>2}Z,{rest}\n")
    };
    "t,k,v\n".to_owned() + &rows.split_whitespace().map(line).collect::<String>()
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let mut encoder = flate2::read::GzEncoder::new(text, flate2::Compression::fast());
    std::io::copy(&mut encoder, &mut packed).unwrap();
    packed
}

/// CSV with the columns `t`, `k`, `v` and `w`: ten rows a second, up to 8 s out of order, with a
/// bad one now and then. `width` bytes of padding make few rows fill many chunks.
fn traffic(seed: u64, rows: u64, width: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let row = |row| {
        let time = 1_700_000_000_000 + row * 100 - random.u64(..8000);
        let key = match random.u32(..200) {
            0 => "=formula".to_owned(),
            1 => "long".repeat(40),
            key => format!("user{key}"),
        };
        let value =
            if random.u32(..300) == 0 { "x".to_owned() } else { format!("{}.5", random.u8(..)) };
        format!("{time},{key},{value},{}\n", "w".repeat(width))
    };
    "t,k,v,w\n".to_owned() + &(0..rows).map(row).collect::<String>()
}

/// Waits until `condition` holds, for at most a minute.
#[track_caller]
fn until(mut condition: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed().as_secs() < 60, "it did not happen");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

#[cfg(unix)]
fn signal(child: &std::process::Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

impl Folder {
    /// The number of the latest checkpoint in `state`, or 0.
    fn latest(&self) -> u64 {
        let number = |entry: std::io::Result<fs::DirEntry>| {
            let name = entry.ok()?.file_name().into_string().ok()?;
            name.strip_prefix("checkpoint-")?.strip_suffix(".manifest")?.parse().ok()
        };
        fs::read_dir(self.path("state")).into_iter().flatten().filter_map(number).max().unwrap_or(0)
    }

    /// The files `out`, `late` and `bad`.
    fn outputs(&self) -> [Option<String>; 3] {
        ["out", "late", "bad"].map(|name| fs::read_to_string(self.path(name)).ok())
    }
}
