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
use serde_json::Value;
use tokio::sync::{Notify, watch};
use toolpen_runtime::{Error, Listing, Outcome, Status};

/// The label for every name that no tool has, since a client can make up any number of names.
const UNKNOWN_TOOL: &str = "(unknown)";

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

/// Times a call in flight. A timer that is dropped unfinished records its call as cancelled.
pub struct CallTimer<'a> {
    metrics: &'a Metrics,
    tool: String,
    started: Instant,
    status: Status,
}

impl Metrics {
    pub fn new(listings: watch::Receiver<Arc<Listing>>) -> Self {
        let calls = Family::default();
        let durations: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(1e-4, 4., 11)));
        let in_flight = Gauge::default();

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

    pub fn start(&self, tool: &str) -> CallTimer<'_> {
        self.in_flight.inc();
        CallTimer {
            metrics: self,
            tool: tool.to_owned(),
            started: Instant::now(),
            status: Status::Cancelled,
        }
    }

    /// Waits until no call is in flight.
    pub async fn until_idle(&self) {
        loop {
            // The future is made before the check, so that it misses no call that ends in between.
            let idle = self.idle.notified();
            if self.in_flight.get() == 0 {
                return;
            }
            idle.await;
        }
    }

    /// The metrics in the OpenMetrics text format.
    pub fn encode(&self) -> Result<String, fmt::Error> {
        let mut encoded = String::new();
        text::encode(&mut encoded, &self.registry)?;
        Ok(encoded)
    }

    fn tool_label(&self, name: &str) -> String {
        let listing = self.listings.borrow();
        let label = listing.tool(name).map_or(UNKNOWN_TOOL, |tool| tool.name());
        label.to_owned()
    }
}

/// A status as the audit log spells it.
fn outcome_label(status: Status) -> String {
    match serde_json::to_value(status) {
        Ok(Value::String(label)) => label,
        _ => String::new(),
    }
}

impl CallTimer<'_> {
    pub fn finish(mut self, outcome: &Result<Outcome, Error>) {
        self.status = match outcome {
            Ok(outcome) => outcome.status,
            Err(_) => Status::HostFault,
        };
    }
}

impl Drop for CallTimer<'_> {
    fn drop(&mut self) {
        let metrics = self.metrics;
        let tool = metrics.tool_label(&self.tool);
        let outcome = outcome_label(self.status);

        metrics
            .durations
            .get_or_create(&ToolLabel { tool: tool.clone() })
            .observe(self.started.elapsed().as_secs_f64());
        metrics
            .calls
            .get_or_create(&CallLabels { tool, outcome })
            .inc();

        let was_last = metrics.in_flight.dec() == 1;
        if was_last {
            metrics.idle.notify_waiters();
        }
    }
}
