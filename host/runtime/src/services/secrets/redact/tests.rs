use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use futures::executor::block_on;

use super::*;
use crate::services::secrets::Binding;

const TOKEN: &str = "tok_Abc123xyz";

/// The secrets are called A, B and C.
fn redactor(header: &str, values: &[&str]) -> Redactor {
    let binding = Binding {
        origin: "a.example".to_owned().try_into().unwrap(),
        header: header.to_owned().try_into().unwrap(),
    };
    let named = ["A", "B", "C"].into_iter().zip(values);
    let secrets: Vec<_> = named
        .map(|(name, value)| Arc::new(Secret::new(name, &binding, value).unwrap()))
        .collect();
    Redactor::of(&secrets).unwrap()
}

fn streamed(redactor: &Redactor, chunks: &[Result<&str, ()>]) -> Vec<Result<String, ()>> {
    let chunks = stream::iter(
        chunks
            .iter()
            .map(|chunk| chunk.map(|text| Bytes::copy_from_slice(text.as_bytes()))),
    );
    block_on(
        redactor
            .stream(chunks)
            .map(|chunk| chunk.map(|bytes| String::from_utf8(bytes.into()).unwrap()))
            .collect(),
    )
}

#[test]
fn other_text_is_borrowed() {
    assert!(Redactor::of(&[]).is_none());
    assert!(matches!(
        redactor("K: {}", &[TOKEN]).text("é tok_Abc123xy"),
        Cow::Borrowed("é tok_Abc123xy")
    ));
}

#[test]
fn escaped_echoes_are_replaced() {
    let value = r#"a/b+c= "d"&'e<"#;
    let redactor = redactor("K: {}", &[value]);
    for echo in [
        value,
        r#"a/b+c= \"d\"&'e<"#,
        r#"a\/b+c= \"d\"&'e<"#,
        r#"a/b+c= \"d\"\u0026'e\u003c"#,
        r"a/b\u002Bc= \u0022d\u0022\u0026\u0027e\u003C",
        "a%2Fb%2Bc%3D%20%22d%22%26'e%3C",
        "a/b%2Bc%3D%20%22d%22%26%27e%3C",
        "a%2fb%2bc%3d+%22d%22%26%27e%3c",
        "a/b+c= &quot;d&quot;&amp;&#x27;e&lt;",
        "a/b&#43;c= &#34;d&#34;&amp;&#39;e&lt;",
        &STANDARD.encode(value),
    ] {
        assert_eq!(
            redactor.text(&format!("é {echo} é")),
            "é [secret A] é",
            "{echo}"
        );
    }
}

#[test]
fn base64_of_a_longer_text_loses_the_value_at_every_offset() {
    let value = "tok_???>>>~~~xyz";
    for engine in [STANDARD, URL_SAFE] {
        for before in ["", "a", "ab"] {
            let encoded = engine.encode(format!("{before}{value}!"));
            let redacted = redactor("K: {}", &[value]).text(&encoded).into_owned();
            assert!(redacted.replace("[secret A]", "").len() <= 8, "{redacted}");
        }
    }
}

#[test]
fn basic_credentials_are_replaced_decoded_too() {
    let value = STANDARD.encode("ann:correct horse");
    let text = format!("{value}, ann:correct horse, correct+horse, ann");
    let redacted = redactor("Authorization: Basic {}", &[&value]).text(&text);
    assert_eq!(redacted, "[secret A], [secret A], [secret A], ann");
}

#[test]
fn headers_are_redacted_or_dropped() {
    let map = |pairs: &[(&str, &str)]| -> HeaderMap {
        pairs
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect()
    };
    let sent = map(&[
        ("echo", "Bearer tok_Abc123xyz"),
        ("echo", "second"),
        ("X-tok_Abc123xyz", "1"),
    ]);
    assert_eq!(
        redactor("K: {}", &[TOKEN]).headers(&sent),
        map(&[("echo", "Bearer [secret A]"), ("echo", "second")])
    );
}

#[test]
fn no_split_changes_the_result() {
    let redactor = redactor("K: {}", &["abababab", "ababababcd", "cdcdxyxy"]);
    let text = "aababababcdcdxyxy abababababab cdcdxyxyabababab";
    let expected = "a[secret B]cdxyxy [secret A]abab [secret C][secret A]";
    assert_eq!(redactor.text(text), expected);
    let joined = |chunks: &[_]| {
        streamed(&redactor, chunks)
            .into_iter()
            .collect::<Result<String, ()>>()
            .unwrap()
    };
    for first in 0..=text.len() {
        for second in first..=text.len() {
            assert_eq!(
                joined(&[&text[..first], &text[first..second], &text[second..]].map(Ok)),
                expected
            );
        }
    }
    assert_eq!(
        joined(
            &(0..text.len())
                .map(|at| Ok(&text[at..=at]))
                .collect::<Vec<_>>()
        ),
        expected
    );
}

#[test]
fn only_a_possible_start_is_held_back() {
    let released = streamed(
        &redactor("K: {}", &[TOKEN]),
        &["one\n", "two tok_", "en!", TOKEN, " tok"].map(Ok),
    );
    assert_eq!(
        released,
        ["one\n", "two ", "tok_en!", "[secret A]", " ", "tok"].map(|text| Ok(text.into()))
    );
}

#[test]
fn an_error_releases_no_partial_value() {
    let released = streamed(
        &redactor("K: {}", &[TOKEN]),
        &[Ok("is tok_Abc123xy"), Err(()), Ok("!")],
    );
    assert_eq!(released, [Ok("is ".into()), Err(())]);
}

#[test]
fn many_matches_take_linear_time() {
    // Searching the rest again for each absent form, at each match, would take minutes.
    let started = std::time::Instant::now();
    let redacted = redactor("K: {}", &[TOKEN])
        .text(&TOKEN.repeat(500_000))
        .into_owned();
    assert!(redacted == "[secret A]".repeat(500_000));
    assert!(started.elapsed().as_secs() < 30);
}
