//! Topic addresses, and the configuration that consumers and producers share.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};

use crate::{Error, Hint};

/// How long a cluster has to answer when a job starts. Later, the job waits for a cluster that is
/// down.
pub(super) const STARTUP_TIMEOUT: Duration = Duration::from_secs(10);
/// The shortest time between two warnings. A broker that is down causes many errors a second.
pub(super) const WARN_EVERY: Duration = Duration::from_secs(10);

const COMMON: [(&str, &str); 3] = [
    ("client.id", "transom"),
    ("reconnect.backoff.max.ms", "1000"),
    // A broker that has dropped out of the metadata is found again only at a refresh, which by
    // default comes every 5 minutes.
    ("topic.metadata.refresh.interval.ms", "3000"),
];

/// An address such as `kafka://a:9092,b:9092/clicks`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    brokers: String,
    pub(super) name: String,
}

/// Why a text is not a [`Topic`]. It does not repeat the text, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    /// It has a user or a password.
    #[error("a Kafka address has no user or password")]
    Credentials,
    /// It has another form.
    #[error("a Kafka address is written kafka://HOST:PORT/TOPIC")]
    Malformed,
}

impl AddressError {
    /// The option that helps, if any does.
    pub fn hint(&self) -> Option<Hint> {
        (*self == Self::Credentials).then_some(Hint::KafkaProperties)
    }
}

impl FromStr for Topic {
    type Err = AddressError;

    fn from_str(address: &str) -> Result<Self, Self::Err> {
        if address.contains('@') {
            return Err(AddressError::Credentials);
        }
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
        };
        match address.strip_prefix("kafka://").and_then(|rest| rest.split_once('/')) {
            // librdkafka would take an empty host for localhost.
            Some((brokers, name))
                if is_name(name)
                    && brokers.split(',').all(|b| !b.is_empty() && !b.starts_with(':')) =>
            {
                Ok(Self { brokers: brokers.to_owned(), name: name.to_owned() })
            }
            _ => Err(AddressError::Malformed),
        }
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kafka://{}/{}", self.brokers, self.name)
    }
}

/// The settings for reading and writing topics. Secrets among them are removed from every message.
#[derive(Clone)]
pub struct Client {
    properties: Vec<(String, String)>,
    warn: Arc<dyn Fn(String) + Send + Sync>,
}

impl Client {
    /// Takes the `properties` of librdkafka, and those of a schema registry: `schema.registry.url`,
    /// `schema.registry.ssl.ca.location` and `basic.auth.user.info`.
    ///
    /// If a key is repeated, its last value counts. `warn` is
    /// called for transient errors, such as a broker that is down.
    pub fn new(
        properties: Vec<(String, String)>,
        warn: impl Fn(String) + Send + Sync + 'static,
    ) -> Self {
        Self { properties, warn: Arc::new(warn) }
    }

    /// Creates a consumer or a producer. The user's properties override `defaults`, but not
    /// `fixed`.
    pub(super) fn connect<T: FromClientConfigAndContext<Context>>(
        &self,
        topic: &Topic,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
    ) -> Result<T, Error> {
        let mut config = ClientConfig::new();
        let own = self.properties().filter(|(key, _)| !is_for_registry(key));
        for (key, value) in
            COMMON.iter().chain(defaults).copied().chain(own).chain(fixed.iter().copied())
        {
            // librdkafka reads a topic's properties with this prefix too.
            if !key.strip_prefix("topic.").is_some_and(|key| fixed.iter().any(|it| it.0 == key)) {
                config.set(key, value);
            }
        }
        config.remove("metadata.broker.list").set("bootstrap.servers", &topic.brokers);
        if config.get("debug").is_some() {
            config.set_log_level(RDKafkaLogLevel::Debug);
        }
        let context = Context {
            client: self.clone(),
            topic: topic.clone(),
            warned_at: Mutex::default(),
            logged: AtomicU64::new(0),
            topic_ids: Mutex::default(),
            undelivered: Mutex::default(),
        };
        config.create_with_context(context).map_err(|error| {
            let reason = match error {
                // The error's own text would show the value.
                KafkaError::ClientConfig(_, why, key, _) => format!("property {key}: {why}"),
                error => error.to_string(),
            };
            Error::unreadable(&topic.to_string(), self.redact(reason))
        })
    }

    fn properties(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub(super) fn registry_properties(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties().filter(|(key, _)| is_for_registry(key))
    }

    pub(super) fn warn(&self, trouble: String) {
        (self.warn)(self.redact(trouble));
    }

    /// The value of the property `debug` that makes librdkafka log the IDs of topics. Its Rust
    /// binding has no safe call that gives them.
    pub(super) fn debug_for_topic_ids(&self) -> String {
        self.property("debug").map_or("topic".to_owned(), |own| format!("{own},topic"))
    }

    /// The value that the user has given a property.
    pub(super) fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().rfind(|it| it.0 == key).map(|it| it.1.as_str())
    }

