//! The built-in tool `db_query`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolpen_common::BUDGET;
use toolpen_sdk::sql::{self, Options, Table};
use toolpen_sdk::{Json, Result, tool};

toolpen_sdk::plugin!(db_query);

/// Left unparsed, so that no number is rounded on its way through.
type Row = Box<RawValue>;

#[derive(JsonSchema, Serialize)]
struct Answer {
    columns: Vec<String>,
    /// Each in the order of `columns`.
    #[schemars(with = "Vec<Value>", extend("items" = { "type": "array", "items": {} }))]
    rows: Vec<Row>,
    row_count: usize,
    /// Whether there are more rows than these.
    truncated: bool,
    execution_time_ms: f64,
    /// How to get the rows that were left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// Runs one read-only SQL statement on a configured PostgreSQL or SQLite database.
/// Past `max_rows` or about 40 KB it stops, sets `truncated` and says how to get the rest.
#[tool(capabilities("sql:{database}"))]
fn db_query(
    /** The database's name in the user's config. */
    database: &str,
    /** One statement, with `$1`, `$2` and so on for `params`. */
    query: &str,
    /** The values of `$1`, `$2` and so on. */
    #[schemars(extend("items" = {}))]
    params: Option<Vec<Value>>,
    /** The most rows to fetch. 1,000 when absent. */
    #[arg(min = 1)]
    max_rows: Option<u64>,
    /** Cancels the query after this many milliseconds. */
    #[arg(min = 1)]
    timeout_ms: Option<u64>,
) -> Result<Json<Answer>> {
    let table = sql::query(
        database,
        query,
        &params.unwrap_or_default(),
        Options {
            max_rows,
            timeout_ms,
        },
    )?;
    Ok(Json(within_budget(table)))
}

fn within_budget(
    Table {
        columns,
        mut rows,
        truncated,
        execution_time_ms,
    }: Table<Row>,
) -> Answer {
    let mut size: usize = columns.iter().map(|name| name.len() + r#""","#.len()).sum();
    let first_left_out = rows.iter().position(|row| {
        size += row.get().len() + ",".len();
        size > BUDGET
    });
    let row_count = first_left_out.unwrap_or(rows.len());
    rows.truncate(row_count);

    let rest = format!("For the rest, use ORDER BY and skip {row_count} more rows with OFFSET");
    let note = match first_left_out {
        Some(0) => Some(
            "The first row is over 40 KB. Select fewer columns, or parts of them with substr()."
                .into(),
        ),
        Some(_) => Some(format!("Cut at 40 KB. {rest}, or select fewer columns.")),
        None => truncated.then(|| format!("There are more rows. {rest}, or raise `max_rows`.")),
    };
    Answer {
        columns,
        rows,
        row_count,
        truncated: note.is_some(),
        execution_time_ms,
        note,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(row: &str, count: usize, truncated: bool) -> Answer {
        let rows = vec![RawValue::from_string(row.into()).unwrap(); count];
        within_budget(Table {
            columns: vec!["a".into()],
            rows,
            truncated,
            execution_time_ms: 1.0,
        })
    }

    #[test]
    fn rows_that_fit_pass_unchanged() {
        let json = serde_json::to_string(&answer("[123456789012345678901234567890.10]", 1, false))
            .unwrap();
        assert!(
            json.contains(
                r#"[[123456789012345678901234567890.10]],"row_count":1,"truncated":false"#
            ),
            "{json}"
        );
        assert!(answer("[1]", 5, true).note.unwrap().contains("`max_rows`"));
    }

    #[test]
    fn rows_are_cut_whole_at_the_budget() {
        let cut = answer(&format!("[\"{}\"]", "é".repeat(50)), 1000, false);
        assert!((BUDGET - 200..40_000).contains(&serde_json::to_string(&cut).unwrap().len()));
        assert!(cut.truncated && cut.row_count == cut.rows.len());
        assert!(
            cut.note
                .unwrap()
                .contains(&format!("skip {} more", cut.row_count))
        );

        let wide = answer(&format!("[\"{}\"]", "x".repeat(BUDGET)), 1, false);
        assert!(wide.truncated && wide.rows.is_empty() && wide.note.unwrap().contains("substr"));
    }
}
