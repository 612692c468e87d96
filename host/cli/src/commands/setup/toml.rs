//! Codex's config, which is TOML.

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::{SERVER_NAME, ServerEntry, remote_entry_error};

/// Puts `entry` under `mcp_servers`.
pub fn add(text: &str, entry: &ServerEntry) -> Result<String> {
    let old: DocumentMut = text.parse()?;
    let new = with_entry(old.clone(), entry)?;
    if new == old.to_string() {
        return Ok(text.to_owned());
    }

    // Printing a document regroups its dotted keys and drops its CRs, so the entry is appended to
    // the old text wherever TOML allows that.
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = match text.lines().last() {
        None => "",
        Some(_) if text.ends_with('\n') => "\n",
        Some(_) => "\n\n",
    };
    let addition = format!("{gap}{}", with_entry(DocumentMut::new(), entry)?);
    let appended = format!("{text}{}", addition.replace('\n', newline));
    if appended.parse::<DocumentMut>().is_ok() {
        return Ok(appended);
    }

    Ok(new.lines().flat_map(|line| [line, newline]).collect())
}

fn with_entry(mut document: DocumentMut, entry: &ServerEntry) -> Result<String> {
    let server = table(table(document.as_table_mut(), "mcp_servers")?, SERVER_NAME)?;
    if server.contains_key("url") {
        return Err(remote_entry_error());
    }

    set(server, "command", entry.command.as_str().into());
    set(server, "args", entry.args.iter().collect());
    for (name, value) in &entry.env {
        set(table(server, "env")?, name, value.into());
    }
    Ok(document.to_string())
}

/// The table under `name`, which is added if it is missing.
fn table<'a>(parent: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(name, Item::Table(table));
    }
    parent
        .get_mut(name)
        .and_then(Item::as_table_like_mut)
        .with_context(|| format!("its `{name}` must be a table"))
}

/// The comments around the old value stay. So does its spelling, if the new value is equal.
fn set(parent: &mut dyn TableLike, name: &str, mut new: Value) {
    match parent.get_mut(name).and_then(Item::as_value_mut) {
        Some(old) if is_same(old, &new) => {}
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => drop(parent.insert(name, Item::Value(new))),
    }
}

fn is_same(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::String(old), Value::String(new)) => old.value() == new.value(),
        (Value::Array(old), Value::Array(new)) => old
            .iter()
            .map(Value::as_str)
            .eq(new.iter().map(Value::as_str)),
        _ => false,
    }
}
