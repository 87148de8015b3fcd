use std::num::NonZero;

use serde::Deserialize;
use transom_harness::scenario::{self, Outcome, ReplayOptions, Scenario};

/// Small cases that are worth reading, with Flink's answers.
const EDGES: &str = include_str!("../scenarios/edges.jsonl");
/// Cases that Flink gets wrong or refuses, with the right answers.
const FAULTS: &str = include_str!("../scenarios/faults.jsonl");
/// Random cases, with Flink's answers.
const RECORDED: &str = include_str!("../scenarios/recorded.jsonl");

/// Every scenario that has an answer.
pub(crate) fn answered() -> Vec<(Scenario, Outcome)> {
    #[derive(Deserialize)]
    struct Answer {
        expect: Outcome,
    }
    let lines = [EDGES, FAULTS, RECORDED].into_iter().flat_map(str::lines);
    let answered = Vec::from_iter(lines.map(|line| {
        let Answer { mut expect } = serde_json::from_str(line).unwrap();
        expect.firings.sort();
        (line.parse().unwrap(), expect)
    }));
    assert!(answered.len() > 300);
    answered
}

#[test]
fn the_operator_gives_the_recorded_answers() {
    for (scenario, expected) in answered() {
        assert_eq!(scenario.replay().unwrap(), expected, "{}", scenario.id);
    }
}

#[test]
fn neither_snapshots_nor_the_disk_change_an_answer() {
    for (scenario, expected) in answered() {
        for (every, on_disk) in [(1, false), (0, true), (3, true)] {
            let options = ReplayOptions { restore_every: NonZero::new(every), on_disk };
            let outcome = scenario.replay_with(options).unwrap();
            assert_eq!(outcome, expected, "{} with {options:?}", scenario.id);
        }
    }
}

/// Each scenario's id, and its number of firings or its error.
fn results(json: impl AsRef<[u8]>) -> Vec<String> {
    let result = |read: Result<Scenario, scenario::ReadError>| match read {
        Err(error) => format!("{}: {error}", error.id),
        Ok(scenario) => match scenario.replay() {
            Ok(outcome) => format!("{}: {}", scenario.id, outcome.firings.len()),
            Err(error) => format!("{}: {error}", scenario.id),
        },
    };
    scenario::read(json.as_ref()).map(result).collect()
}

const GOOD: &str = r#"{"id":"good","window":{"type":"tumbling","size":10},"steps":[{"key":"a","time":1,"value":1},{"watermark":9}]}"#;

#[test]
fn a_bad_scenario_names_its_fault_and_loses_no_other() {
    let window = r#"{"type":"tumbling","size":10}"#;
    let with = |field: &str| GOOD.replace(r#""steps""#, &format!(r#"{field},"steps""#));
    let cases = [
        (GOOD.replace("tumbling", "hopping"), "good: line 2: unknown variant `hopping`"),
        (GOOD.replace(":10", ":0"), "good: the size must be positive, but is 0"),
        (GOOD.replace(":10", ":1.5"), "good: line 2: invalid type: floating point `1.5`"),
        (GOOD.replace("tumbling", "sliding"), "good: this type of window needs a `slide`"),
        (GOOD.replace(r#","value":1"#, ""), "good: line 2: step 0 must have `key`, `time` and"),
        (GOOD.replace(window, r#"{"type":"dynamic_session"}"#), "good: step 0: the gap must be"),
        (
            GOOD.replace(window, r#"{"type":"sliding","size":9000000,"slide":1}"#),
            "good: each element would fall into 9000000 windows",
        ),
        (with(r#""latness":5"#), "good: line 2: unknown field `latness`"),
        (with(r#""lateness":-1"#), "good: the allowed lateness must not be negative"),
        (with(r#""trigger":{"type":"count","count":0}"#), "good: the count must be positive"),
        (with(r#""evictor":{"type":"time","size":-4}"#), "good: the size must be positive"),
        (
            with(r#""trigger":{"type":"purging","inner":{"type":"delta","threshold":1}}"#)
                .replace(window, r#"{"type":"session","gap":5}"#),
            "good: these windows merge, but the trigger cannot",
        ),
        (GOOD[..63].to_owned(), "line 2: line 2: this is not JSON"),
        ("scenarios of May".to_owned(), "line 2: line 2: this is not JSON"),
        ("7".to_owned(), "line 2: line 2: invalid type: integer `7`, expected a scenario"),
    ];
    for (bad, message) in cases {
        let [before, error, after] = &results(format!("{GOOD}\n{bad}\n{GOOD}"))[..] else {
            panic!("a scenario was lost around {bad}");
        };
        assert_eq!([before, after], ["good: 1"; 2]);
        assert!(error.starts_with(message), "{error}");
    }
    let not_utf8 = [br#"{"id":""#, &b"\xe9\"}\n"[..], GOOD.as_bytes()].concat();
    assert_eq!(results(not_utf8)[1], "good: 1");
}

#[test]
fn scenarios_may_be_spread_over_lines_or_stand_in_an_array() {
    let unnamed = GOOD.replace(r#""id":"good","#, "").replace(',', ",\r\n ");
    assert_eq!(results(format!("{GOOD}\r\n\r\n{unnamed}\r\n")), ["good: 1", "line 3: 1"]);
    assert_eq!(results(format!("[\n{GOOD},\n{unnamed}]")), ["good: 1", "line 3: 1"]);
}

#[test]
fn endless_timers_are_refused() {
    let endless = r#"{"id":"endless","window":{"type":"global"},
        "trigger":{"type":"purging","inner":{"type":"continuous_event_time","interval":1}},
        "steps":[{"key":"a","time":0,"value":1},{"watermark":9000000000000000000}]}"#;
    assert_eq!(results(endless), ["endless: step 1: a scenario is limited to 5000000 timers"]);
}