    /// These settings, less one of the user's properties.
    pub(super) fn without(&self, key: &str) -> Self {
        let mut client = self.clone();
        client.properties.retain(|it| it.0 != key);
        client
    }

    fn redact(&self, text: String) -> String {
        const SECRET: [&str; 7] =
            ["password", "passphrase", "secret", ".pem", "jaas", "bearer.config", "user.info"];
        let secrets = self.properties.iter().filter(|(key, value)| {
            !value.is_empty() && SECRET.iter().any(|word| key.contains(word))
        });
        secrets.fold(text, |text, (_, secret)| text.replace(secret, "[secret]"))
    }
}

/// Whether a property is the schema registry's, and not librdkafka's.
fn is_for_registry(key: &str) -> bool {
    key.starts_with("schema.registry.") || key.starts_with("basic.auth.")
}

/// The receiver of librdkafka's callbacks.
pub(super) struct Context {
    pub(super) client: Client,
    pub(super) topic: Topic,
    warned_at: Mutex<Option<Instant>>,
    /// How many messages librdkafka has logged.
    logged: AtomicU64,
    /// Each ID that the topic has had, if the client was given [`Client::debug_for_topic_ids`].
    pub(super) topic_ids: Mutex<Vec<String>>,
    /// Why a record could not be written.
    pub(super) undelivered: Mutex<Option<KafkaError>>,
}

impl Context {
    /// Warns of a transient error, unless there has just been a warning.
    pub(super) fn warn(&self, reason: impl ToString) {
        let mut warned_at = self.warned_at.lock();
        if warned_at.is_none_or(|time| time.elapsed() >= WARN_EVERY) {
            self.client.warn(self.fail(reason).to_string());
            *warned_at = Some(Instant::now());
        }
    }

    pub(super) fn fail(&self, reason: impl ToString) -> Error {
        Error::unreadable(&self.topic.to_string(), self.client.redact(reason.to_string()))
    }
}

/// Counts the partitions of the topic of `client`. `poll` must serve the client's callbacks. Set
/// `may_create` if the request can make the broker create the topic: a missing topic is then waited
/// for until `timeout`.
pub(super) fn count_partitions(
    client: &rdkafka::client::Client<Context>,
    timeout: Duration,
    may_create: bool,
    poll: impl Fn(),
) -> Result<usize, Error> {
    let (context, start) = (client.context(), Instant::now());
    loop {
        let metadata =
            client.fetch_metadata(Some(&context.topic.name), timeout).map_err(|error| {
                // The callbacks report the cause, such as a refused password.
                poll();
                context.fail(format_args!("the cluster does not answer ({error})"))
            })?;
        let topic =
            metadata.topics().first().ok_or_else(|| context.fail("there is no such topic"))?;
        let is_early = start.elapsed() < timeout;
        match topic.error().map(RDKafkaErrorCode::from) {
            None => return Ok(topic.partitions().len()),
            // Brokers give either answer while they create a topic.
            Some(RDKafkaErrorCode::LeaderNotAvailable) if is_early => {}
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) if is_early && may_create => {}
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {
                return Err(context.fail("there is no such topic"));
            }
            Some(code) => return Err(context.fail(code)),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Serves all of `consumer`'s callbacks that are due, and gives `take` what polling returns.
pub(super) fn serve_events(
    consumer: &BaseConsumer<Context>,
    mut take: impl FnMut(Option<KafkaError>),
) {
    // A poll that has served a log message returns nothing, though more may be queued.
    let logged = || consumer.context().logged.load(Ordering::Relaxed);
    let mut seen = None;
    while seen.replace(logged()) != seen {
        std::iter::from_fn(|| consumer.poll(Duration::ZERO)).for_each(|event| take(event.err()));
    }
}

impl ClientContext for Context {
    /// Passes on only the messages that the user's property `debug` enables. Failures also reach `error`,
    /// which reports them.
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logged.fetch_add(1, Ordering::Relaxed);
        if let Some((_, id)) =
            message.split_once(" changed id from ").and_then(|it| it.1.split_once(" to "))
        {
            // Kafka's tools write an ID in the URL-safe alphabet.
            let (id, mut ids) = (id.replace('+', "-").replace('/', "_"), self.topic_ids.lock());
            if !ids.contains(&id) && id.bytes().any(|digit| digit != b'A') {
                ids.push(id);
            }
        }
        if matches!(level, RDKafkaLogLevel::Debug) && self.client.property("debug").is_some() {
            (self.client.warn)(self.client.redact(format!("{facility}: {message}")));
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, AutoOffsetReset};
        // These errors repeat an earlier one, or are handled where the partition is polled.
        if matches!(error.rdkafka_error_code(), Some(AllBrokersDown | AutoOffsetReset)) {
            return;
        }
        self.warn(reason);
    }
}

impl ConsumerContext for Context {}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.undelivered.lock().get_or_insert_with(|| error.clone());
        }
    }
}
