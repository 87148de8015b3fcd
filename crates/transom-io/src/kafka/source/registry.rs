//! A client of the schema registry's REST API, and the framing that goes with it: a zero byte, the
//! ID of a schema in four bytes, and then the data.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use base64::Engine;
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider};

use super::avro::AvroSchema;
use crate::Error;
use crate::kafka::client::{Client, STARTUP_TIMEOUT, WARN_EVERY};

/// How long a schema that the registry lacks is not asked for again. A replica may only be behind.
const MISSING_FOR: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(500);

/// What all partitions of a topic share.
pub(super) struct Registry {
    url: String,
    authorization: Option<String>,
    agent: ureq::Agent,
    client: Client,
    /// It stays locked during a request, so that only one partition asks for a schema.
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    found: HashMap<u32, Arc<Encoding>>,
    /// When the registry last lacked each of these.
    missing: HashMap<u32, Instant>,
}

enum Encoding {
    Json,
    Avro(AvroSchema),
}

/// The answer to a request for a schema.
#[derive(Deserialize)]
struct Registered {
    schema: String,
    /// Avro goes without saying.
    #[serde(rename = "schemaType")]
    kind: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize, PartialEq)]
struct Reference {
    subject: String,
    version: i32,
}

impl Registry {
    /// The registry that the properties of `client` name, if they name one. It is not asked yet.
    pub(super) fn of(client: &Client) -> Result<Option<Arc<Self>>, Error> {
        let fail = |reason: String| Error::unreadable("the schema registry", reason);
        let (mut url, mut user, mut roots) = (None, None, RootCerts::PlatformVerifier);
        for (key, value) in client.registry_properties() {
            match key.strip_prefix("schema.registry.").unwrap_or(key) {
                "url" => url = Some(value.trim_end_matches('/')),
                "basic.auth.user.info" => user = Some(value),
                "basic.auth.credentials.source" if value == "USER_INFO" => {}
                "ssl.ca.location" => roots = read_roots(value)?,
                _ => return Err(fail(format!("property {key} is not supported"))),
            }
        }
        let Some(url) = url else { return Ok(None) };
        // Neither message repeats the address, which may hold a password.
        if url.contains('@') {
            let reason = "its address has no user or password; give them as the property basic.auth.user.info";
            return Err(fail(reason.to_owned()));
        }
        let parsed = url.parse::<ureq::http::Uri>().ok().filter(|it| it.query().is_none());
        if !matches!(parsed.as_ref().and_then(|it| it.scheme_str()), Some("http" | "https"))
            || url.contains(',')
        {
            return Err(fail(
                "its address is written http://HOST:PORT or https://HOST:PORT".to_owned(),
            ));
        }
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build();
        let config = ureq::Agent::config_builder().tls_config(tls).proxy(None).max_redirects(0);
        let config = config.http_status_as_error(false).timeout_global(Some(STARTUP_TIMEOUT));
        let basic = |user| format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(user));
        Ok(Some(Arc::new(Self {
            url: url.to_owned(),
            authorization: user.map(basic),
            agent: config.accept("application/vnd.schemaregistry.v1+json").build().new_agent(),
            client: client.clone(),
            cache: Mutex::default(),
        })))
    }

    /// How data with the schema `id` is encoded, or `None` if there is no such schema.
    fn look_up(&self, id: u32, is_cancelled: &AtomicBool) -> Result<Option<Arc<Encoding>>, Error> {
        let mut cache = self.cache.lock();
        cache.missing.retain(|_, since| since.elapsed() < MISSING_FOR);
        if cache.found.contains_key(&id) || cache.missing.contains_key(&id) {
            return Ok(cache.found.get(&id).cloned());
        }
        let has_answered = !cache.found.is_empty();
        let get = |path: &str| self.get(path, has_answered, is_cancelled);
        let Some(registered) = get(&format!("schemas/ids/{id}"))? else {
            cache.missing.insert(id, Instant::now());
            return Ok(None);
        };
        let encoding =
            match registered.kind.as_deref().unwrap_or("AVRO") {
                "JSON" => Encoding::Json,
                "AVRO" => {
                    let mut texts = Vec::new();
                    self.resolve(registered.references, &get, &mut Vec::new(), &mut texts)?;
                    let schema = AvroSchema::parse(&registered.schema, &texts);
                    Encoding::Avro(schema.map_err(|why| {
                        self.fail(format!("schema {id} is not valid Avro: {why}"))
                    })?)
                }
                kind => {
                    let kind = if kind == "PROTOBUF" { "Protobuf" } else { kind };
                    return Err(self.fail(format!(
                        "schema {id} is {kind}, and only Avro and JSON can be read"
                    )));
                }
            };
        Ok(Some(Arc::clone(cache.found.entry(id).or_insert(Arc::new(encoding)))))
    }

    /// Adds the `texts` of the `references` that have not been `seen`, each after its own references.
    fn resolve(
        &self,
        references: Option<Vec<Reference>>,
        get: &impl Fn(&str) -> Result<Option<Registered>, Error>,
        seen: &mut Vec<Reference>,
        texts: &mut Vec<String>,
    ) -> Result<(), Error> {
        for reference in references.into_iter().flatten() {
            if seen.contains(&reference) {
                continue;
            }
            let Reference { subject, version } = seen.push_mut(reference);
            let encoded = utf8_percent_encode(subject, NON_ALPHANUMERIC);
            // Old records may need a version that has since been deleted.
            let found = get(&format!("subjects/{encoded}/versions/{version}?deleted=true"))?;
            let missing =
                || self.fail(format!("it has no version {version} of the subject {subject}"));
            let Registered { schema, references, .. } = found.ok_or_else(missing)?;
            self.resolve(references, get, seen, texts)?;
            texts.push(schema);
        }
        Ok(())
    }

    /// Asks for a schema. A registry that `has_answered` before is waited for, as brokers are.
    fn get(
        &self,
        path: &str,
        has_answered: bool,
        is_cancelled: &AtomicBool,
    ) -> Result<Option<Registered>, Error> {
        let (start, mut warned_at) = (Instant::now(), None::<Instant>);
        while !is_cancelled.load(Ordering::Relaxed) {
            let mut request = self.agent.get(format!("{}/{path}", self.url));
            if let Some(authorization) = &self.authorization {
                request = request.header("Authorization", authorization);
            }
            let answer =
                request.call().and_then(|mut it| Ok((it.status(), it.body_mut().read_to_vec()?)));
            // No message has the body, in which a server could repeat the request's credentials.
            let trouble = match answer {
                Ok((status, body)) => match status.as_u16() {
                    200 => {
                        let schema = serde_json::from_slice(&body).map(Some);
                        return schema
                            .map_err(|_| self.fail("its answer is not a schema".to_owned()));
                    }
                    404 => return Ok(None),
                    408 | 429 | 500.. => format!("it answers {status}"),
                    401 | 403 => {
                        return Err(self.fail(format!(
                            "it answers {status}; check the property basic.auth.user.info"
                        )));
                    }
                    _ => return Err(self.fail(format!("it answers {status}"))),
                },
                Err(error) => format!("it does not answer ({error})"),
            };
            if !has_answered && start.elapsed() >= STARTUP_TIMEOUT {
                return Err(self.fail(trouble));
            }
            if warned_at.is_none_or(|at| at.elapsed() >= WARN_EVERY) {
                self.client.warn(self.fail(trouble).to_string());
                warned_at = Some(Instant::now());
            }
            thread::park_timeout(RETRY_AFTER);
        }
        Err(Error::cancelled())
    }

    fn fail(&self, reason: String) -> Error {
        Error::unreadable(&format!("the schema registry at {}", self.url), reason)
    }
}

