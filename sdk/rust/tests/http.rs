//! The HTTP client, as far as it works outside the sandbox.

use std::io::BufRead;

use toolpen_sdk::http::{self, Response};

const URL: &str = "http://localhost/a";

#[test]
fn a_query_is_escaped_and_goes_before_the_fragment() {
    let request = http::get("http://localhost/a#b?")
        .query("q", "é &")
        .query("n", "1");
    assert_eq!(request.url, "http://localhost/a?q=%C3%A9%20%26&n=1#b?");
}

#[test]
fn a_json_body_keeps_a_content_type_that_was_set() {
    let request = http::post(URL)
        .header("Content-Type", "application/ld+json")
        .json(&[1])
        .unwrap();
    assert_eq!((request.headers.len(), &*request.body), (1, &b"[1]"[..]));
}

#[test]
fn nothing_is_sent_outside_the_sandbox() {
    assert_eq!(http::get(URL).send().unwrap_err().code, "unsupported");
}

#[test]
fn a_body_is_read_whole_or_as_a_stream() {
    let response = |body: &[u8]| Response::new(URL, 200, &[], body);
    assert_eq!(response(b"\xef\xbb\xbf[1]").json(), Ok([1]));
    assert_eq!(
        response(b"<html>").json::<u8>().unwrap_err().code,
        "invalid_response"
    );
    assert_eq!(response(b"a\xff").text().unwrap(), "a\u{fffd}");
    assert_eq!(
        response(b"a\r\nb")
            .lines()
            .map(Result::unwrap)
            .collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn an_error_status_names_the_final_url_and_quotes_the_body() {
    let response = Response::new(URL, 404, &[("Toolpen-Url", "http://localhost/b")], "Gone\n");
    assert_eq!(
        response.error_for_status().unwrap_err().message,
        "http://localhost/b answered with status 404: Gone"
    );
}
