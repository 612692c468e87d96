//! Showing a repository without the credentials in its config.

use std::fs;
use std::path::{Path, PathBuf};

use super::layout::Mount;

const CONFIG_BYTES: u64 = 1 << 20;
/// Parts of the names of keys whose values are, or can fetch, a secret.
const SECRET_KEYS: [&str; 8] = [
    "header", "pass", "token", "secret", "helper", "cookie", "auth", "apikey",
];

/// The mounts that hide the credentials in the `.git` at `repository`, and in those of its submodules and worktrees.
pub(super) fn masks(repository: &Path) -> Vec<(PathBuf, Mount)> {
    let (mut masks, mut directories) = (Vec::new(), vec![repository.to_owned()]);
    while let Some(directory) = directories.pop() {
        let is_top = directory.join("HEAD").is_file();
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            let (path, name, Ok(kind)) = (entry.path(), entry.file_name(), entry.file_type())
            else {
                continue;
            };
            let name = name.to_string_lossy();
            if kind.is_dir() {
                directories.extend(
                    (!is_top || !matches!(&*name, "objects" | "refs" | "logs" | "lfs"))
                        .then_some(path),
                );
            } else if !kind.is_symlink() && (!kind.is_file() || name.contains("credentials")) {
                masks.push((path, Mount::Sealed));
            } else if kind.is_file() && name.starts_with("config") {
                masks.extend(config_mask(&path).map(|mask| (path, mask)));
            }
        }
    }
    masks
}

fn config_mask(path: &Path) -> Option<Mount> {
    let is_small = fs::metadata(path).is_ok_and(|metadata| metadata.len() <= CONFIG_BYTES);
    let Some(bytes) = is_small.then(|| fs::read(path).ok()).flatten() else {
        return Some(Mount::Sealed);
    };
    let text = String::from_utf8_lossy(&bytes);
    let clean = without_credentials(&text);
    (clean != text).then(|| Mount::Text(clean.into_bytes()))
}

fn without_credentials(config: &str) -> String {
    let mut clean = String::with_capacity(config.len());
    for line in config
        .replace("\\\r\n", "")
        .replace("\\\n", "")
        .split_inclusive('\n')
    {
        // A key may follow its section's header on one line.
        let header_end = line
            .trim_start_matches(['\u{feff}', ' ', '\t'])
            .starts_with('[')
            .then(|| line.find(']'));
        let (header, setting) = line.split_at(header_end.flatten().map_or(0, |end| end + 1));
        let key = setting
            .split('=')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let is_secret = setting.contains('=') && SECRET_KEYS.iter().any(|part| key.contains(part));
        clean += &without_logins(header);
        clean += &if is_secret {
            "\n".into()
        } else {
            without_logins(setting)
        };
    }
    clean
}

/// `text` with the `user:password@` of each URL left out. A token often stands as the user.
fn without_logins(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece.split(['/', '"', ' ']).next().unwrap_or_default();
        clean += "://";
        clean += &piece[authority.rfind('@').map_or(0, |at| at + 1)..];
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_left_out() {
        for (config, clean) in [
            (
                "\turl = https://me:p@ss@example.org/a@b\r\n",
                "\turl = https://example.org/a@b\r\n",
            ),
            (
                "[url \"https://token@example.org/\"]\n",
                "[url \"https://example.org/\"]\n",
            ),
            (
                "[http]\n\textraHeader = Bearer \\\nabc\n\tx = 1",
                "[http]\n\n\tx = 1",
            ),
            (
                "\u{feff}[sendemail] smtpPass = a]b\n",
                "\u{feff}[sendemail]\n",
            ),
            (
                "[branch \"token\"]\n\turl = git@example.org:a\n",
                "[branch \"token\"]\n\turl = git@example.org:a\n",
            ),
        ] {
            assert_eq!(without_credentials(config), clean);
        }
    }
}
