//! `transom replay` and `transom explain`.

use crate::Folder;

const BRIDGE: &str = r#"{"id":"bridge","window":{"type":"session","gap":10},"steps":[{"key":"a","time":0,"value":1},{"key":"a","time":18,"value":2},{"key":"a","time":9,"value":4},{"watermark":100}]}"#;
const RESULT: &str = r#"{"id":"bridge","firings":[{"step":3,"key":"a","start":0,"end":28,"count":3,"sum":7}],"late":[],"merges":1}"#;
const NO_GAP: &str = r#"{"id":"no-gap","window":{"type":"session","gap":0},"steps":[]}"#;

#[test]
fn a_scenario_that_cannot_be_built_has_its_error_as_its_result() {
    let run = Folder::with(format!("{NO_GAP}\n{BRIDGE}\n")).run("replay in");
    let error = r#"{"id":"no-gap","error":"the gap must be positive, but is 0"}"#;
    assert_eq!(run.says(0, &["1 of 2 scenarios"]).out, format!("{error}\n{RESULT}\n"));
}

#[test]
fn text_that_is_not_json_fails_after_the_rest_has_run() {
    let folder = Folder::with(format!("{{\"id\":\n{BRIDGE}\n"));
    let replayed = folder.run("replay in").says(1, &["in, line 1: this is not JSON"]);
    assert_eq!(replayed.out.lines().nth(1), Some(RESULT));
    let explained = folder.run("explain in").says(1, &["in, line 1: this is not JSON"]);
    assert!(explained.out.contains("FIRES on time: count 3, sum 7"));
}

#[test]
fn a_byte_order_mark_is_heeded() {
    let text = format!("\u{feff}{BRIDGE}\r\n");
    for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        assert_eq!(Folder::with(bytes).run("replay in").ok(), format!("{RESULT}\n"));
    }
}

#[test]
fn a_picture_is_of_one_scenario_and_never_replaces_the_input() {
    let folder = Folder::with(format!("{NO_GAP}\n{BRIDGE}\n"));
    folder.run("explain in --svg out.svg").says(2, &["--id", "no-gap, bridge"]);
    folder.run("explain in --id ferry").says(2, &["no-gap, bridge"]);
    folder.run("explain in --id bridge --svg in").says(2, &["is an input"]);
    folder.run("explain in --id no-gap --svg out.svg").says(1, &["the gap must be positive"]);
    assert_eq!(folder.names(), ["in"]);

    let text = folder.run("explain in --id bridge --svg out.svg").ok();
    assert!(text.contains("merges [0, 10) and [18, 28)"));
    assert!(folder.read("out.svg").contains("merges 2 sessions"));
}