/// The certificates in a PEM file.
fn read_roots(path: &str) -> Result<RootCerts, Error> {
    let pem = std::fs::read(path).map_err(Error::io(path))?;
    let roots = Vec::from_iter(ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    }));
    match roots.is_empty() {
        true => Err(Error::unreadable(path, "it has no certificate in PEM")),
        false => Ok(RootCerts::new_with_certs(&roots)),
    }
}

/// What has become of framed data.
#[derive(PartialEq, Eq)]
pub(super) enum Unframed {
    Json,
    /// It cannot be decoded. The reason reads well after "offset 7".
    Bad(String),
}

/// One partition's use of the registry. It keeps the schemas that it has met, to spare the lock.
pub(super) struct Schemas {
    registry: Arc<Registry>,
    met: HashMap<u32, Arc<Encoding>>,
}

impl Schemas {
    pub(super) fn new(registry: Arc<Registry>) -> Self {
        Self { registry, met: HashMap::new() }
    }

    /// Replaces `json` with the data in `framed`.
    pub(super) fn unframe(
        &mut self,
        framed: &[u8],
        json: &mut Vec<u8>,
        is_cancelled: &AtomicBool,
    ) -> Result<Unframed, Error> {
        let (&[_, id @ ..], data) = framed.split_first_chunk::<5>().expect("the data is framed");
        let id = u32::from_be_bytes(id);
        if !self.met.contains_key(&id) {
            let Some(encoding) = self.registry.look_up(id, is_cancelled)? else {
                return Ok(Unframed::Bad(format!("has the schema {id}, which the registry lacks")));
            };
            self.met.insert(id, encoding);
        }
        json.clear();
        let Encoding::Avro(schema) = &*self.met[&id] else {
            json.extend_from_slice(data);
            return Ok(Unframed::Json);
        };
        let bad = |why| Unframed::Bad(format!("does not fit its Avro schema {id}: {why:.200}"));
        Ok(schema.write(data, json).map_or_else(bad, |()| Unframed::Json))
    }
}
