use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use toolpen_files::{ChangeSet, Content, FormatError};

use crate::tree::{every_kind, file, set_under};

fn sample() -> ChangeSet {
    set_under(Path::new(OsStr::from_bytes(b"/caf\xe9")), &every_kind())
}

#[test]
fn a_set_survives_storage() {
    for set in [sample(), ChangeSet::default()] {
        assert_eq!(ChangeSet::from_bytes(&set.to_bytes()), Ok(set));
    }
}

#[test]
fn the_layout_is_the_documented_one() {
    let set = set_under(Path::new("/"), &[("a", Content::Absent, file("hi"))]);
    assert_eq!(
        set.to_bytes(),
        b"\x01\x01\x02/a\x00\x02\xa4\x03\x02hi\x00\x00\x00"
    );
}

#[test]
fn damage_is_an_error() {
    assert_eq!(ChangeSet::from_bytes(b"\x02"), Err(FormatError::Version(2)));
    let whole = sample().to_bytes();
    let damaged: [&[u8]; 9] = [
        b"\x01\x00\x00\x00\x00\x00",
        b"\x01\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
        b"\x01\x01\xff\xff\xff\xff\xff\xff\xff\xff\x7f/a",
        b"\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
        b"\x01\x01\x01a\x00\x01\x00",
        b"\x01\x01\x05/../a\x00\x01\x00",
        b"\x01\x01\x02/a\x00\x01\xff\x7f",
        b"\x01\x01\x02/a\x00\x09",
        b"\x01\x02\x02/a\x00\x01\x00\x02/a\x00\x01\x00",
    ];
    for bytes in damaged
        .into_iter()
        .chain((0..whole.len()).map(|length| &whole[..length]))
    {
        assert!(
            matches!(ChangeSet::from_bytes(bytes), Err(FormatError::Damaged(_))),
            "{bytes:?}"
        );
    }
}
