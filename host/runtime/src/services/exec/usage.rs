//! Watching what a command's processes use together. A resource limit would count each alone, and not bind root.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use super::Settings;
use crate::types::limits::exceeded_under;

const INTERVAL: Duration = Duration::from_millis(250);

struct Process {
    id: u64,
    /// In bytes, without the files that are mapped. It includes all that is shared with others.
    memory: u64,
    threads: u64,
}

/// Ends, with the words for it, when the process `root` and its descendants have passed a limit.
pub(super) async fn excess(root: u32, settings: &Settings) -> String {
    let limit = settings.memory.as_u64();
    let measure = move || {
        let tree = tree(root.into());
        // The exact count walks page tables, so it is taken only when the rough one is too high.
        let is_too_large = tree.iter().map(|it| it.memory).sum::<u64>() > limit
            && tree.iter().map(Process::share_of_memory).sum::<u64>() > limit;
        (is_too_large, tree.iter().map(|it| it.threads).sum::<u64>())
    };
    loop {
        tokio::time::sleep(INTERVAL).await;
        let (is_too_large, threads) = tokio::task::spawn_blocking(measure)
            .await
            .unwrap_or_default();
        if is_too_large {
            return exceeded_under("exec", "the command's memory", settings.memory, "memory");
        }
        if threads > settings.threads {
            return exceeded_under(
                "exec",
                "the command's processes and threads",
                settings.threads,
                "threads",
            );
        }
    }
}

impl Process {
    /// Its memory, with each page that forks share divided among them.
    fn share_of_memory(&self) -> u64 {
        let rollup = read(self.id, "smaps_rollup");
        rollup.map_or(self.memory, |rollup| {
            sum(&rollup, &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]) << 10
        })
    }
}

fn tree(root: u64) -> Vec<Process> {
    let (mut tree, mut children) = (Vec::new(), HashMap::<u64, Vec<Process>>::new());
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(id) = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok())
        else {
            continue;
        };
        let Some(status) = read(id, "status") else {
            continue;
        };
        let memory = sum(&status, &["RssAnon:", "RssShmem:", "VmSwap:"]) << 10;
        let process = Process {
            id,
            memory,
            threads: sum(&status, &["Threads:"]),
        };
        let family = if id == root {
            &mut tree
        } else {
            children.entry(sum(&status, &["PPid:"])).or_default()
        };
        family.push(process);
    }
    // In the sandbox an orphan passes to its init, and so stays in the tree.
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        let found = children.remove(&parent).unwrap_or_default();
        parents.extend(found.iter().map(|child| child.id));
        tree.extend(found);
    }
    tree
}

fn read(process: u64, file: &str) -> Option<String> {
    fs::read(format!("/proc/{process}/{file}"))
        .ok()
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn sum(report: &str, fields: &[&str]) -> u64 {
    let field = |name: &&str| {
        report
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().next())
    };
    fields
        .iter()
        .filter_map(|name| field(name)?.parse::<u64>().ok())
        .sum()
}
