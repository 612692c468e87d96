//! Sending a request again when the server is busy.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use toolpen_sdk::Result;
use toolpen_sdk::http::{Request, Response};

const MAX_TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// No try is due to end later than this, which is well inside a call's default 30 s.
const PATIENCE: Duration = Duration::from_secs(20);

/// The last response, and a remark if the server was busy.
pub fn send(request: &Request) -> Result<(Response, Option<String>)> {
    let started = Instant::now();
    let mut tries = 1;
    loop {
        let sent = Instant::now();
        let response = request.send()?;
        let pause = pause(&request.method, &response, tries);
        // The next try is expected to take as long as this one.
        let left = PATIENCE.saturating_sub(started.elapsed() + sent.elapsed());
        match pause {
            Some(pause) if pause < left => {
                drop(response);
                thread::sleep(pause);
                tries += 1;
            }
            Some(_) => {
                return Ok((
                    response,
                    Some(format!(
                        "No time left to retry after try {tries}. Call again later."
                    )),
                ));
            }
            None => {
                return Ok((
                    response,
                    (tries > 1).then(|| format!("Sent {tries} times, as the server was busy.")),
                ));
            }
        }
    }
}

/// How long to wait after `tries` tries, if there is to be another.
pub fn pause(method: &str, response: &Response, tries: u32) -> Option<Duration> {
    let idempotent = matches!(
        method,
        "GET" | "HEAD" | "OPTIONS" | "TRACE" | "PUT" | "DELETE"
    );
    let busy = matches!(response.status(), 429 | 502 | 503 | 504);
    let backoff = || FIRST_PAUSE * 2u32.pow(tries - 1);
    (idempotent && busy && tries < MAX_TRIES).then(|| retry_after(response).unwrap_or_else(backoff))
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.header("retry-after")?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    httpdate::parse_http_date(value)
        .ok()?
        .duration_since(SystemTime::now())
        .ok()
}
