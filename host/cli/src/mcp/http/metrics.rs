//! Counts and times calls, for Prometheus.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use tokio::sync::{Notify, watch};
use toolpen_runtime::{Error, Listing, Outcome, Status};

use crate::wording::word;

/// Stands for every name that no tool has, since a client can make those up without end.
const UNKNOWN: &str = "(unknown)";

pub struct Metrics {
    registry: Registry,
    calls: Family<CallLabels, Counter>,
    durations: Family<ToolLabel, Histogram>,
    in_flight: Gauge,
    idle: Notify,
    listings: watch::Receiver<Arc<Listing>>,
}

#[derive(Clone, Debug, EncodeLabelSet, Eq, Hash, PartialEq)]
struct ToolLabel {
    tool: String,
}

#[derive(Clone, Debug, EncodeLabelSet, Eq, Hash, PartialEq)]
struct CallLabels {
    tool: String,
    outcome: String,
}

/// A call in flight. It is recorded when dropped, as cancelled unless it was told otherwise.
pub struct Timing<'a> {
    metrics: &'a Metrics,
    tool: String,
    started: Instant,
    status: Status,
}

impl Metrics {
    pub fn new(listings: watch::Receiver<Arc<Listing>>) -> Self {
        let (calls, in_flight) = (Family::default(), Gauge::default());
        let durations: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(1e-4, 4., 11)));
        let mut registry = Registry::with_prefix("toolpen");
        registry.register("calls", "Calls that have ended", calls.clone());
        registry.register_with_unit(
            "call_duration",
            "How long calls took",
            Unit::Seconds,
            durations.clone(),
        );
        registry.register(
            "calls_in_flight",
            "Calls that have not ended",
            in_flight.clone(),
        );
        Self {
            registry,
            calls,
            durations,
            in_flight,
            idle: Notify::new(),
            listings,
        }
    }

    pub fn start(&self, tool: &str) -> Timing<'_> {
        self.in_flight.inc();
        Timing {
            metrics: self,
            tool: tool.to_owned(),
            started: Instant::now(),
            status: Status::Cancelled,
        }
    }

    pub async fn until_idle(&self) {
        while self.in_flight.get() > 0 {
            self.idle.notified().await;
        }
    }

    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut encoded = String::new();
        text::encode(&mut encoded, &self.registry).map(|()| encoded)
    }
}

impl Timing<'_> {
    pub fn end(mut self, outcome: &Result<Outcome, Error>) {
        self.status = outcome
            .as_ref()
            .map_or(Status::HostFault, |outcome| outcome.status);
    }
}

impl Drop for Timing<'_> {
    fn drop(&mut self) {
        let metrics = self.metrics;
        let tool = metrics
            .listings
            .borrow()
            .tool(&self.tool)
            .map_or(UNKNOWN, |tool| tool.name())
            .to_owned();
        let outcome = word(&self.status);
        let seconds = self.started.elapsed().as_secs_f64();
        metrics
            .durations
            .get_or_create(&ToolLabel { tool: tool.clone() })
            .observe(seconds);
        metrics
            .calls
            .get_or_create(&CallLabels { tool, outcome })
            .inc();
        if metrics.in_flight.dec() == 1 {
            metrics.idle.notify_one();
        }
    }
}
