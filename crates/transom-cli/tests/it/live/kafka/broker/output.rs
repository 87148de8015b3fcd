//! Results in a topic.

use super::Broker;
use crate::live::{Job, more};
use crate::{Folder, events};

#[test]
#[ignore = "needs a broker"]
fn results_go_from_topic_to_topic() {
    let broker = Broker::shared();
    let (input, output) = (broker.topic(2, &[]), broker.topic(2, &[]));
    input.send(0, "1,a,1 12,a,2");
    input.send(1, "3,a,4");
    Folder::new().run(&format!("tumble 10s {input} --stop-at-end -a sum(v) -o {output}")).ok();
    let expected = [
        r#"{"window_start":"00","window_end":"10","sum_v":5}"#,
        r#"{"window_start":"10","window_end":"20","sum_v":2}"#,
    ];
    assert_eq!(output.values(), expected);
}

#[test]
#[ignore = "needs a broker"]
fn results_outlast_a_restart_of_the_broker() {
    let (broker, folder) = (Broker::alone(), Folder::new());
    let output = broker.topic(1, &[]);
    let mut job = Job::start(&folder, &format!("tumble 10s --max-delay 0 -o {output}"));
    job.send(&events("1,a,1 11,a,1"));
    job.reaches("rows_written_total", 1);
    broker.order("kill");
    job.send(&more("21,a,1"));
    job.says("warning: kafka://");
    broker.order("start");
    assert_eq!(job.end(), Some(0));
    assert_eq!(output.values().len(), 3);
}
