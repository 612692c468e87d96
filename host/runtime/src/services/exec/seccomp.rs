//! Refusing the system calls that reach past every namespace.

use std::io;

/// The filter, as bubblewrap reads it.
#[cfg(target_os = "linux")]
pub(super) fn filter() -> io::Result<Vec<u8>> {
    use seccompiler::SeccompAction::{Allow, Errno};
    use seccompiler::{
        BpfProgram, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };

    /// x32 programs pass for x86-64 ones, and set this bit in each call's number.
    const X32: i64 = 1 << 30;

    let compile = || {
        // Other families, such as the one that leads to a hypervisor, take no notice of a network
        // namespace.
        let families = [
            libc::AF_UNIX,
            libc::AF_INET,
            libc::AF_INET6,
            libc::AF_NETLINK,
        ];
        let is_not = |family| {
            SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64)
        };
        let other_family =
            SeccompRule::new(families.into_iter().map(is_not).collect::<Result<_, _>>()?)?;

        // The kernel's keyrings are inherited, and io_uring makes sockets where no filter sees it.
        let always = [
            libc::SYS_keyctl,
            libc::SYS_add_key,
            libc::SYS_request_key,
            libc::SYS_io_uring_setup,
        ];
        let rules = always
            .map(|call| (call, Vec::new()))
            .into_iter()
            .chain([(libc::SYS_socket, vec![other_family])]);
        let rules = rules
            .flat_map(|(call, rules)| [(call | X32, rules.clone()), (call, rules)])
            .collect();

        let refusal = Errno(libc::EPERM as u32);
        BpfProgram::try_from(SeccompFilter::new(
            rules,
            Allow,
            refusal,
            std::env::consts::ARCH.try_into()?,
        )?)
    };

    let mut bytes = Vec::new();
    for step in compile().map_err(io::Error::other)? {
        bytes.extend(
            step.code
                .to_ne_bytes()
                .into_iter()
                .chain([step.jt, step.jf])
                .chain(step.k.to_ne_bytes()),
        );
    }
    Ok(bytes)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn filter() -> io::Result<Vec<u8>> {
    Err(io::Error::other("the sandbox needs Linux"))
}
