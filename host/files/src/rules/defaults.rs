//! The built-in lists. They are plain tables, already folded, so they cost nothing to compile.

/// A set of paths, recognised by how they end.
#[derive(Debug)]
pub(super) struct BuiltinList {
    /// Whole names.
    names: &'static [&'static str],
    /// Beginnings of names.
    prefixes: &'static [&'static str],
    /// Ends of names.
    suffixes: &'static [&'static str],
    /// The last few components, each after a slash.
    tails: &'static [&'static str],
    /// Ends of names that are exempt from all of the above.
    exempt_suffixes: &'static [&'static str],
}

impl BuiltinList {
    /// The relative paths that the list names in full. A tail without a leading dot is left out,
    /// because it has a meaning only in a home directory.
    pub fn literals(&self) -> impl Iterator<Item = &'static str> {
        let tails = self
            .tails
            .iter()
            .filter(|tail| tail.starts_with("/."))
            .map(|tail| &tail[1..]);
        self.names.iter().copied().chain(tails)
    }

    /// Whether the folded `path`, which starts with a slash, is itself in the set.
    pub fn matches(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);

        // Every entry but the tails has a dot or an underscore, so most names skip the search.
        let by_name = name.contains(['.', '_'])
            && (self.names.contains(&name)
                || self.prefixes.iter().any(|prefix| name.starts_with(prefix))
                || self.suffixes.iter().any(|suffix| name.ends_with(suffix)));

        (by_name || self.tails.iter().any(|tail| path.ends_with(tail)))
            && !self
                .exempt_suffixes
                .iter()
                .any(|suffix| name.ends_with(suffix))
    }
}

/// Where secrets are kept.
#[rustfmt::skip]
pub(super) static HIDDEN: BuiltinList = BuiltinList {
    names: &[
        // Repositories hold every secret that was ever committed, and tokens in their remotes.
        ".git", ".hg", ".svn", ".jj", ".git-credentials",
        // Environments.
        ".envrc", ".flaskenv", ".dev.vars",
        // Keys.
        ".ssh", ".gnupg", ".password-store", ".pki",
        "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
        // Clouds.
        ".aws", ".azure", ".kube", ".oci", ".boto", ".s3cfg", ".vault-token", ".terraformrc",
        ".dockercfg", "application_default_credentials.json", "credentials.tfrc.json",
        // Logins.
        ".netrc", "_netrc", ".authinfo", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".mylogin.cnf",
        ".htpasswd", ".credentials.json", ".claude.json", ".mozilla",
        // Histories, where secrets get typed.
        ".bash_history", ".zsh_history", ".python_history", ".node_repl_history", ".psql_history",
        ".mysql_history", ".sqlite_history", "fish_history",
    ],
    prefixes: &[".env.", ".env-", ".env_", ".env~", ".envrc.", ".dev.vars."],
    suffixes: &[
        ".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".keytab",
        ".kdbx", ".tfstate", ".tfstate.backup",
    ],
    tails: &[
        "/.cargo/credentials", "/.cargo/credentials.toml", "/.gem/credentials",
        "/.m2/settings.xml", "/.gradle/gradle.properties", "/.docker/config.json",
        "/.config/gcloud", "/.config/gh", "/.config/glab-cli", "/.config/github-copilot",
        "/.config/git/credentials", "/.config/op", "/.config/rclone", "/.config/sops",
        "/.config/doctl", "/.config/containers/auth.json", "/.config/google-chrome",
        "/.config/chromium", "/.codex/auth.json", "/.gemini/oauth_creds.json",
        "/huggingface/token", "/.local/share/keyrings", "/library/keychains",
        "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private",
    ],
    exempt_suffixes: &[
        ".example", ".sample", ".template", ".dist", ".d.ts",
        "example.env", "sample.env", "template.env",
    ],
};

/// Configuration that makes some other program run commands.
#[rustfmt::skip]
pub(super) static UNWRITABLE: BuiltinList = BuiltinList {
    names: &[
        // Agents.
        ".mcp.json", ".claude", ".claude.json", ".codex", ".cursor", ".gemini", ".windsurf",
        ".continue", ".roo", ".kiro", ".amazonq", ".opencode", "opencode.json", ".aider.conf.yml",
        "claude_desktop_config.json",
        // Editors.
        ".vscode", ".idea", ".zed", ".helix", ".devcontainer", ".devcontainer.json", ".vim",
        ".vimrc", ".exrc", ".nvimrc", ".nvim.lua", ".emacs", ".emacs.d", ".dir-locals.el",
        // Shells.
        ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
        ".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".kshrc", ".cshrc", ".tcshrc",
        ".xinitrc", ".xprofile", ".tmux.conf", ".envrc", ".gdbinit", ".lldbinit", ".ripgreprc",
        // Version control. Showing one of these does not make it writable.
        ".git", ".hg", ".jj", ".ssh", ".gitconfig", ".gitmodules", ".hgrc", ".githooks", ".husky",
        ".pre-commit-config.yaml", "lefthook.yml",
        // Package managers.
        ".npmrc", ".yarnrc", ".yarnrc.yml",
    ],
    prefixes: &[],
    suffixes: &[".code-workspace"],
    tails: &[
        "/.cargo/config", "/.cargo/config.toml", "/.cargo/bin", "/.local/bin", "/.config/git",
        "/.config/fish", "/.config/nushell", "/.config/direnv", "/.config/nvim", "/.config/zed",
        "/.config/code", "/.config/autostart", "/.config/systemd", "/library/launchagents",
        "/library/launchdaemons",
    ],
    exempt_suffixes: &[],
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fold::fold;

    #[test]
    fn every_entry_can_match() {
        for table in [&HIDDEN, &UNWRITABLE] {
            for entry in [table.names, table.prefixes, table.suffixes, table.tails].concat() {
                assert!(table.matches(&fold(&format!("/{entry}"))), "{entry}");
            }
        }
    }
}
