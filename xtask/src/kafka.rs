//! Runs the tests that need a real broker of Apache Kafka.

pub(crate) mod broker;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use anyhow::bail;
use xshell::{Shell, cmd};

use self::broker::Broker;

/// The variable that tells the tests the broker's folder.
const FOLDER: &str = "TRANSOM_TEST_BROKER";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only the tests whose names contain one of these
    names: Vec<String>,
    /// Only kill a job this often, with restarts of the broker among the kills, and check its results
    #[arg(long, conflicts_with_all = ["names", "serve"])]
    kills: Option<u64>,
    /// The seed of the rows, and of each run's processes and time to live
    #[arg(long, default_value_t = 1, requires = "kills")]
    seed: u64,
    /// Run no tests, and keep the broker up until it is told to quit
    #[arg(long, conflicts_with = "names")]
    serve: bool,
}

pub(crate) fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let jars = broker::jars(sh)?;
    let test = || cmd!(sh, "cargo test --package transom-cli --features kafka --test it");
    if !options.serve {
        test().arg("--no-run").run()?;
    }
    let mut broker = Broker::format(sh, jars)?;
    broker.start()?;
    let control = TcpListener::bind("127.0.0.1:0")?;
    let (address, folder) = (control.local_addr()?, broker.folder.clone());
    sh.write_file(folder.join("control"), address.to_string())?;
    if options.serve {
        println!("The broker is at {}. To run tests against it:", broker.address());
        println!("  export {FOLDER}={}", folder.display());
        println!("To stop it, press Ctrl-C or send the line `quit` to {address}.");
        return obey(&control, &mut broker);
    }

    let controller = thread::spawn(move || obey(&control, &mut broker));
    // The tests mostly wait, so more of them run at once than there are cores.
    let test = test().args(["--", "--ignored", "--test-threads=6", "--skip=soak"]);
    let test = match (options.kills, &options.names[..]) {
        (Some(kills), _) => test
            .args(["--nocapture", "kafka::broker::kills::"])
            .envs([("KAFKA_KILLS", kills.to_string()), ("KAFKA_SEED", options.seed.to_string())]),
        (None, []) => test.arg("kafka::broker::"),
        (None, names) => test.args(names),
    };
    let outcome = test.env(FOLDER, &folder).run();
    // If nobody listens, the controller has failed, and says why below.
    _ = TcpStream::connect(address).and_then(|mut control| control.write_all(b"quit\n"));
    controller.join().expect("the controller does not panic")?;
    Ok(outcome?)
}

/// Takes one command from each connection, and answers `done` when it has been carried out.
fn obey(control: &TcpListener, broker: &mut Broker) -> anyhow::Result<()> {
    loop {
        let (mut connection, mut command) = (control.accept()?.0, String::new());
        BufReader::new(&connection).read_line(&mut command)?;
        match command.trim() {
            "start" => broker.start()?,
            "kill" => broker.kill()?,
            "quit" => return Ok(()),
            other => bail!("the broker's commands are start, kill and quit, not {other:?}"),
        }
        // The test that asked may have failed meanwhile.
        _ = connection.write_all(b"done\n");
    }
}
