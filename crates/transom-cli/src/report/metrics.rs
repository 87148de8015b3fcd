//! The status for Prometheus.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::{fmt, io, thread};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;
use tiny_http::{Header, Response, Server};

use super::status::Status;
use crate::error::Error;

const CONTENT_TYPE: &str =
    "Content-Type: application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Answers at `address` until the process ends. Gives the address, with the port that it got.
pub(crate) fn serve(address: SocketAddr, status: Arc<Status>) -> Result<SocketAddr, Error> {
    let mut registry = Registry::with_prefix("transom");
    registry.register_collector(Box::new(status));
    let start = || {
        let listener = TcpListener::bind(address)?;
        let bound = listener.local_addr()?;
        let server = Server::from_listener(listener, None).map_err(io::Error::other)?;
        thread::Builder::new()
            .name("metrics".to_owned())
            .spawn(move || answer(&server, &registry))?;
        Ok(bound)
    };
    start().map_err(|source| Error::io(format_args!("--metrics {address}"), source))
}

fn answer(server: &Server, registry: &Registry) {
    let content_type: Header = CONTENT_TYPE.parse().expect("the header is valid");
    for request in server.incoming_requests() {
        let response = if matches!(request.url().split('?').next(), Some("/metrics" | "/")) {
            let mut body = String::new();
            text::encode(&mut body, registry).expect("a string takes any text");
            Response::from_string(body).with_header(content_type.clone())
        } else {
            Response::from_string("the metrics are at /metrics\n").with_status_code(404)
        };
        // A scraper that has hung up is no concern of the job's.
        _ = request.respond(response);
    }
}

impl Collector for Status {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let figures = *self.figures.lock();
        let counts = figures.progress.counts;
        let counters = [
            ("rows_read", "Rows read", counts.read),
            ("rows_late", "Rows that came too late", counts.late),
            ("rows_bad", "Rows that were set aside as bad", counts.bad),
            ("rows_filtered", "Rows that --where dropped", counts.filtered),
            ("rows_written", "Results written", counts.written),
            (
                "tombstones",
                "Records of topics that were skipped, because they have no value",
                counts.tombstones,
            ),
        ];
        for (name, help, count) in counters {
            ConstCounter::new(count).encode(out.encode_descriptor(
                name,
                help,
                None,
                MetricType::Counter,
            )?)?;
        }
        let watermark = figures.progress.watermark.map(|millis| millis as f64 / 1000.0);
        let age = figures.checkpointed_at.map(|at| at.elapsed().as_secs_f64());
        let gauges = [
            (
                "rows_per_second",
                "Rows read in the last second",
                Some(figures.rows_per_second as f64),
            ),
            (
                "open_windows",
                "Windows that are open in this process",
                Some(self.gauges.open_windows() as f64),
            ),
            ("watermark_seconds", "The watermark, since 1970", watermark),
            ("checkpoint_age_seconds", "The time since the last checkpoint", age),
        ];
        for (name, help, value) in gauges {
            if let Some(value) = value {
                out.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)?;
            }
        }
        let inputs = self.gauges.inputs();
        let help = "1 for the input that holds the watermark back";
        let mut family = out.encode_descriptor("holds_watermark", help, None, MetricType::Gauge)?;
        for (i, input) in inputs.iter().enumerate() {
            let holds = i64::from(figures.progress.held_back_by == Some(i));
            family.encode_family(&[("input", input.name.as_str())])?.encode_gauge(&holds)?;
        }
        let help = "How many offsets a partition of a topic is behind its end";
        let mut family = out.encode_descriptor("lag_records", help, None, MetricType::Gauge)?;
        for (name, lag) in inputs.iter().filter_map(|it| Some((it.name.as_str(), it.lag?))) {
            family.encode_family(&[("input", name)])?.encode_gauge(&(lag as i64))?;
        }
        Ok(())
    }
}
