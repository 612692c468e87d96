//! The reply of `http_request`.

use std::io::{self, Read};

use toolpen_common::BUDGET;
use toolpen_sdk::Result;
use toolpen_sdk::http::Response;

use crate::content::ContentType;

/// The share of the budget that headers may take.
const HEADER_BYTES: usize = BUDGET / 4;
/// Enough of a body to overfill the budget, in any encoding.
const KEPT_BYTES: u64 = 4 * BUDGET as u64;

/// The status, the headers, a blank line and the body. Remarks are in brackets.
pub fn write(mut response: Response, remark: Option<&str>) -> Result<String> {
    let mut report = head(&response);
    report.extend(remark.map(|remark| format!("[{remark}]\n")));

    let mut start = Vec::new();
    response.by_ref().take(KEPT_BYTES).read_to_end(&mut start)?;
    let length = start.len() as u64 + io::copy(&mut response, &mut io::sink())?;
    if length == 0 {
        return Ok(report);
    }
    let content_type = ContentType::of(&response);
    let Some(text) = content_type.decode(&start) else {
        return Ok(format!(
            "{report}\n[{}]\n",
            content_type.describe_binary(length)
        ));
    };
    let shown = &text[..text.floor_char_boundary(BUDGET - report.len())];
    report.extend(["\n", shown]);
    if shown.len() < text.len() {
        report += &format!(
            "\n[Capped at {} bytes of a body of {length}. Ask the server for less, or read it in parts with web_fetch.]\n",
            shown.len()
        );
    }
    Ok(report)
}

fn head(response: &Response) -> String {
    let mut head = format!("HTTP {}\n", response.status());
    let mut left_out = 0;
    for (name, value) in response.headers() {
        if head.len() + name.len() + value.len() < HEADER_BYTES {
            head.extend([name, ": ", value, "\n"]);
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        head += &format!("[Headers left out for their size: {left_out}.]\n");
    }
    head
}
