use std::fmt::Write;
use std::time::{Duration, Instant};

use toolpen_sdk::Result;

use crate::document::Document;
use crate::patch::{self, Section};
use crate::replace::replace;

fn edit(text: &str, old: &str, new: &str, all: bool) -> Result<String> {
    Ok(String::from_utf8(
        replace(text.as_bytes(), old.as_bytes(), new.as_bytes(), all)?.0,
    )?)
}

fn update(text: &str, chunks: &str) -> Result<String> {
    let input = format!("*** Begin Patch\n*** Update File: f\n{chunks}\n*** End Patch");
    let [Section::Update { chunks, .. }] = &patch::parse(&input)?[..] else {
        panic!("not one update")
    };
    Ok(String::from_utf8(patch::update(text.as_bytes(), chunks)?)?)
}

#[track_caller]
fn assert_says<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("it succeeded").message;
    assert!(message.contains(words), "{message}");
}

#[test]
fn an_edit_keeps_line_endings() {
    for (text, old, new, expected) in [
        ("a\r\nb\nc\r\n", "a\nb\nc", "x\ny\nz", "x\r\ny\nz\r\n"),
        (
            "a\r\nb\nc\r\n",
            "a\nb\nc\n",
            "n\na\nb\nc\n",
            "n\r\na\r\nb\nc\r\n",
        ),
        ("a\r\nb\nc\r\n", "a\nb\nc\n", "b\nc\n", "b\nc\r\n"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\nb\n", "a\r\n", "a\n", "a\nb\n"),
        ("a\rb\r", "b", "c", "a\rc\r"),
    ] {
        assert_eq!(
            edit(text, old, new, false).unwrap(),
            expected,
            "{text:?} {old:?}"
        );
    }
    assert_eq!(
        edit("x\r\nx\n", "x", "y\nz", true).unwrap(),
        "y\r\nz\r\ny\nz\n"
    );
}

#[test]
fn an_old_that_is_not_unique_gets_help() {
    assert_says(edit("a\nb\r\na\n", "a", "z", false), "at lines 1, 3.");
    assert_says(edit("a\na\na\n", "a\na", "z", false), "at lines 1, 2.");
    assert_says(edit(&"a\n".repeat(99), "a", "z", false), "20, and more.");
    assert_says(
        edit("x\nif a:\n\tgo()\n", "if a:\n  go()", "z", false),
        "at line 2:\n2:if a:\n3:\tgo()",
    );
    assert_says(
        edit("x\nlet colour = 1;\n", "let color", "z", false),
        "2:let colour = 1;",
    );
    assert_says(
        edit("x\n", "unrelated", "z", false),
        "Nothing in the file is close",
    );
    assert_says(edit("", "a", "z", true), "not found");
    assert_says(edit("a", "", "z", true), "`old` is empty");
    assert_says(edit("a", "a", "a", false), "are the same");
}

#[test]
fn encodings_survive_or_are_refused() {
    for (before, after) in [
        (&b"\xff\xfe\xe9\0"[..], &b"\xff\xfez\0"[..]),
        (b"\xfe\xff\0\xe9", b"\xfe\xff\0z"),
        (b"\xef\xbb\xbf\xc3\xa9", b"\xef\xbb\xbfz"),
    ] {
        let document = Document::decode(before.into()).unwrap();
        assert_eq!(document.text(), "\u{e9}".as_bytes());
        assert_eq!(document.encode("z".into()).unwrap(), after);
    }
    assert_says(Document::decode(b"\xff\xfe\0\xd8".into()), "not valid");
    assert_says(Document::decode(b"a\0b\0".into()), "binary");
}

#[test]
fn chunks_land_where_they_say() {
    for (text, chunks, expected) in [
        ("a\nx\nb\nx\n", "@@ b\n-x\n+y", "a\nx\nb\ny\n"),
        (
            "f\nx\nB\n  f\nx\n",
            "@@ B\n@@ f\n-x\n+y",
            "f\nx\nB\n  f\ny\n",
        ),
        ("a\nx\n", "@@ a\n a\n-x", "a\n"),
        ("x\nx\n", "-x\n+y\n*** End of File\n", "x\ny\n"),
        ("a\nb\n", "@@\n+c\n\n@@\n-a", "b\nc\n"),
        ("a\n\nb\n", " a\n\n-b\n+c\n", "a\n\nc\n"),
        ("a\nb\na\n\n", "-a\n+c\n", "a\nb\nc\n\n"),
        ("", "+a", "a\n"),
        (
            "*** Delete File: g\nx\n",
            " *** Delete File: g\n-x",
            "*** Delete File: g\n",
        ),
        (
            "x\n  *** Delete File: g\n",
            "-x\n   *** Delete File: g",
            "  *** Delete File: g\n",
        ),
    ] {
        assert_eq!(update(text, chunks).unwrap(), expected, "{chunks:?}");
    }
}

#[test]
fn the_strictest_match_wins() {
    assert_eq!(update("a \na\n", "-a").unwrap(), "a \n");
    assert_eq!(update(" a\na \n", "-a").unwrap(), " a\n");
    assert_eq!(
        update("a\u{2013}b\n a-b\n", "-a-b").unwrap(),
        "a\u{2013}b\n"
    );
    assert_eq!(
        update("\u{201c}a\u{201d} \nb\n", " \"a\"\n-b").unwrap(),
        "\u{201c}a\u{201d} \n"
    );
}

#[test]
fn a_patch_keeps_the_bytes_of_other_lines() {
    for (text, chunks, expected) in [
        ("a\r\nb\nc\r\n", "-a\n-b\n-c\n+x\n+y\n+z", "x\r\ny\nz\r\n"),
        ("a\r\nb", " b\n+c", "a\r\nb\r\nc\r\n"),
        ("a\r\n", "+z\n a", "z\r\na\r\n"),
        ("a\nb", "-b\n+c", "a\nc\n"),
        ("a\nb\n", "@@\r\n-a\r\n+z\r", "z\nb\n"),
    ] {
        assert_eq!(update(text, chunks).unwrap(), expected, "{chunks:?}");
    }
}

#[test]
fn a_chunk_that_does_not_match_says_why() {
    assert_says(
        update("one\ntwo\n", " one\n-three"),
        "line 3 of the patch does not match. The nearest match",
    );
    assert_says(update("a\nb\n", "-b\n@@\n-a"), "file order");
    assert_says(update("a\nb\n", "-a\n*** End of File"), "not the end");
    assert_says(update("a\n", "@@ z\n+b"), "anchor");
}

#[test]
fn padding_and_a_heredoc_are_tolerated() {
    let input = "\n<<'EOF'\n *** Begin Patch \n*** Add File: a \n+x\n\n *** Delete File: b\n *** End Patch\nEOF\n";
    let sections = patch::parse(input).unwrap();
    assert!(
        matches!(&sections[..], [Section::Add { path: "a", content }, Section::Delete { path: "b" }] if content == "x\n")
    );
}

#[test]
fn a_malformed_patch_names_its_fault() {
    assert_says(patch::parse(""), "must start with");
    assert_says(
        patch::parse("*** Begin Patch\n*** Delete File: a"),
        "must end with",
    );
    for (body, words) in [
        ("", "is empty"),
        ("*** Rename File: a", "Line 2"),
        ("*** Add File: ", "Line 2"),
        ("*** Add File: a\nx", "`+` before each line"),
        ("*** Delete File: a\n-x", "takes no lines"),
        ("*** Update File: a", "a chunk of changes"),
        ("*** Update File: a\n-x\n@@", "Line 4"),
        ("*** Update File: a\n\u{e9}", "Line 3"),
        ("*** Update File: a\n-x\n*** End of File\n+y", "Line 5"),
    ] {
        assert_says(
            patch::parse(&format!("*** Begin Patch\n{body}\n*** End Patch")),
            words,
        );
    }
}

/// Each of these takes billions of steps if it is done by rescanning.
#[test]
fn large_inputs_take_near_linear_time() {
    let (started, n) = (Instant::now(), 50_000);
    let (mut text, mut chunks) = (String::new(), String::new());
    for number in 0..n {
        write!(text, "}}\n  line {number}\n").unwrap();
        write!(chunks, "@@\n }}\n-line {number}\n").unwrap();
    }
    assert_eq!(update(&text, &chunks).unwrap(), "}\n".repeat(n));
    assert_says(
        update(&"a\nb\n".repeat(2 * n), &(" a\n b\n".repeat(n) + "-b")),
        "does not match",
    );
    assert_eq!(
        edit(&"x ".repeat(10 * n), "x", "y", true).unwrap(),
        "y ".repeat(10 * n)
    );
    assert!(started.elapsed() < Duration::from_secs(60));
}
