//! What one real broker cannot be made to do.

use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use super::Cluster;
use crate::Folder;

#[test]
fn the_end_of_a_follower_that_lags_is_not_the_end() {
    let (cluster, folder) = (Cluster::new(2, 1), Folder::new());
    cluster.mock.partition_leader("in", 0, Some(1)).unwrap();
    cluster.send(0, "1,a,1");
    cluster.send(0, "2,a,2");
    cluster.mock.partition_follower("in", 0, 2).unwrap();
    cluster.mock.follower_watermarks("in", 0, None, Some(1)).unwrap();
    // The mock's follower gives the leader's end to a reader of committed records. It reports its own
    // end once, and then has the next record.
    let run = folder.run(&cluster.sums("--stop-at-end -X isolation.level=read_uncommitted"));
    assert_eq!(run.rows(), ["00,10,3"]);
}

#[test]
fn a_fetch_that_is_retried_only_warns() {
    use RDKafkaRespErr as Code;
    let (cluster, folder) = (Cluster::new(1, 1), Folder::new());
    cluster.send(0, "1,a,1");
    let run = |errors: &[Code]| {
        cluster.mock.request_errors(RDKafkaApiKey::Fetch, errors);
        folder.run(&cluster.sums("--stop-at-end -X fetch.error.backoff.ms=10"))
    };
    let transient = [
        Code::RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT,
        Code::RD_KAFKA_RESP_ERR_UNKNOWN,
        Code::RD_KAFKA_RESP_ERR_INCONSISTENT_TOPIC_ID,
    ];
    assert_eq!(run(&transient).says(0, &["warning: ", "Request timed out"]).rows(), ["00,10,1"]);
    run(&[Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED]).says(1, &["authorization failed"]);
}
