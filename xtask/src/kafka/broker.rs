//! One broker of Apache Kafka, which is its own controller and listens only on loopback.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use xshell::{Shell, TempDir, cmd};

/// Options of the JVM under which a broker starts soon and stays small.
const JVM_OPTIONS: [&str; 3] = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];

const POM: &str = "xtask/src/kafka/pom.xml";
const LISTENERS: [&str; 4] = ["PLAINTEXT", "SSL", "SASL_SSL", "CONTROLLER"];
/// The password of the key store, and of the user `transom`. Both are thrown away with the broker.
const PASSWORD: &str = "only-for-tests";
const START_TIMEOUT: Duration = Duration::from_secs(180);

const SETTINGS: &str = "\
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs=data
auto.create.topics.enable=false

ssl.keystore.type=PKCS12
ssl.keystore.location=key.p12
ssl.truststore.type=PEM
ssl.truststore.location=certificate.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;

# One broker holds one replica.
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1

# What a broker does every few minutes, a test needs within a second.
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=3000
log.cleaner.backoff.ms=250
log.cleaner.dedupe.buffer.size=8388608
log.initial.task.delay.ms=500
log.retention.check.interval.ms=500
transaction.abort.timed.out.transaction.cleanup.interval.ms=500

# Events of 1970 must not be deleted for their age.
log.retention.ms=-1
";

/// Warnings, and the line that says that the broker has started.
const LOGGING: [&str; 2] = [
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
];

/// The class path of Kafka's jars, which Maven fetches the first time.
pub(crate) fn jars(sh: &Shell) -> anyhow::Result<String> {
    let has = |tool: &str| cmd!(sh, "{tool} --version").quiet().ignore_stderr().read().is_ok();
    ensure!(has("java"), "this runs Apache Kafka, and needs Java 17 or later: `java` is missing");
    let (pom, stamp) = (sh.read_file(POM)?, "target/kafka/pom.xml");
    let class_path = sh.current_dir().canonicalize()?.join("target/kafka/class-path");
    let are_all_there = |jars: String| std::env::split_paths(&jars).all(|jar| jar.exists());
    if sh.read_file(stamp).ok().as_ref() != Some(&pom)
        || !sh.read_file(&class_path).is_ok_and(are_all_there)
    {
        ensure!(has("mvn"), "this needs Maven, to fetch Apache Kafka's jars: `mvn` is missing");
        let output = format!("-Dmdep.outputFile={}", class_path.display());
        cmd!(sh, "mvn --batch-mode --quiet --file {POM} dependency:build-classpath {output}")
            .run()?;
        sh.write_file(stamp, pom)?;
    }
    Ok(sh.read_file(class_path)?)
}

/// A broker that is killed, and whose data is deleted, when this is dropped.
///
/// Its folder tells clients how to reach it. The files `PLAINTEXT`, `SSL` and `SASL_SSL` hold the
/// addresses of the listeners, and `password` holds [`PASSWORD`]. The one key in `key.p12` serves
/// the broker and its clients, and `certificate.pem` vouches for it.
pub(crate) struct Broker {
    pub(crate) folder: PathBuf,
    address: SocketAddr,
    jars: String,
    process: Option<Child>,
    _temporary: TempDir,
}

impl Broker {
    /// Makes the keys, the settings and the empty log of a new cluster.
    pub(crate) fn format(sh: &Shell, jars: String) -> anyhow::Result<Self> {
        let temporary = sh.create_temp_dir()?;
        let folder = temporary.path().to_owned();
        let _in_folder = sh.push_dir(&folder);
        let store = ["-keystore", "key.p12", "-storepass", PASSWORD, "-alias", "broker"];
        let subject = ["-dname", "CN=127.0.0.1", "-ext", "SAN=ip:127.0.0.1"];
        for step in [
            cmd!(sh, "keytool -genkeypair -keyalg EC {store...} {subject...}"),
            cmd!(sh, "keytool -exportcert -rfc -file certificate.pem {store...}"),
        ] {
            step.quiet().ignore_stderr().run()?;
        }

        // All ports are held at once, so that they differ.
        let free = LISTENERS.iter().map(|_| TcpListener::bind("127.0.0.1:0"));
        let free = free.collect::<Result<Vec<_>, _>>()?;
        let addresses = free.iter().map(TcpListener::local_addr).collect::<Result<Vec<_>, _>>()?;
        let mut listeners = Vec::new();
        for (name, address) in LISTENERS.iter().zip(&addresses) {
            sh.write_file(name, address.to_string())?;
            listeners.push(format!("{name}://{address}"));
        }
        let (listeners, controller) = (listeners.join(","), addresses[3]);
        let settings = format!(
            "{SETTINGS}listeners={listeners}\ncontroller.quorum.voters=1@{controller}\n\
             ssl.keystore.password={PASSWORD}\n"
        );
        sh.write_file("server.properties", settings)?;
        sh.write_file("password", PASSWORD)?;
        sh.write_file("class-path", &jars)?;

        let broker =
            Self { folder, address: addresses[0], jars, process: None, _temporary: temporary };
        let mut format = broker.java("kafka.tools.StorageTool")?;
        // Any 22 digits of base 64 make an id. The port tells this cluster from others.
        let id = format!("transom-{:013}A", broker.address.port());
        format.args(["format", "--config", "server.properties", "--cluster-id", &id]);
        for bits in [256, 512] {
            format.arg(format!("--add-scram=SCRAM-SHA-{bits}=[name=transom,password={PASSWORD}]"));
        }
        ensure!(format.status()?.success(), "Kafka's log was not formatted:\n{}", broker.log()?);
        Ok(broker)
    }

    /// The address of the listener without TLS.
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Starts the broker unless it runs, and waits until it serves.
    pub(crate) fn start(&mut self) -> anyhow::Result<()> {
        if self.process.is_some() {
            return Ok(());
        }
        let mut process = self.java("kafka.Kafka")?.arg("server.properties").spawn()?;
        let start = Instant::now();
        let outcome = loop {
            let log = self.log().unwrap_or_default();
            if log.contains("Kafka Server started") {
                break Ok(());
            }
            if start.elapsed() > START_TIMEOUT || !matches!(process.try_wait(), Ok(None)) {
                break Err(anyhow::anyhow!("the broker did not start:\n{log}"));
            }
            std::thread::sleep(Duration::from_millis(50));
        };
        self.process = Some(process);
        outcome
    }

    /// Ends the broker as a crash would.
    pub(crate) fn kill(&mut self) -> anyhow::Result<()> {
        if let Some(mut process) = self.process.take() {
            process.kill()?;
            process.wait()?;
        }
        Ok(())
    }

    /// A command that runs `class` in the broker's folder, and whose output replaces the log.
    fn java(&self, class: &str) -> anyhow::Result<Command> {
        let (mut java, log) = (Command::new("java"), File::create(log_in(&self.folder))?);
        java.current_dir(&self.folder).env("CLASSPATH", &self.jars).args(JVM_OPTIONS);
        java.args(LOGGING).arg(class);
        java.stdout(log.try_clone()?).stderr(log);
        Ok(java)
    }

    fn log(&self) -> anyhow::Result<String> {
        fs::read_to_string(log_in(&self.folder)).context("the broker's log")
    }
}

fn log_in(folder: &Path) -> PathBuf {
    folder.join("log")
}

impl Drop for Broker {
    fn drop(&mut self) {
        _ = self.kill();
    }
}
