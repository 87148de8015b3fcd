//! The options of a job that runs in several processes.

use std::io::{self, Write};
use std::net::ToSocketAddrs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use transom_query::HostOptions;

use super::values::positive;
use crate::error::Error;

#[derive(Debug, Args)]
#[command(next_help_heading = "Several processes")]
pub(crate) struct Peers {
    /// Where each process listens. Start the same command once for each; traffic is encrypted
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', value_parser = address, requires = "process")]
    pub(crate) hosts: Vec<String>,
    /// Which of the hosts this is, from 0. Process 0 writes each output whose name has no {process}
    #[arg(long, value_name = "I", requires = "hosts")]
    pub(crate) process: Option<usize>,
    /// A file whose content all processes must know; it is needed beyond loopback
    #[arg(long, value_name = "FILE", requires = "hosts")]
    pub(crate) secret_file: Option<PathBuf>,
    /// How long to wait for another process to join, and later for a sign of life
    #[arg(long, value_name = "D", value_parser = positive, default_value = "20s", requires = "hosts")]
    pub(crate) peer_timeout: NonZeroU64,
}

impl Peers {
    pub(crate) fn resolve(&self) -> Result<Option<HostOptions>, Error> {
        let Some(process) = self.process else { return Ok(None) };
        let path = match &self.secret_file {
            None if self.hosts.iter().all(|host| is_on_loopback(host)) => Some(own_secret()?),
            path => path.clone(),
        };
        let secret = path.as_deref().map(read_secret).transpose()?.unwrap_or_default();
        let timeout = Duration::from_millis(self.peer_timeout.get());
        Ok(Some(HostOptions { addresses: self.hosts.clone(), process, secret, timeout }))
    }
}

fn is_on_loopback(host: &str) -> bool {
    host.to_socket_addrs().is_ok_and(|mut all| all.all(|address| address.ip().is_loopback()))
}

/// The file with this user's secret, which keeps the machine's other users out of a job on
/// loopback. The first process that needs it makes it.
fn own_secret() -> Result<PathBuf, Error> {
    let Some(home) = std::env::home_dir() else {
        return Error::usage("there is no home folder to keep a secret in; add --secret-file");
    };
    let (folder, path) = (home.join(".cache/transom"), home.join(".cache/transom/secret"));
    let create = || -> io::Result<()> {
        std::fs::create_dir_all(&folder)?;
        // Only its owner can read a temporary file, and it appears under its name whole.
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        (0..4).try_for_each(|_| {
            write!(file, "{:016x}", getrandom::u64().map_err(io::Error::other)?)
        })?;
        file.persist_noclobber(&path).map(drop).map_err(|it| it.error)
    };
    match if path.exists() { Ok(()) } else { create() } {
        Err(error) if !path.exists() => Error::usage(format!(
            "cannot keep a secret in {}: {error}; add --secret-file",
            folder.display()
        )),
        _ => Ok(path),
    }
}

fn read_secret(path: &Path) -> Result<Vec<u8>, Error> {
    let secret = std::fs::read(path).map_err(|source| Error::io(path.display(), source))?;
    match secret.trim_ascii() {
        [] => Error::usage(format!("{} is empty, and so is no secret", path.display())),
        secret => Ok(secret.to_vec()),
    }
}

fn address(text: &str) -> Result<String, &'static str> {
    match text.trim().rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) {
        Some((host, Ok(1..))) if !host.is_empty() => Ok(text.trim().to_owned()),
        _ => Err("give HOST:PORT for each process, with commas between them"),
    }
}
