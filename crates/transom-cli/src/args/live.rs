//! The options of inputs that go on, and of watching a job that reads them.

use std::convert::Infallible;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, ValueEnum};
use transom_query::{KafkaOptions, Location};

use super::values::{self, positive};
use crate::error::Error;

#[derive(Debug, Args)]
#[command(next_help_heading = "Live input")]
pub(crate) struct Live {
    /// Keep reading files as they grow, and when they are rotated or truncated
    #[arg(long)]
    pub(crate) follow: bool,
    /// Give each row the time at which it is read; this takes the place of --max-delay
    #[arg(long, conflicts_with_all = ["time", "record_time", "max_delay", "max_ahead", "idle_after", "advance_when_quiet"])]
    pub(crate) processing_time: bool,
    /// Stop waiting for an input or partition that has been silent for this long
    #[arg(long, value_name = "D", value_parser = positive)]
    pub(crate) idle_after: Option<NonZeroU64>,
    /// Once all inputs have been silent for this long, move time on with the clock
    #[arg(long, value_name = "D", value_parser = positive)]
    pub(crate) advance_when_quiet: Option<NonZeroU64>,
    /// A row more than this ahead of the newest is a bad row, unless the next one is too
    #[arg(long, value_name = "D", value_parser = values::millis)]
    pub(crate) max_ahead: Option<i64>,
    /// Print a status line this often [default: keep one up to date on a terminal]
    #[arg(long, value_name = "D", value_parser = positive)]
    pub(crate) status_every: Option<NonZeroU64>,
    /// Serve Prometheus metrics at /metrics; a bare port is on loopback
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub(crate) metrics: Option<SocketAddr>,

    #[command(flatten)]
    pub(crate) kafka: Kafka,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Kafka")]
pub(crate) struct Kafka {
    /// Where to start a topic, unless a checkpoint says [default: earliest]
    #[arg(long, value_name = "WHERE")]
    pub(crate) start: Option<Start>,
    /// Read only the records that are there at the start, and then finish
    #[arg(long)]
    pub(crate) stop_at_end: bool,
    /// Take each row's time from its record, and not from a field
    #[arg(long, conflicts_with = "time")]
    pub(crate) record_time: bool,
    /// After each checkpoint, commit its offsets to this consumer group, for tools that show lag
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) group: Option<String>,
    /// How often a result reaches a topic, even after a crash [default: exactly-once with
    /// --checkpoint]
    #[arg(long, value_name = "HOW")]
    pub(crate) delivery: Option<Delivery>,
    /// The schema registry, for records of Avro or JSON in its framing
    #[arg(long, value_name = "URL")]
    pub(crate) schema_registry: Option<Secret>,
    /// A property of librdkafka, such as security.protocol=SASL_SSL; repeatable
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    pub(crate) properties: Vec<Secret>,
    /// A file with a KEY=VALUE on each line, which keeps passwords off the command line
    #[arg(long, value_name = "FILE")]
    pub(crate) kafka_config: Option<PathBuf>,
}

impl Kafka {
    /// The properties are read only if the job `uses_kafka`.
    pub(crate) fn resolve(&self, uses_kafka: bool) -> Result<KafkaOptions, Error> {
        Ok(KafkaOptions {
            start_at_end: self.start.map(|start| start == Start::Latest),
            stop_at_end: self.stop_at_end,
            record_time: self.record_time,
            group: self.group.clone(),
            delivery: self.delivery.map(|delivery| match delivery {
                Delivery::ExactlyOnce => transom_query::Delivery::ExactlyOnce,
                Delivery::AtLeastOnce => transom_query::Delivery::AtLeastOnce,
            }),
            properties: if uses_kafka { self.properties()? } else { Vec::new() },
        })
    }

    fn properties(&self) -> Result<Vec<(String, String)>, Error> {
        let property = |text: &str| {
            let (key, value) = text.split_once('=')?;
            Some((key.trim().to_owned(), value.trim().to_owned()))
        };
        let mut properties = Vec::new();
        if let Some(path) = &self.kafka_config {
            let text = Location::Path(path.clone()).read_text()?;
            for (line, number) in String::from_utf8_lossy(&text).lines().map(str::trim).zip(1..) {
                if !line.is_empty() && !line.starts_with(['#', '!']) {
                    let malformed = || {
                        Error::Usage(format!("{}: line {number} is not KEY=VALUE", path.display()))
                    };
                    properties.push(property(line).ok_or_else(malformed)?);
                }
            }
        }
        for secret in &self.properties {
            properties.push(
                property(&secret.0).ok_or_else(|| Error::Usage("-X takes KEY=VALUE".into()))?,
            );
        }
        let registry = self.schema_registry.iter().map(|url| url.0.clone());
        properties.extend(registry.map(|url| ("schema.registry.url".to_owned(), url)));
        Ok(properties)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Start {
    Earliest,
    Latest,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Delivery {
    /// In a transaction, after the next checkpoint
    ExactlyOnce,
    /// At once, and perhaps again
    AtLeastOnce,
}

/// Text that is never shown. It is not checked here, because clap repeats what it refuses.
#[derive(Clone)]
pub(crate) struct Secret(String);

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix(':').unwrap_or(text).parse::<u16>().ok();
    let on_loopback = port.map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|| text.to_socket_addrs().ok()?.next()).ok_or("give a port, or HOST:PORT")
}
