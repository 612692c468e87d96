//! A tool's progress, as MCP notifications.

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer};
use tokio::sync::mpsc;
use toolpen_runtime::{Call, Progress, StepState};

/// Reports that come faster than the client takes them are dropped, past this many.
const WAITING: usize = 64;

/// `call` with a listener, and the future that passes on what it hears. That ends when the call is dropped.
pub fn forward(
    call: Call,
    token: ProgressToken,
    peer: Peer<RoleServer>,
) -> (Call, impl Future<Output = ()>) {
    let (sender, mut reports) = mpsc::channel(WAITING);
    let forwarding = async move {
        let mut last = None;
        while let Some(report) = reports.recv().await {
            let Some(notification) = notification(report, &token, last.as_ref()) else {
                continue;
            };
            let _ = peer
                .notify_progress(last.insert(notification).clone())
                .await;
        }
    };
    (
        call.on_progress(move |report| drop(sender.try_send(report))),
        forwarding,
    )
}

fn notification(
    report: Progress,
    token: &ProgressToken,
    last: Option<&ProgressNotificationParam>,
) -> Option<ProgressNotificationParam> {
    let (done, total, message) = match report {
        Progress::Amount {
            done,
            total,
            message,
        } => (done, total, message),
        Progress::Step { name, state } => {
            let word = match state {
                StepState::Started => "started",
                StepState::Completed => "completed",
                StepState::Failed => "failed",
            };
            (
                0.0,
                last.and_then(|last| last.total),
                format!("{word}: {name}"),
            )
        }
        _ => return None,
    };
    // The protocol wants each notification to be further on than the one before.
    let done = match last {
        Some(last) if done <= last.progress => (last.progress + 0.001).max(last.progress.next_up()),
        _ => done,
    };
    let mut notification = ProgressNotificationParam::new(token.clone(), done);
    notification.total = total;
    notification.message = Some(message).filter(|message| !message.is_empty());
    Some(notification)
}
