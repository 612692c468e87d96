//! How values are held in columns.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolpen_files::{ChangeSet, FormatError};

use crate::store::checksum;

/// A column that holds a value as JSON.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .into_sql(parameter)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_slice(value.as_bytes()?)
            .map(Self)
            .map_err(FromSqlError::other)
    }
}

pub(super) fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    row.get::<_, Json<T>>(column).map(|json| json.0)
}

/// The present time as the store holds times: in milliseconds since 1970.
pub(super) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub(super) fn time(row: &Row<'_>, column: usize) -> rusqlite::Result<Timestamp> {
    Ok(Timestamp::from_millisecond(row.get(column)?).unwrap_or(Timestamp::MAX))
}

/// A workspace's bytes, which are empty where there is no workspace.
pub(super) fn workspace_key(workspace: Option<&Path>) -> &[u8] {
    workspace.map_or(b"", |path| path.as_os_str().as_bytes())
}

/// A change set's bytes and their checksum. SQLite does not notice damage inside a value, and
/// these bytes are written over a person's files.
pub(super) fn change_set_bytes(changes: &ChangeSet) -> Vec<u8> {
    let mut bytes = changes.to_bytes();
    let checksum = checksum::of(&bytes);

    bytes.reserve_exact(checksum.len());
    bytes.extend(checksum);
    bytes
}

pub(super) fn change_set(row: &Row<'_>, column: usize) -> rusqlite::Result<ChangeSet> {
    let bytes = checksum::verified(row.get_ref(column)?.as_blob()?);
    let decoded = bytes
        .ok_or(FormatError::Damaged("its checksum is wrong"))
        .and_then(ChangeSet::from_bytes);

    Ok(decoded.map_err(FromSqlError::other)?)
}
