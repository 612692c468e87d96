//! What no diff shows stays as it was: owners, access control lists and other extended attributes.

use std::os::unix::fs::{MetadataExt, chown};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::json;

use crate::support::Pen;
use crate::support::writes::{append, every_kind_of_change, write};

const ACCESS: &str = "system.posix_acl_access";
const DEFAULT: &str = "system.posix_acl_default";
const NOTE: &str = "user.note";

/// A list, in the kernel's form, that lets `user` in and keeps the group out. The mode alone would do the opposite.
fn admitting(user: u32) -> Vec<u8> {
    let (owner, named, group, mask, others) = (1_u16, 2, 4, 0x10, 0x20);
    let entries = [
        (owner, 7_u16, 0),
        (named, 6, user),
        (group, 0, 0),
        (mask, 6, 0),
        (others, 0, 0),
    ];
    let entries = entries.map(|(tag, rights, id)| {
        [
            &tag.to_le_bytes()[..],
            &rights.to_le_bytes(),
            &id.to_le_bytes(),
        ]
        .concat()
    });
    [2_u32.to_le_bytes().to_vec(), entries.concat()].concat()
}

fn set(pen: &Pen, path: &str, name: &str, value: &[u8]) {
    setxattr(pen.workspace.join(path), name, value, XattrFlags::empty()).unwrap();
}

fn attributes(pen: &Pen, path: &str) -> ([u32; 3], [Option<Vec<u8>>; 3]) {
    let (path, mut value) = (pen.workspace.join(path), [0_u8; 256]);
    let metadata = path.metadata().unwrap();
    let get = |name| {
        getxattr(&path, name, &mut value[..])
            .ok()
            .map(|length| value[..length].to_vec())
    };
    (
        [metadata.uid(), metadata.gid(), metadata.mode()],
        [ACCESS, DEFAULT, NOTE].map(get),
    )
}

#[test]
fn they_survive_an_edit_a_move_and_the_undoing_of_a_removal() {
    let pen = Pen::project();
    let paths = ["run.sh", "a.txt", "old", "old/key.txt"];
    for (user, path) in (1000..).zip(paths) {
        set(&pen, path, NOTE, path.as_bytes());
        set(&pen, path, ACCESS, &admitting(user));
        if rustix::process::geteuid().is_root() {
            chown(pen.workspace.join(path), Some(user + 10), Some(user + 20)).unwrap();
        }
    }
    set(&pen, "old", DEFAULT, &admitting(2000));
    let before = paths.map(|path| attributes(&pen, path));

    pen.commit(&every_kind_of_change());
    assert_eq!(
        ["run.sh", "new/a.txt"].map(|path| attributes(&pen, path)),
        before[..2]
    );
    pen.run(&["undo"]).ok();
    assert_eq!(paths.map(|path| attributes(&pen, path)), before);

    pen.commit(&[
        json!({"op": "rename", "from": "a.txt", "to": "run.sh"}),
        append("run.sh", "edited"),
    ]);
    assert_eq!(attributes(&pen, "run.sh"), before[1]);
    pen.run(&["undo"]).ok();
    assert_eq!(paths.map(|path| attributes(&pen, path)), before);
}

#[test]
fn a_replaced_file_gains_no_access_from_its_directory() {
    let pen = Pen::project();
    set(&pen, ".", DEFAULT, &admitting(1000));
    let before = attributes(&pen, "a.txt");
    pen.commit(&[write("a.txt", "two\n")]);
    assert_eq!(attributes(&pen, "a.txt"), before);
}

#[test]
fn a_private_directory_stays_private_when_it_is_moved() {
    let pen = Pen::project();
    pen.write("old/inner/a.txt", "");
    set(&pen, "old/inner", ACCESS, &admitting(1000));
    let before = [".", "old", "old/inner"].map(|path| attributes(&pen, path));
    pen.run(&["call", "move_file", "from=old", "to=new/moved", "--yes"])
        .ok();
    assert_eq!(
        ["new", "new/moved", "new/moved/inner"].map(|path| attributes(&pen, path)),
        before
    );
}
