//! What a record can hold besides a value of plain JSON: a key, headers, and the framing of a
//! schema registry. The Avro is written byte by byte from its specification.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};
use tiny_http::{Response, Server};

use super::Cluster;
use crate::Folder;
use crate::live::Job;

const CREDENTIALS: &str = "-X basic.auth.user.info=ann:hunter2";

/// Answers the two requests of the registry's API that a consumer needs, to `ann` alone.
struct Registry {
    server: Arc<Server>,
    thread: Option<JoinHandle<()>>,
    asked: Arc<Mutex<Vec<String>>>,
    /// How many of the next requests get a 503.
    outage: Arc<Mutex<u32>>,
}

impl Registry {
    fn new() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let (asked, outage) = (Arc::<Mutex<Vec<_>>>::default(), Arc::<Mutex<u32>>::default());
        let shared = (Arc::clone(&server), Arc::clone(&asked), Arc::clone(&outage));
        let thread = thread::spawn(move || {
            let (server, asked, outage) = shared;
            for request in server.incoming_requests() {
                let is_ann = |it: &tiny_http::Header| it.value == "Basic YW5uOmh1bnRlcjI=";
                let (status, body) = match registered(request.url()) {
                    _ if !request.headers().iter().any(is_ann) => (401, json!({"error_code": 401})),
                    _ if *outage.lock() > 0 => {
                        *outage.lock() -= 1;
                        (503, json!({"error_code": 50003}))
                    }
                    Some(schema) => (200, schema),
                    None => (404, json!({"error_code": 40403, "message": "Schema not found"})),
                };
                asked.lock().push(request.url().to_owned());
                _ = request
                    .respond(Response::from_string(body.to_string()).with_status_code(status));
            }
        });
        Self { server, thread: Some(thread), asked, outage }
    }

    fn option(&self) -> String {
        format!("--schema-registry http://{}", self.server.server_addr())
    }

    fn options(&self) -> String {
        format!("{} {CREDENTIALS}", self.option())
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.unblock();
        self.thread.take().map(JoinHandle::join);
    }
}

fn registered(url: &str) -> Option<Value> {
    let logical = |kind, name| json!({"type": kind, "logicalType": name});
    let record = |name, fields: Value| {
        let fields =
            fields.as_array().unwrap().iter().map(|it| json!({"name": it[0], "type": it[1]}));
        json!({"type": "record", "name": name, "namespace": "shop", "fields": Vec::from_iter(fields)})
    };
    let avro = |schema: Value, references: &[&str]| {
        let reference = |subject| json!({"name": subject, "subject": subject, "version": 2});
        let references = Vec::from_iter(references.iter().map(reference));
        json!({"schema": schema.to_string(), "references": references})
    };
    let time = json!(["t", logical("long", "timestamp-millis")]);
    let money = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    Some(match url {
        "/schemas/ids/1" => {
            json!({"schema": record("Sale", json!([time, ["v", "int"]])).to_string()})
        }
        "/schemas/ids/2" => avro(
            record("Sale", json!([["user", ["null", "shop.User"]], ["v", money], time])),
            &["shop/user"],
        ),
        "/subjects/shop%2Fuser/versions/2?deleted=true" => {
            avro(record("User", json!([["tier", "shop.Tier"], ["credit", money]])), &["tier"])
        }
        "/subjects/tier/versions/2?deleted=true" => {
            avro(json!({"type": "enum", "name": "shop.Tier", "symbols": ["FREE", "GOLD"]}), &[])
        }
        "/schemas/ids/3" => json!({"schemaType": "JSON", "schema": "{\"type\":\"object\"}"}),
        "/schemas/ids/4" => json!({"schemaType": "PROTOBUF", "schema": "syntax = \"proto3\";"}),
        "/schemas/ids/5" => avro(json!("string"), &[]),
        "/schemas/ids/6" => avro(
            record(
                "All",
                json!([
                    ["day", logical("int", "date")],
                    ["clock", logical("int", "time-millis")],
                    ["fine", logical("long", "timestamp-micros")],
                    ["local", logical("long", "local-timestamp-millis")],
                    ["is", "boolean"],
                    ["ratio", "float"],
                    ["raw", "bytes"],
                    ["tags", {"type": "array", "items": "string"}],
                    ["labels", {"type": "map", "values": "long"}],
                ]),
            ),
            &[],
        ),
        _ => return None,
    })
}

