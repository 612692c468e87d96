//! Watching what a command's processes use together. A resource limit would count each process
//! alone, and would not bind root.

use std::time::Duration;

use super::ExecConfig;
use super::error::ExceededLimit;

const INTERVAL: Duration = Duration::from_millis(250);

/// Waits until the process `root` and its descendants pass a limit, and says which.
pub(super) async fn exceeded_limit(root: u32, config: &ExecConfig) -> ExceededLimit {
    let ExecConfig {
        memory, threads, ..
    } = *config;

    loop {
        tokio::time::sleep(INTERVAL).await;
        let checked = tokio::task::spawn_blocking(move || platform::check(root, memory, threads));
        if let Ok(Err(limit)) = checked.await {
            return limit;
        }
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::HashMap;
    use std::io::Read;

    use bytesize::ByteSize;
    use procfs::FromBufRead;
    use procfs::process::{Process, Status, all_processes};

    use super::ExceededLimit;

    struct ProcessUsage {
        pid: i32,
        parent: i32,
        /// Bytes of memory, less mapped files. A page that is shared counts in full.
        memory: u64,
        threads: u64,
    }

    pub fn check(root: u32, memory: ByteSize, threads: u64) -> Result<(), ExceededLimit> {
        let tree = process_tree(root.cast_signed());
        let total = |measure: fn(&ProcessUsage) -> u64| tree.iter().map(measure).sum::<u64>();

        // The exact count walks page tables, so it is taken only when the rough one is too high.
        if total(|process| process.memory) > memory.as_u64()
            && total(ProcessUsage::proportional_memory) > memory.as_u64()
        {
            return Err(ExceededLimit::Memory(memory));
        }
        if total(|process| process.threads) > threads {
            return Err(ExceededLimit::Threads(threads));
        }

        Ok(())
    }

    /// The process `root` and its descendants. In the sandbox an orphan passes to the sandbox's
    /// init, and so stays in the tree.
    fn process_tree(root: i32) -> Vec<ProcessUsage> {
        let mut tree = Vec::new();
        let mut children = HashMap::<i32, Vec<ProcessUsage>>::new();
        let processes = all_processes().into_iter().flatten().flatten();
        for process in processes.filter_map(|process| ProcessUsage::of(&process)) {
            if process.pid == root {
                tree.push(process);
            } else {
                children.entry(process.parent).or_default().push(process);
            }
        }

        let mut parents = vec![root];
        while let Some(parent) = parents.pop() {
            let found = children.remove(&parent).unwrap_or_default();
            parents.extend(found.iter().map(|child| child.pid));
            tree.extend(found);
        }
        tree
    }

    impl ProcessUsage {
        fn of(process: &Process) -> Option<Self> {
            // `Process::status` fails on a name that is not UTF-8. A process chooses its own name,
            // and could hide from the count that way.
            let mut bytes = Vec::new();
            let mut file = process.open_relative("status").ok()?;
            file.read_to_end(&mut bytes).ok()?;
            let status = Status::from_buf_read(String::from_utf8_lossy(&bytes).as_bytes()).ok()?;

            let kibibytes = [status.rssanon, status.rssshmem, status.vmswap];
            Some(Self {
                pid: process.pid,
                parent: status.ppid,
                memory: kibibytes.into_iter().flatten().sum::<u64>() << 10,
                threads: status.threads,
            })
        }

        /// The process's memory, with each shared page divided among the processes that share it.
        fn proportional_memory(&self) -> u64 {
            let Ok(rollup) = Process::new(self.pid).and_then(|process| process.smaps_rollup())
            else {
                return self.memory;
            };

            let maps = rollup.memory_map_rollup.iter();
            maps.flat_map(|map| {
                ["Pss_Anon", "Pss_Shmem", "SwapPss"].map(|field| map.extension.map.get(field))
            })
            .flatten()
            .sum()
        }
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn this_process_is_measured() {
            let check = |memory, threads| check(std::process::id(), ByteSize(memory), threads);
            assert!(check(u64::MAX, u64::MAX).is_ok());
            assert!(matches!(
                check(4096, u64::MAX),
                Err(ExceededLimit::Memory(_))
            ));
            assert!(matches!(check(u64::MAX, 0), Err(ExceededLimit::Threads(0))));
        }

        #[test]
        fn a_name_that_is_not_utf8_hides_no_process() {
            use std::os::unix::ffi::OsStrExt;

            let directory = tempfile::tempdir().unwrap();
            let program = directory.path().join(std::ffi::OsStr::from_bytes(b"\xff"));
            std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
            let mut command = std::process::Command::new(program);
            let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();

            let found = process_tree(child.id().cast_signed()).len();
            child.wait().unwrap();
            assert_eq!(found, 1);
        }
    }
}

/// Other systems have no `/proc`, so nothing is measured there.
#[cfg(not(target_os = "linux"))]
mod platform {
    pub fn check(_: u32, _: bytesize::ByteSize, _: u64) -> Result<(), super::ExceededLimit> {
        Ok(())
    }
}
