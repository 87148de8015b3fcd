//! The options of a job that runs in several processes.

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::Args;

use super::length::positive;

#[derive(Debug, Args)]
#[command(next_help_heading = "Several processes")]
pub(crate) struct Peers {
    /// Where each process listens. Start the same command once for each; traffic is encrypted
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', value_parser = address, requires = "process")]
    pub(crate) hosts: Vec<String>,
    /// Which of the hosts this is, from 0. Process 0 writes the output and the checkpoints
    #[arg(long, value_name = "I", requires = "hosts")]
    pub(crate) process: Option<usize>,
    /// A file whose content all processes must know; it is needed beyond loopback
    #[arg(long, value_name = "FILE", requires = "hosts")]
    pub(crate) secret_file: Option<PathBuf>,
    /// How long to wait for another process to join, and later for a sign of life
    #[arg(long, value_name = "D", value_parser = positive, default_value = "20s", requires = "hosts")]
    pub(crate) peer_timeout: NonZeroU64,
}

fn address(text: &str) -> Result<String, &'static str> {
    match text.trim().rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) {
        Some((host, Ok(1..))) if !host.is_empty() => Ok(text.trim().to_owned()),
        _ => Err("give HOST:PORT for each process, with commas between them"),
    }
}
