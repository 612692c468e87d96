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

use super::Request;
use super::rows::{Json, Rows};

/// How many of SQLite's instructions run between looks at whether the caller is still there.
const STEPS: i32 = 100;
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
/// SQLite holds a whole row at once. It may take this many times the limit on a result.
const ROW_ALLOWANCE: usize = 4;

/// Pragmas whose argument only says what to describe.
const DESCRIBING: &[&str] = &[
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "table_info",
    "table_list",
    "table_xinfo",
];
/// Pragmas that only report, when they have no argument.
const REPORTING: &[&str] = &[
    "application_id",
    "data_version",
    "encoding",
    "page_count",
    "page_size",
    "schema_version",
    "user_version",
];
const MEMORY: &str =
    "Ask for less at once, or the user can raise `total_memory` under [limits] in the config";
const READ_ONLY: &str = "The database is read-only: only statements that read it can run";

pub(super) async fn query(
    file: PathBuf,
    request: Request,
    mut rows: Rows,
    memory: ByteSize,
) -> Result<String, String> {
    let abandoned = CancellationToken::new();
    let _on_drop = abandoned.clone().drop_guard();
    let running = tokio::task::spawn_blocking(move || {
        read(
            &open(&file, rows.byte_limit(), memory, abandoned)?,
            &request,
            &mut rows,
        )?;
        rows.finish()
    });
    running.await.map_err(|error| error.to_string())?
}

fn open(
    file: &Path,
    limit: usize,
    memory: ByteSize,
    abandoned: CancellationToken,
) -> Result<Connection, String> {
    // Opening a pipe would wait for ever.
    if !file.is_file() {
        return Err(format!(
            "there is no SQLite file at {}. The user can fix that under [databases]",
            file.display()
        ));
    }
    let connect = || {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(file, flags)?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        limit_values(&connection, limit)?;
        // A query can hold thousands of values at once. SQLite can limit only the whole process's heap.
        connection.pragma_update(
            None,
            "hard_heap_limit",
            i64::try_from(memory.as_u64()).unwrap_or(i64::MAX),
        )?;
        // Or a misspelled "column" would be taken for a string, and come back in every row.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.progress_handler(STEPS, Some(move || abandoned.is_cancelled()))?;
        connection.authorizer(Some(authorize))?;
        Ok(connection)
    };
    connect().map_err(words)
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
        // Virtual tables prepare such statements even to be read. The read-only connection refuses to run them.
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
            among(DESCRIBING, pragma_name)
                || (pragma_value.is_none() && among(REPORTING, pragma_name))
        }
        _ => false,
    };
    if allowed {
        Authorization::Allow
    } else {
        Authorization::Deny
    }
}

fn read(connection: &Connection, request: &Request, rows: &mut Rows) -> Result<(), String> {
    let mut statement = connection.prepare(&request.query).map_err(words)?;
    bind(&mut statement, request)?;
    let columns = statement.column_count();
    let share = rows.byte_limit().saturating_mul(ROW_ALLOWANCE) / columns.max(ROW_ALLOWANCE);
    limit_values(connection, share).map_err(words)?;
    rows.columns(statement.column_names());
    let mut found = statement.raw_query();
    loop {
        let row = match found.next() {
            Ok(Some(row)) => row,
            Ok(None) => return Ok(()),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::TooBig) => {
                return rows.oversized();
            }
            Err(error) => return Err(words(error)),
        };
        let values = (0..columns)
            .map(|index| row.get_ref(index))
            .collect::<Result<Vec<_>, _>>()
            .map_err(words)?;
        if !rows.push(|json| values.into_iter().for_each(|value| write(json, value)))? {
            return Ok(());
        }
    }
}

fn bind(statement: &mut Statement<'_>, request: &Request) -> Result<(), String> {
    // To SQLite `$2` is a name, and its place is wherever it first appears.
    let numbers: Vec<usize> = (1..=statement.parameter_count())
        .map(|place| {
            statement
                .parameter_name(place)
                .and_then(|name| name.strip_prefix('$')?.parse().ok())
                .unwrap_or(place)
        })
        .collect();
    request.expect_params(numbers.iter().copied().max().unwrap_or(0))?;
    for (place, number) in (1_usize..).zip(numbers) {
        let param = number
            .checked_sub(1)
            .and_then(|index| request.params().get(index));
        let bound = match param.ok_or("parameters start at $1")? {
            Value::Null => statement.raw_bind_parameter(place, rusqlite::types::Null),
            Value::Bool(truth) => statement.raw_bind_parameter(place, truth),
            Value::Number(number) if number.is_i64() => {
                statement.raw_bind_parameter(place, number.as_i64())
            }
            Value::Number(number) => statement.raw_bind_parameter(place, number.as_f64()),
            Value::String(text) => statement.raw_bind_parameter(place, text),
            json => statement.raw_bind_parameter(place, json.to_string()),
        };
        bound.map_err(words)?;
    }
    Ok(())
}

fn write(json: &mut Json, value: ValueRef<'_>) {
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

fn words(error: Error) -> String {
    let (failure, message) = match error {
        Error::MultipleStatement => {
            return "the query has more than one statement. Send one at a time".into();
        }
        Error::SqliteFailure(error, Some(msg)) | Error::SqlInputError { error, msg, .. } => {
            (error, msg)
        }
        other => return format!("SQLite error: {other}"),
    };
    let words = format!("SQLite error {}: {message}", failure.extended_code);
    match failure.code {
        ErrorCode::ReadOnly | ErrorCode::AuthorizationForStatementDenied => {
            format!("{words}\nHint: {READ_ONLY}.")
        }
        ErrorCode::OutOfMemory => format!("{words}\nHint: {MEMORY}."),
        _ => words,
    }
}
