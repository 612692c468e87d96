//! Forwards a tool's progress as MCP notifications.

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer};
use tokio::sync::mpsc;
use toolpen_runtime::{Call, Progress, StepState};

/// When this many reports wait for a slow client, further reports are dropped.
const MAX_QUEUED_REPORTS: usize = 64;

/// Adds a progress callback to `call`, and returns the future that sends its reports to the client.
///
/// The future ends when the call is dropped.
pub fn forward(
    call: Call,
    token: ProgressToken,
    peer: Peer<RoleServer>,
) -> (Call, impl Future<Output = ()>) {
    let (sender, mut reports) = mpsc::channel(MAX_QUEUED_REPORTS);
    let call = call.on_progress(move |report| drop(sender.try_send(report)));

    let forwarding = async move {
        let mut previous = None;
        while let Some(report) = reports.recv().await {
            if let Some(notification) = notification(report, &token, previous.as_ref()) {
                previous = Some(notification.clone());
                let _ = peer.notify_progress(notification).await;
            }
        }
    };
    (call, forwarding)
}

fn notification(
    report: Progress,
    token: &ProgressToken,
    previous: Option<&ProgressNotificationParam>,
) -> Option<ProgressNotificationParam> {
    let (mut done, total, message) = match report {
        Progress::Amount {
            done,
            total,
            message,
        } => (done, total, message),
        Progress::Step { name, state } => {
            let total = previous.and_then(|previous| previous.total);
            (0.0, total, format!("{}: {name}", step_label(state)))
        }
        _ => return None,
    };

    // The protocol requires the progress to rise with each notification.
    if let Some(previous) = previous
        && done <= previous.progress
    {
        done = (previous.progress + 0.001).max(previous.progress.next_up());
    }

    let mut notification = ProgressNotificationParam::new(token.clone(), done);
    notification.total = total;
    notification.message = Some(message).filter(|message| !message.is_empty());
    Some(notification)
}

fn step_label(state: StepState) -> &'static str {
    match state {
        StepState::Started => "started",
        StepState::Completed => "completed",
        StepState::Failed => "failed",
    }
}
