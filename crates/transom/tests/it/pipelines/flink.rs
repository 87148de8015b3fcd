//! The process operator and the interval joins against Flink's own. `cargo xtask conformance`
//! runs these tests, and sets `SEED` and `COUNT`.

use std::io::Write;
use std::process::{Command, Stdio};
use std::{env, thread};

use transom::prelude::*;

use super::interval_join::{BOUNDS, join};
use super::process::scripted;
use super::{Input, Output, Step, assert_same, run};

/// Scripts without the steps in which Transom differs on purpose. Flink drops processing-time timers
/// at the end of input, and its join takes an element that is exactly at the watermark.
fn scripts() -> Vec<Vec<Step>> {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut scripts = super::scripts(number("SEED", 1), number("COUNT", 1000) as usize);
    for script in &mut scripts {
        let mut watermark = Timestamp::MIN;
        for step in script {
            match step {
                Step::Push(inputs) => inputs.retain(|input| input.3 != watermark),
                Step::Advance(TimeDomain::Event, time) => watermark = *time,
                Step::Finish => *step = Step::Advance(TimeDomain::Event, Timestamp::MAX),
                _ => {}
            }
        }
    }
    scripts
}

/// Flink's output for each step of each script. `Scripts.java` describes the text.
fn ask_flink(jobs: impl Iterator<Item = String>, scripts: &[Vec<Step>]) -> Vec<Vec<Vec<String>>> {
    let step = |step: &Step| match step {
        Step::Push(inputs) => {
            inputs.iter().fold("push".to_owned(), |all, it| all + " " + &words(it))
        }
        Step::Advance(TimeDomain::Event, time) => format!("watermark {time}"),
        Step::Advance(TimeDomain::Processing, time) => format!("clock {time}"),
        Step::Restore | Step::Finish => "nothing".to_owned(),
    };
    let line = |(job, script): (String, &Vec<Step>)| {
        script.iter().fold(job, |line, next| line + ";" + &step(next)) + "\n"
    };
    let input = String::from_iter(jobs.zip(scripts).map(line));

    let mut flink =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/peers/flink/flink"));
    flink.arg("Scripts").env("JAVA_OPTS", "-Xmx1g").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut flink = flink.spawn().unwrap();
    let mut stdin = flink.stdin.take().unwrap();
    thread::spawn(move || stdin.write_all(input.as_bytes()));
    let answers = String::from_utf8(flink.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(answers.lines().count(), scripts.len(), "Flink did not answer every script");
    let results = |step: &str| step.split_terminator(',').map(str::to_owned).collect();
    answers.lines().map(|line| line.split_terminator(';').map(results).collect()).collect()
}

fn words((key, kind, amount, time): &Input) -> String {
    format!("{key} {kind} {amount} {time}")
}

#[test]
#[ignore = "runs Apache Flink"]
fn a_process_function_agrees_with_flink() {
    let scripts = scripts();
    let answers = ask_flink(std::iter::repeat("process".to_owned()), &scripts);
    for (script, mut expected) in scripts.iter().zip(answers) {
        let lines = |out: Output<_, _, _>| {
            Vec::from_iter(
                out.firings.iter().map(|it| format!("{} {:?}", it.key, it.value).replace(',', "")),
            )
        };
        let mut got = Vec::from_iter(run(&scripted, script).0.into_iter().map(lines));
        // The order among keys is unspecified. Each line starts with its key.
        got.iter_mut()
            .chain(&mut expected)
            .for_each(|it| it.sort_by_key(|line| line.as_bytes()[0]));
        assert_same(script, &got, &expected);
    }
}

#[test]
#[ignore = "runs Apache Flink"]
fn the_interval_join_agrees_with_flink() {
    let (scripts, bounds) = (scripts(), BOUNDS.into_iter().cycle());
    let jobs = bounds.clone().map(|(lower, upper)| format!("join {lower} {upper}"));
    for ((script, mut expected), bounds) in
        scripts.iter().zip(ask_flink(jobs, &scripts)).zip(bounds)
    {
        let mut got = Vec::new();
        for Collected { firings, late } in run(&|store| join(bounds, store), script).0 {
            let pairs = firings.into_iter().filter_map(|Firing { window, value, .. }| {
                Some(format!("{window} {} {}", words(&value.0?), words(&value.1?)))
            });
            got.push(Vec::from_iter(pairs.chain(late.iter().map(|_| "late".to_owned()))));
        }
        got.iter_mut().chain(&mut expected).for_each(|lines| lines.sort());
        assert_same(script, &got, &expected);
    }
}

/// Only the DataStream join has a side output for late elements, and only SQL's has outer joins.
/// That one takes late elements, assumes times after 1970, and may emit an element without a partner
/// later than need be. So it gets other scripts, and their results are compared as a whole.
#[test]
#[ignore = "runs Apache Flink"]
fn the_outer_interval_join_agrees_with_flink_sql() {
    let (mut scripts, bounds) = (scripts(), BOUNDS.into_iter().cycle());
    for script in &mut scripts {
        let mut watermark = Timestamp::MIN;
        for step in script {
            match step {
                Step::Push(inputs) => inputs.retain_mut(|input| {
                    input.3 += 1000;
                    input.3 > watermark
                }),
                Step::Advance(TimeDomain::Event, time) => {
                    *time = time.saturating_add(1000);
                    watermark = *time;
                }
                _ => {}
            }
        }
    }
    let jobs = bounds.clone().map(|(lower, upper)| format!("outer {lower} {upper}"));
    for ((script, answer), bounds) in scripts.iter().zip(ask_flink(jobs, &scripts)).zip(bounds) {
        let side = |input: Option<Input>| input.map_or("- - - -".to_owned(), |it| words(&it));
        let firings =
            run(&|store| join(bounds, store), script).0.into_iter().flat_map(|it| it.firings);
        let mut got = Vec::from_iter(firings.map(|it| side(it.value.0) + " " + &side(it.value.1)));
        let mut expected = answer.concat();
        got.sort();
        expected.sort();
        assert_eq!(got, expected, "between {bounds:?}, {script:?}");
    }
}
