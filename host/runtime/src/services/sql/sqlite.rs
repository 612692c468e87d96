//! SQLite files. Each query has a read-only connection of its own, so that nothing carries over.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags, Statement};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::rows::{BoundedJson, Rows};
use super::{QueryRequest, SqlError};

/// How many of SQLite's instructions run between checks for cancellation.
const STEPS_BETWEEN_CHECKS: i32 = 100;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// SQLite holds a whole row at once. A row may take this many times the limit on a result.
const ROW_ALLOWANCE: usize = 4;

/// Pragmas whose argument only says what to describe.
const DESCRIBING_PRAGMAS: &[&str] = &[
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "table_info",
    "table_list",
    "table_xinfo",
];
/// Pragmas that only report, when they have no argument.
const REPORTING_PRAGMAS: &[&str] = &[
    "application_id",
    "data_version",
    "encoding",
    "page_count",
    "page_size",
    "schema_version",
    "user_version",
];
const MEMORY_HINT: &str =
    "Ask for less at once, or the user can raise `total_memory` under [limits] in the config";
const READ_ONLY_HINT: &str = "The database is read-only: only statements that read it can run";

pub(super) async fn query(
    file: PathBuf,
    request: QueryRequest,
    mut rows: Rows,
    memory: ByteSize,
) -> Result<String, SqlError> {
    let cancelled = CancellationToken::new();
    let _cancel_on_drop = cancelled.clone().drop_guard();

    let running = tokio::task::spawn_blocking(move || {
        let connection = open(&file, rows.byte_limit(), memory, cancelled)?;
        read(&connection, &request, &mut rows)?;
        rows.finish()
    });
    running.await?
}

fn open(
    file: &Path,
    limit: usize,
    memory: ByteSize,
    cancelled: CancellationToken,
) -> Result<Connection, SqlError> {
    // Opening a pipe would wait for ever.
    if !file.is_file() {
        return Err(SqlError::NoSqliteFile(file.to_owned()));
    }

    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(file, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;

    limit_values(&connection, limit)?;
    // A query can hold thousands of values at once. SQLite can limit only the whole process's
    // heap.
    connection.pragma_update(
        None,
        "hard_heap_limit",
        i64::try_from(memory.as_u64()).unwrap_or(i64::MAX),
    )?;

    // Otherwise a misspelled "column" would be taken for a string, and come back in every row.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || cancelled.is_cancelled()))?;
    connection.authorizer(Some(authorize))?;

    Ok(connection)
}

fn limit_values(connection: &Connection, bytes: usize) -> rusqlite::Result<i32> {
    connection.set_limit(
        Limit::SQLITE_LIMIT_LENGTH,
        bytes.try_into().unwrap_or(i32::MAX),
    )
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    let among =
        |names: &[&str], name: &str| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    let allowed = match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => true,
        // Virtual tables prepare such statements even to be read. The read-only connection refuses
        // to run them.
        AuthAction::Insert { .. } | AuthAction::Update { .. } | AuthAction::Delete { .. } => {
            context.database_name == Some("main")
        }
        AuthAction::Function { function_name } => {
            !among(&["load_extension", "fts3_tokenizer"], function_name)
        }
        AuthAction::Pragma {
            pragma_name,
            pragma_value,
        } => {
            among(DESCRIBING_PRAGMAS, pragma_name)
                || (pragma_value.is_none() && among(REPORTING_PRAGMAS, pragma_name))
        }
        _ => false,
    };
    if allowed {
        Authorization::Allow
    } else {
        Authorization::Deny
    }
}

fn read(connection: &Connection, request: &QueryRequest, rows: &mut Rows) -> Result<(), SqlError> {
    let mut statement = connection.prepare(&request.query)?;
    bind(&mut statement, request)?;

    let columns = statement.column_count();
    let share = rows.byte_limit().saturating_mul(ROW_ALLOWANCE) / columns.max(ROW_ALLOWANCE);
    limit_values(connection, share)?;
    rows.columns(statement.column_names());

    let mut found = statement.raw_query();
    loop {
        let row = match found.next() {
            Ok(Some(row)) => row,
            Ok(None) => return Ok(()),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::TooBig) => {
                return rows.oversized();
            }
            Err(error) => return Err(error.into()),
        };

        let values = (0..columns)
            .map(|index| row.get_ref(index))
            .collect::<Result<Vec<_>, _>>()?;
        if !rows.push(|json| values.into_iter().for_each(|value| write(json, value)))? {
            return Ok(());
        }
    }
}

fn bind(statement: &mut Statement<'_>, request: &QueryRequest) -> Result<(), SqlError> {
    // To SQLite `$2` is a name, and its position is wherever it first appears.
    let numbers: Vec<usize> = (1..=statement.parameter_count())
        .map(|position| {
            statement
                .parameter_name(position)
                .and_then(|name| name.strip_prefix('$')?.parse().ok())
                .unwrap_or(position)
        })
        .collect();
    request.expect_params(numbers.iter().copied().max().unwrap_or(0))?;

    for (position, number) in (1_usize..).zip(numbers) {
        let param = number
            .checked_sub(1)
            .and_then(|index| request.params().get(index));
        let bound = match param.ok_or(SqlError::ParameterZero)? {
            Value::Null => statement.raw_bind_parameter(position, rusqlite::types::Null),
            Value::Bool(truth) => statement.raw_bind_parameter(position, truth),
            Value::Number(number) if number.is_i64() => {
                statement.raw_bind_parameter(position, number.as_i64())
            }
            Value::Number(number) => statement.raw_bind_parameter(position, number.as_f64()),
            Value::String(text) => statement.raw_bind_parameter(position, text),
            json => statement.raw_bind_parameter(position, json.to_string()),
        };
        bound?;
    }
    Ok(())
}

fn write(json: &mut BoundedJson, value: ValueRef<'_>) {
    match value {
        ValueRef::Null => json.value(()),
        ValueRef::Integer(number) => json.integer(number),
        ValueRef::Real(number) if number.is_finite() => json.value(number),
        ValueRef::Real(number) => json.value(if number > 0.0 {
            "Infinity"
        } else {
            "-Infinity"
        }),
        ValueRef::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) => json.value(text),
            Err(_) => json.hex(bytes),
        },
        ValueRef::Blob(bytes) => json.hex(bytes),
    }
}

/// The message for `error`, with a hint where there is a known fix.
pub(super) fn describe(error: &Error) -> String {
    let (failure, message) = match error {
        Error::MultipleStatement => {
            return "the query has more than one statement. Send one at a time".into();
        }
        Error::SqliteFailure(error, Some(msg)) | Error::SqlInputError { error, msg, .. } => {
            (error, msg)
        }
        other => return format!("SQLite error: {other}"),
    };

    let text = format!("SQLite error {}: {message}", failure.extended_code);
    match failure.code {
        ErrorCode::ReadOnly | ErrorCode::AuthorizationForStatementDenied => {
            format!("{text}\nHint: {READ_ONLY_HINT}.")
        }
        ErrorCode::OutOfMemory => format!("{text}\nHint: {MEMORY_HINT}."),
        _ => text,
    }
}
