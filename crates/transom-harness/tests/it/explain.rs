use transom_harness::scenario::Scenario;

use crate::replay::answered;

#[test]
fn a_trace_tells_each_thing_that_happens() {
    let scenario: Scenario = r#"{"id": "late", "window": {"type": "session", "gap": 10},
        "trigger": {"type": "purging", "inner": {"type": "event_time"}},
        "steps": [{"key": "a", "time": 0, "value": 1}, {"key": "a", "time": 5, "value": 2},
                  {"watermark": 20}, {"watermark": 3}, {"key": "b", "time": 1, "value": 4}]}"#
        .parse()
        .unwrap();
    let expected = "\
late: sessions with a gap of 10 in event time, trigger purging(event_time)

step 0: key a, value 1 at 0
  a [0, 10)  assigned
             opens, to be cleaned up at 9
             on_element -> Continue
               sets a timer at 9 in event time

step 1: key a, value 2 at 5
  a [5, 15)  assigned
  a [0, 15)  grows from [0, 10)
             on_merge
               sets a timer at 14 in event time
  a [0, 10)  clear
               deletes the timer at 9 in event time
  a [0, 15)  on_element -> Continue

step 2: watermark 20
  a [0, 15)  on_event_time(14) -> FireAndPurge
             FIRES on time: count 2, sum 3
             purged
             on_close -> Continue
             clear
             cleaned up

step 3: watermark 3
  the watermark stays at 20

step 4: key b, value 4 at 1
  b [1, 11)  assigned
             skipped: the watermark has reached its cleanup time
  LATE: no window takes the element
";
    assert_eq!(scenario.explain().unwrap().to_string(), expected);
}

/// The count and sum of each firing that `text` shows after `marker`, sorted.
fn totals(text: &str, marker: &str) -> Vec<String> {
    let shown = text.lines().filter(|line| line.contains(marker));
    let totals = shown.filter_map(|line| line[line.find("count ")?..].split('<').next());
    let mut totals = Vec::from_iter(totals.map(String::from));
    totals.sort();
    totals
}

#[test]
fn text_and_picture_show_the_recorded_firings() {
    for (scenario, expected) in answered() {
        let firings = expected.firings.iter();
        let mut firings =
            Vec::from_iter(firings.map(|it| format!("count {}, sum {}", it.count, it.sum)));
        firings.sort();
        let trace = scenario.explain().unwrap();
        let (text, svg) = (trace.to_string(), trace.svg().unwrap());
        assert_eq!(totals(&text, "FIRES"), firings, "{}", scenario.id);
        assert_eq!(totals(&svg, "<tspan"), firings, "{}", scenario.id);
        assert_eq!(text.matches("LATE").count(), expected.late.len());
        assert!(!svg.contains("NaN") && !svg.contains("=\"-"), "{}", scenario.id);
    }
}

#[test]
fn users_text_stays_text() {
    let scenario: Scenario = r#"{"about": "<b>it's</b>\uffff", "window": {"type": "global"},
        "steps": [{"key": "<a&\u001b[2J", "time": 0, "value": 1}]}"#
        .parse()
        .unwrap();
    let trace = scenario.explain().unwrap();
    assert!(trace.to_string().contains(r"key <a&\u{1b}[2J"));
    let svg = trace.svg().unwrap();
    assert!(
        svg.contains(r"&lt;a&amp;\u{1b}[2J") && svg.contains(r"&lt;b&gt;it's&lt;/b&gt;\u{ffff}")
    );
}

#[test]
fn what_is_too_long_to_look_at_is_refused() {
    let ticking = |until: i64| {
        let scenario = r#"{"window": {"type": "global"},
            "trigger": {"type": "continuous_event_time", "interval": 1},
            "steps": [{"key": "a", "time": 0, "value": 1}, {"watermark": UNTIL}]}"#;
        scenario.replace("UNTIL", &until.to_string()).parse::<Scenario>().unwrap()
    };
    let error = ticking(20_000).explain().unwrap().svg().unwrap_err();
    assert_eq!(error.to_string(), "step 1: a scenario is limited to 10000 lines in a picture");
    let error = ticking(400_000).explain().unwrap_err();
    assert_eq!(error.to_string(), "step 1: a scenario is limited to 1000000 events in a trace");
}

#[test]
fn the_picture_in_the_docs_is_current() {
    let scenario: Scenario = include_str!("../../../../docs/timeline.json").parse().unwrap();
    let current =
        scenario.explain().unwrap().svg().unwrap() == include_str!("../../../../docs/timeline.svg");
    assert!(current, "run `transom explain docs/timeline.json --svg docs/timeline.svg`");
}
