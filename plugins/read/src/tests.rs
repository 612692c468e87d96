use std::fs;

use super::*;

fn read(content: impl AsRef<[u8]>, offset: Option<u64>, limit: Option<u64>) -> Result<String> {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("f"), content).unwrap();
    read_file(
        &Context::default().with_workspace(root.path()),
        "f",
        offset,
        limit,
    )
}

fn whole(content: impl AsRef<[u8]>) -> String {
    read(content, None, None).unwrap()
}

#[test]
fn text_comes_back_as_it_is() {
    for text in ["", "a\r\nb\nc\r\n", "caf\u{e9}\nno newline"] {
        assert_eq!(whole(text), text);
    }
}

#[test]
fn offset_and_limit_pick_lines() {
    assert_eq!(read("a\nb\nc", Some(2), Some(1)).unwrap(), "b\n");
    assert_eq!(read("a\nb\nc", Some(3), Some(u64::MAX)).unwrap(), "c");
    let failure = read("a\nb\nc", Some(4), None).unwrap_err();
    assert_eq!(
        failure.message,
        "f: offset 4 is past the end. The file has 3 lines."
    );
}

#[test]
fn byte_order_marks_choose_the_encoding() {
    // Long enough, and shifted by one unit, for a surrogate pair to straddle two batches.
    let text = format!("a{}\r\n", "\u{1f600}".repeat(5000));
    let marked = format!("\u{feff}{text}");
    assert_eq!(whole(&marked), text);
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(
            whole(marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>()),
            text
        );
    }
}

#[test]
fn bytes_that_are_not_text_are_owned_up_to() {
    assert_eq!(read(b"\x7fELF\0", None, None).unwrap_err().code, "binary");
    assert_eq!(
        whole(b"caf\xe9"),
        "caf\u{fffd}\n[Bytes that are not UTF-8 are shown as \u{fffd}.]\n"
    );
}

#[test]
fn following_the_notes_reads_a_long_file_whole() {
    let text: String = (0..20_000).map(|n| format!("line {n}\n")).collect();
    let (mut seen, mut page) = (String::new(), whole(&text));
    while let Some((lines, note)) = page.split_once('[') {
        assert!(page.len() < 40_000);
        seen.push_str(lines);
        let offset = note
            .split_once("offset=")
            .unwrap()
            .1
            .trim_end_matches(".]\n");
        page = read(&text, Some(offset.parse().unwrap()), None).unwrap();
    }
    assert!(!seen.is_empty());
    assert_eq!(seen + &page, text);
}

#[test]
fn a_huge_line_is_cut_between_characters() {
    let text = format!("a{}\nnext\n", "\u{20ac}".repeat(1 << 20));
    let page = whole(&text);
    assert!(page.len() < 40_000 && !page.contains('\u{fffd}'));
    assert!(page.contains("[Line 1 is cut") && page.contains("offset=2"));
    assert_eq!(read(&text, Some(2), None).unwrap(), "next\n");
}

#[test]
fn a_listing_is_sorted_and_marks_directories() {
    let root = tempfile::tempdir().unwrap();
    let context = Context::default().with_workspace(root.path());
    fs::create_dir(root.path().join("b")).unwrap();
    for name in ["c", "a", ".dot"] {
        fs::write(root.path().join(name), "").unwrap();
    }
    assert_eq!(list_dir(&context, None).unwrap(), ".dot\na\nb/\nc\n");
    assert_eq!(
        list_dir(&context, Some("b".into())).unwrap(),
        "[The directory is empty.]\n"
    );
    assert_eq!(
        list_dir(&context, Some("a".into())).unwrap_err().code,
        "not_directory"
    );
    assert_eq!(
        read_file(&context, "b", None, None).unwrap_err().code,
        "is_directory"
    );
}

#[test]
fn a_long_listing_says_that_it_is_capped() {
    let root = tempfile::tempdir().unwrap();
    for n in 0..500 {
        fs::write(root.path().join(format!("{n:099}")), "").unwrap();
    }
    let listing = list_dir(&Context::default().with_workspace(root.path()), None).unwrap();
    assert!(listing.len() < 40_000 && listing.contains("[Capped at 380 of 500 entries."));
}