/// A number of Avro: zigzag, and then seven bits to a byte.
fn long(number: i64) -> Vec<u8> {
    let (mut rest, mut bytes) = (((number << 1) ^ (number >> 63)) as u64, Vec::new());
    while rest > 127 {
        bytes.push(rest as u8 | 128);
        rest >>= 7;
    }
    [bytes, vec![rest as u8]].concat()
}

fn bytes(content: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(content.as_ref().len() as i64), content.as_ref()].concat()
}

fn framed(schema: u8, parts: &[Vec<u8>]) -> (i64, Vec<u8>) {
    (1, [vec![0, 0, 0, 0, schema], parts.concat()].concat())
}

fn sale(seconds: i64, amount: i64) -> (i64, Vec<u8>) {
    framed(1, &[long(seconds * 1000), long(amount)])
}

impl Cluster {
    /// Writes a record in the first window, with `v` as its value's only field.
    fn send_keyed(&self, key: Option<&[u8]>, headers: &[(&str, &str)], v: u32) {
        let add = |all: OwnedHeaders, &(key, value): &(_, &str)| {
            all.insert(Header { key, value: Some(value) })
        };
        let value = if v == 0 { "{ }".to_owned() } else { format!(r#"{{"v":{v}}}"#) };
        let mut record = BaseRecord::to("in").partition(0).timestamp(1).payload(&value);
        record.key = key;
        let record = record.headers(headers.iter().fold(OwnedHeaders::new(), add));
        self.producer.send(record).map_err(|(error, _)| error).unwrap();
        self.flush();
    }

    /// Writes such a record with a request of its own, because rdkafka takes only text as a name.
    fn send_with_raw_headers(&self, headers: &[(&[u8], &[u8])], v: u32) {
        let sized = |bytes: &[u8]| [&long(bytes.len() as i64), bytes].concat();
        let prefixed = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
        let value = sized(format!(r#"{{"v":{v}}}"#).as_bytes());
        let mut record = [vec![0; 3], long(-1), value, long(headers.len() as i64)].concat();
        record
            .extend(headers.iter().flat_map(|(name, value)| [sized(name), sized(value)].concat()));
        // Its attributes and last offset, its first and last time, no producer, and one record.
        let (time, one) = (1_i64.to_be_bytes(), 1_u32.to_be_bytes());
        let checked = [&[0; 6][..], &time, &time, &[0xff; 14], &one, &sized(&record)].concat();
        let shift = |crc: u32, _| (crc >> 1) ^ (0x82f6_3b78 * (crc & 1));
        let crc = !checked.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift));
        let batch = prefixed(&[&[0, 0, 0, 0, 2][..], &crc.to_be_bytes(), &checked].concat());
        // Produce, version 3, with no client id or transaction, for partition 0 of `in`.
        let head = b"\0\0\0\x03\0\0\0\0\xff\xff\xff\xff\0\x01\0\0\xff\xff";
        let batches = prefixed(&[&[0; 8][..], &batch].concat());
        let request = [&head[..], &one, b"\0\x02in", &one, &[0; 4], &batches].concat();
        let mut broker = TcpStream::connect(self.mock.bootstrap_servers()).unwrap();
        broker.write_all(&prefixed(&request)).unwrap();
        broker.read_exact(&mut [0; 4]).unwrap();
    }

    /// The sum of `v` for each value of `column`, sorted.
    fn sums_by(&self, column: &str, options: &str) -> Vec<String> {
        let job = self.sums(&format!("--stop-at-end --record-time -k {column} {options}"));
        let mut rows = Folder::new().run(&job).rows();
        rows.sort();
        rows.iter().map(|row| row.replace("00,10,", "")).collect()
    }
}

#[test]
fn a_header_whose_name_is_not_text_is_passed_over() {
    let cluster = Cluster::new(1, 1);
    cluster.send_with_raw_headers(&[(b"id", b"x"), (b"\xff\xfe", b"y")], 1);
    cluster.send_with_raw_headers(&[(b"\xff\xfe", b"y")], 2);
    assert_eq!(cluster.sums_by("kafka.headers.id", ""), [",2", "x,1"]);
}

#[test]
fn the_key_and_the_headers_are_columns() {
    let cluster = Cluster::new(1, 1);
    cluster.send_keyed(Some(b"ann"), &[("trace_id", "old"), ("trace_id", "x")], 1);
    cluster.send_keyed(Some(b"ann"), &[("other", "y")], 2);
    cluster.send_keyed(Some(b"ann"), &[("trace_id", "x")], 0);
    cluster.send_keyed(Some(&7_i64.to_be_bytes()), &[("trace_id", "x")], 4);
    cluster.send_keyed(None, &[("trace_id", "a\"b")], 8);
    cluster.send_keyed(Some(br#"{"id":3}"#), &[], 16);
    let by_key = [r#""{""id"":3}",16"#, ",8", "0x0000000000000007,4", "ann,3"];
    assert_eq!(cluster.sums_by("kafka.key", ""), by_key);
    assert_eq!(cluster.sums_by("kafka.key.id", ""), [",15", "3,16"]);
    assert_eq!(cluster.sums_by("kafka.headers.trace_id", ""), [r#""a""b",8"#, ",18", "x,5"]);
    assert_eq!(cluster.sums_by("upper(kafka.key)", "--where kafka.headers.other='y'"), ["ANN,2"]);
    let job = cluster.sums("--stop-at-end --record-time -k kafka.headers.trace");
    Folder::new().run(&job).says(1, &["kafka.headers.trace"]);
}

#[test]
fn a_framed_key_is_decoded() {
    let (cluster, registry) = (Cluster::new(1, 1), Registry::new());
    cluster.send_keyed(Some(&framed(5, &[bytes("ann")]).1), &[], 1);
    cluster.send_keyed(Some(&sale(1, 77).1), &[], 2);
    cluster.send_keyed(Some(&7_i64.to_be_bytes()), &[], 4);
    assert_eq!(cluster.sums_by("kafka.key.v", &registry.options()), [",5", "77,2"]);
    assert_eq!(
        cluster.sums_by("kafka.key", &registry.options())[1..],
        ["0x0000000000000007,4", "ann,1"]
    );
}

#[test]
fn schemas_of_avro_and_json_may_follow_one_another() {
    let (cluster, registry) = (Cluster::new(1, 2), Registry::new());
    let json = |v| format!(r#"{{"t":"1970-01-01T00:00:04Z","v":{v}}}"#).into_bytes();
    let gold = [long(1), long(1), bytes([0xff, 0x38]), bytes([0x04, 0xe2]), long(2000)];
    let nobody = [long(0), bytes([25]), long(3000)];
    cluster.send_raw(0, &[sale(1, 1), framed(2, &gold), framed(2, &nobody)]);
    cluster.send_raw(1, &[sale(2, 100), framed(3, &[json(1000)]), (1, json(10_000))]);
    let options = format!("--stop-at-end -k user.tier -a min(user.credit) {}", registry.options());
    assert_eq!(
        Folder::new().run(&cluster.sums(&options)).rows(),
        [",00,10,11101.25,", "GOLD,00,10,12.5,-2"]
    );
    assert_eq!(registry.asked.lock().len(), 5, "each schema is asked for once");
}

#[test]
fn the_types_of_avro_are_written_as_a_person_would() {
    let (cluster, registry) = (Cluster::new(1, 1), Registry::new());
    let times = [365, 3_723_500, 1_000_001, 60_000].map(long).concat();
    let tags = [long(2), bytes("a"), bytes("b"), long(0)].concat();
    let labels = [long(1), bytes("size"), long(-9), long(0)].concat();
    let all = [times, vec![1], 0.1_f32.to_le_bytes().into(), bytes([0xca, 0xfe]), tags, labels];
    cluster.send_raw(0, &[framed(6, &all)]);
    let columns = ["day", "clock", "fine", "local", "is", "ratio", "raw", "tags", "labels.size"];
    let keys = columns.map(|column| format!("-k {column}")).join(" ");
    let job = format!("tumble 10s {} --stop-at-end --record-time {keys}", cluster.address("in"));
    let output = Folder::new().run(&format!("{job} {}", registry.options())).ok();
    let times = "1971-01-01,01:02:03.5,1970-01-01T00:00:01.000001Z,1970-01-01T00:01:00";
    let row = format!(r#"{times},true,0.1,0xcafe,"[""a"",""b""]",-9,"#);
    assert!(output.contains(&row), "{output}");
}

#[test]
fn a_record_that_does_not_fit_its_schema_is_a_bad_row() {
    let (cluster, registry, folder) = (Cluster::new(1, 1), Registry::new(), Folder::new());
    let (short, long_by_one) = (framed(1, &[long(5)]), framed(1, &[long(5), long(5), long(5)]));
    cluster.send_raw(0, &[sale(1, 1), sale(2, 2), short, long_by_one, framed(9, &[long(5)])]);
    let run = |options: &str| folder.run(&cluster.sums(&format!("--stop-at-end {options}")));
    run("").says(1, &["offset 0 has the framing of a schema registry", "--schema-registry"]);
    run(&registry.options()).says(1, &["offset 2 does not fit its Avro schema 1"]);
    // The guard splits the chunk at its last good row, if that jumps ahead.
    for guard in ["", "--max-ahead 1h"] {
        let kept = run(&format!("{} --bad-rows bad {guard}", registry.options()));
        assert_eq!(kept.says(0, &["3 bad"]).rows(), ["00,10,3"]);
        assert_eq!(folder.read("bad"), "0x00000000010a\n0x00000000010a0a0a\n0x00000000090a\n");
    }
}

#[test]
fn protobuf_is_refused_by_name() {
    let (cluster, registry) = (Cluster::new(1, 1), Registry::new());
    cluster.send_raw(0, &[framed(4, &[vec![0, 8, 1]])]);
    let job = cluster.sums(&format!("--stop-at-end --bad-rows bad {}", registry.options()));
    Folder::new().run(&job).says(1, &["schema 4 is Protobuf"]);
}

#[test]
fn a_registry_that_is_down_is_waited_for_and_its_password_is_kept_nowhere() {
    let (cluster, registry, folder) = (Cluster::new(1, 1), Registry::new(), Folder::new());
    cluster.send_raw(0, &[sale(1, 1), sale(11, 0)]);
    let refusals = [
        (format!("{} -X basic.auth.user.info=bob:hunter2", registry.option()), "401 Unauthorized"),
        (registry.option().replace("//", "//ann:hunter2@"), "basic.auth.user.info"),
        (registry.option().replace("http://", "hunter2:"), "http://HOST:PORT"),
        ("-X schema.registry.pasword=hunter2".to_owned(), "pasword is not supported"),
    ];
    for (options, phrase) in refusals {
        let run = folder.run(&cluster.sums(&format!("--stop-at-end {options}"))).says(1, &[phrase]);
        assert!(!run.err.contains("hunter2"), "{}", run.err);
    }
    *registry.outage.lock() = 2;
    let options = format!("--max-delay 0 --checkpoint state {}", registry.options());
    let job = Job::start(&folder, &cluster.sums(&options));
    job.says("503 Service Unavailable");
    assert_eq!(job.row(), "00,10,1");
    job.stop_after(2);
    for file in std::fs::read_dir(folder.path("state")).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"));
    }
}
