use std::path::Path;
use std::time::{Duration, Instant};

use toolpen_files::Content::{self, Absent};

use crate::tree::{DIRECTORY, Row, file, link, set_under};

fn diff(rows: &[Row], limit: usize) -> String {
    set_under(Path::new("/w"), rows).diff(Some(Path::new("/w")), limit)
}

fn hunks(before: Content, after: Content, limit: usize) -> String {
    set_under(Path::new("/w"), &[("a", before, after)]).changes()[0].hunks(limit)
}

fn lines(numbers: impl Iterator<Item = usize>) -> Content {
    file(
        numbers
            .map(|number| format!("{number}\n"))
            .collect::<String>(),
    )
}

#[test]
fn every_kind_of_change_is_shown() {
    let rows = [
        ("binary", file([0, 1]), file([0, 1, 2])),
        ("edited", lines(1..=12), lines(2..=13)),
        ("empty", Absent, file("")),
        ("from", file("moved\n"), Absent),
        ("link", link("to"), DIRECTORY),
        ("link/new", Absent, file("hi\n")),
        ("private", DIRECTORY, Content::Directory { mode: 0o700 }),
        (
            "script",
            file("x"),
            Content::File {
                mode: 0o755,
                bytes: b"x".to_vec(),
            },
        ),
        ("to", Absent, file("moved\n")),
    ];
    let expected = r"diff --git a/binary b/binary
Binary file: 2 bytes before, 3 after
diff --git a/edited b/edited
--- a/edited
+++ b/edited
@@ -1,4 +1,3 @@
-1
 2
 3
 4
@@ -10,3 +9,4 @@
 10
 11
 12
+13
diff --git a/empty b/empty
new file mode 100644
diff --git a/link b/link
deleted file mode 120000
--- a/link
+++ /dev/null
@@ -1 +0,0 @@
-to
\ No newline at end of file
new directory link/ (mode 755)
diff --git a/link/new b/link/new
new file mode 100644
--- /dev/null
+++ b/link/new
@@ -0,0 +1 @@
+hi
changed directory private/ (mode 755 to 700)
diff --git a/script b/script
old mode 100644
new mode 100755
diff --git a/from b/to
similarity index 100%
rename from from
rename to to
";
    assert_eq!(diff(&rows, usize::MAX), expected);
}

#[test]
fn invisible_changes_are_visible() {
    assert_eq!(
        hunks(file("a\r\n"), file("a\n"), 99),
        "@@ -1 +1 @@\n-a␍\n+a\n"
    );
    assert_eq!(
        hunks(file("a\n"), file("a"), 99),
        "@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n"
    );
    assert_eq!(
        hunks(file(b"caf\xe9\n"), file("\u{feff}é\t\x1b[2K\u{202e}\n"), 99),
        "@@ -1 +1 @@\n-caf<E9>\n+<U+FEFF>é\t␛[2K<U+202E>\n"
    );
}

#[test]
fn a_name_cannot_forge_lines_or_pass_for_one_in_the_workspace() {
    let rows = [
        ("/other/é", Absent, file("")),
        ("x\n+\"\x1b", Absent, file("")),
    ];
    let expected = r#"diff --git /other/é /other/é
new file mode 100644
diff --git "a/x\n+\"\033" "b/x\n+\"\033"
new file mode 100644
"#;
    assert_eq!(diff(&rows, 0), expected);
}

#[test]
fn huge_files_share_the_limit_and_crowd_out_nothing() {
    let rows = [
        ("a", Absent, lines(0..50_000)),
        ("b", lines(1..50_000), Absent),
        ("c", file("1\n"), file("2\n")),
    ];
    let text = diff(&rows, 1000);
    assert!((1000..1400).contains(&text.len()), "{text}");
    assert!(
        text.contains("\n+99\n") && text.contains("\n-99\n"),
        "{text}"
    );
    assert!(
        text.contains("of 50001 diff lines; in all, 50000 added and 0 removed]\n"),
        "{text}"
    );
    assert!(text.ends_with("+++ b/c\n@@ -1 +1 @@\n-1\n+2\n"), "{text}");
    assert_eq!(diff(&rows, 0).matches("diff --git").count(), 3);
}

#[test]
fn a_long_line_is_cut_between_characters() {
    let cut = "[cut: 1 of 3 diff lines; in all, 1 added and 1 removed]";
    let text = hunks(file("a\n"), file("é".repeat(999) + "\n"), 217);
    assert_eq!(
        text,
        format!("@@ -1 +1 @@\n-a\n+{}…\n{cut}\n", "é".repeat(100))
    );
}

#[test]
fn pathological_texts_take_bounded_time() {
    let noise = |seed: usize| {
        lines((0..200_000).map(move |at: usize| (at * at + seed).wrapping_mul(seed) % 1009 % 7))
    };
    let start = Instant::now();
    assert!(hunks(noise(31), noise(57), 100).contains("[cut: "));
    assert!(
        start.elapsed() < Duration::from_secs(20),
        "{:?}",
        start.elapsed()
    );
}

#[test]
fn the_summary_names_every_path() {
    let rows = [
        ("/etc/x", file(""), Absent),
        ("d", Absent, DIRECTORY),
        ("docs/a.md", file("1"), file("2")),
    ];
    let summary = set_under(Path::new("/w"), &rows).summary(Some(Path::new("/w")));
    let shown: Vec<_> = summary.iter().map(ToString::to_string).collect();
    assert_eq!(
        shown,
        ["deleted /etc/x", "created d/", "replaced docs/a.md"]
    );
}
