//! `db_query`, on a real PostgreSQL and on SQLite.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::{Client, Pen, Run, eventually, text};

const TABLE: &str = "CREATE TABLE t (id int, created_at text); INSERT INTO t VALUES (1, 'monday')";
const WRITES: [&str; 4] = [
    "INSERT INTO t VALUES (2, 'x')",
    "WITH v AS (SELECT 2) INSERT INTO t SELECT *, 'x' FROM v RETURNING id",
    "DELETE FROM t",
    "DROP TABLE t",
];
const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

/// A server whose database `app` is granted.
struct App {
    client: Client,
    pen: Pen,
}

impl App {
    fn new(pen: Pen, url: &str) -> Self {
        pen.config(&format!(
            "[limits]\nresult = '1MiB'\n[databases]\napp = '{url}'"
        ));
        Self {
            client: pen.serve(&["--allow", "sql:app"]),
            pen,
        }
    }

    fn sqlite() -> Self {
        let pen = Pen::new();
        let file = pen.root.join("données.db");
        let script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
        let tables = format!(
            "{TABLE}; CREATE VIRTUAL TABLE docs USING fts5(body); INSERT INTO docs VALUES ('a cat')"
        );
        Run::of(
            Command::new("python3")
                .args(["-c", script])
                .arg(&file)
                .arg(tables),
            b"",
        )
        .ok();
        Self::new(pen, &format!("sqlite://{}", file.display()))
    }

    fn call(&mut self, query: &str, mut more: Value) -> Value {
        (more["database"], more["query"]) = (json!("app"), json!(query));
        self.client.call("db_query", more)
    }

    #[track_caller]
    fn table(&mut self, query: &str, more: Value) -> Value {
        let result = self.call(query, more);
        assert_ne!(result["isError"], true, "{query}: {result}");
        result["structuredContent"].clone()
    }

    #[track_caller]
    fn rows(&mut self, query: &str) -> Value {
        self.table(query, json!({}))["rows"].clone()
    }

    #[track_caller]
    fn refuses(&mut self, query: &str, more: Value, words: &str) {
        let result = self.call(query, more);
        assert!(
            result["isError"] == true && text(&result).contains(words),
            "{query}: no {words:?} in {result}"
        );
    }

    /// One of the server's sizes in `/proc`, in KiB.
    fn memory(&self, field: &str) -> u64 {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.client.server.id())).unwrap();
        status
            .lines()
            .find_map(|line| {
                line.strip_prefix(field)?
                    .trim()
                    .strip_suffix(" kB")?
                    .parse()
                    .ok()
            })
            .unwrap()
    }

    fn reads_what_only_looks_like_a_write(&mut self) {
        assert_eq!(
            self.rows("SELECT created_at FROM t; -- that is all"),
            json!([["monday"]])
        );
        assert_eq!(
            self.rows("WITH v(k) AS (SELECT 7) SELECT k FROM v"),
            json!([[7]])
        );
        let bound = self.table(
            "SELECT $2 AS a, id FROM t WHERE id = $1",
            json!({ "params": [1, "'; DROP TABLE t"] }),
        );
        assert_eq!(
            (&bound["columns"], &bound["rows"]),
            (&json!(["a", "id"]), &json!([["'; DROP TABLE t", 1]]))
        );
        assert_eq!(
            self.table("SELECT id FROM t WHERE id = 0", json!({}))["columns"],
            json!(["id"])
        );
        assert_eq!(
            self.table("SELECT id FROM t", json!({ "max_rows": 1 }))["truncated"],
            false
        );
        self.refuses("SELECT $1", json!({}), "takes 1 parameters");
    }

    fn stays_small(&mut self, endless: &str, huge_row: &str) {
        self.rows("SELECT 1");
        let (before, started) = (self.memory("VmHWM:"), Instant::now());
        let first = self.table(endless, json!({ "max_rows": 100 }));
        assert!(started.elapsed() < Duration::from_secs(5));
        assert_eq!(
            (&first["row_count"], &first["truncated"]),
            (&json!(100), &json!(true))
        );
        assert_eq!(self.table(endless, json!({}))["row_count"], 1000);
        assert_eq!(
            self.table(endless, json!({ "max_rows": 1_000_000_000_000_u64 }))["truncated"],
            true
        );
        self.refuses(huge_row, json!({}), "`result` under [limits]");
        assert!(
            self.memory("VmHWM:") - before < 40_000,
            "from {before} to {} KiB",
            self.memory("VmHWM:")
        );
        assert_eq!(self.rows("SELECT 1"), json!([[1]]));
    }
}

#[test]
fn sqlite_reads_and_does_nothing_else() {
    let mut app = App::sqlite();
    let bytes = fs::read(app.pen.root.join("données.db")).unwrap();
    app.reads_what_only_looks_like_a_write();
    assert_eq!(app.rows("SELECT body FROM docs('cat')"), json!([["a cat"]]));
    assert_eq!(app.rows("SELECT value FROM json_each('[3]')"), json!([[3]]));
    assert_eq!(app.rows("PRAGMA table_info(t)")[1][1], "created_at");
    assert_eq!(
        app.rows("SELECT NULL, 9007199254740993, 0.1, 'é', x'00ff', -9e999"),
        json!([[null, "9007199254740993", 0.1, "é", "\\x00ff", "-Infinity"]])
    );

    let copy = app.pen.root.join("copy.db");
    let attach = format!(
        "ATTACH '{}' AS other",
        app.pen.root.join("données.db").display()
    );
    let vacuum = format!("VACUUM INTO '{}'", copy.display());
    for query in WRITES.into_iter().chain([
        &*attach,
        &vacuum,
        "CREATE TEMP TABLE u (a)",
        "PRAGMA cache_size = 9",
    ]) {
        app.refuses(query, json!({}), "read-only");
    }
    app.refuses(
        "SELECT 1; DELETE FROM t",
        json!({}),
        "more than one statement",
    );
    app.refuses("-- nothing", json!({}), "empty");
    for column in ["nothing_much", r#""nothing_much""#] {
        app.refuses(
            &format!("SELECT {column} FROM t"),
            json!({}),
            "no such column",
        );
    }
    assert!(!copy.exists() && fs::read(app.pen.root.join("données.db")).unwrap() == bytes);
}

#[test]
fn sqlite_keeps_to_limits_of_size_and_time() {
    let mut app = App::sqlite();
    let wide = format!(
        "SELECT {} FROM t",
        ["randomblob(999999 + id)"; 200].join(", ")
    );
    app.stays_small(&format!("{ENDLESS} SELECT i FROM n"), &wide);
    app.refuses(
        &format!("{ENDLESS} SELECT count(*) FROM n"),
        json!({ "timeout_ms": 100 }),
        "timeout of 100 ms",
    );
    // Its connection closes only once the query has stopped.
    let descriptors = format!("/proc/{}/fd", app.client.server.id());
    let targets = || {
        fs::read_dir(&descriptors)
            .unwrap()
            .flatten()
            .filter_map(|it| fs::read_link(it.path()).ok())
    };
    eventually(|| {
        targets()
            .all(|file| !file.ends_with("données.db"))
            .then_some(())
    });
}

#[test]
fn sqlite_keeps_to_the_limit_on_memory() {
    let pen = Pen::new();
    let file = pen.write("empty.db", "");
    pen.config(&format!(
        "[limits]\ntotal_memory = '64MiB'\n[databases]\napp = 'sqlite://{}'",
        file.display()
    ));
    let holding = |megabytes: u32| {
        let values: Vec<_> = (0..megabytes)
            .map(|number| format!("zeroblob(1000000) || {number}"))
            .collect();
        let query = format!("SELECT length(max({}))", values.join(", "));
        pen.call(
            "db_query",
            json!({ "database": "app", "query": query }),
            &["--yes"],
        )
    };
    holding(10).ok();
    holding(100).fails(1, "`total_memory`");
}

#[test]
fn a_bad_entry_names_its_fix_and_no_password() {
    let pen = Pen::new();
    let call = |name| {
        pen.call(
            "db_query",
            json!({ "database": name, "query": "SELECT 1" }),
            &["--yes"],
        )
    };
    let missing = pen.root.join("missing.db");
    pen.config(&format!(
        "[databases]\nfile = 'sqlite://{}'\nunset = {{ env = 'NO_SUCH_URL' }}\n\
         odd = 'postgres://u:a?{PASSWORD}=b@localhost:x/app'\nother = 'mysql://u:{PASSWORD}@localhost/app'",
        missing.display()
    ));
    call("nope").fails(1, "the config has: file, odd, other, unset");
    call("file").fails(1, "there is no SQLite file");
    assert!(!missing.exists());
    call("unset").fails(1, "NO_SUCH_URL is not set");
    assert!(!call("odd").fails(1, "percent-encoded").contains(PASSWORD));
    assert!(
        !call("other")
            .fails(1, "postgres:// or sqlite://")
            .contains(PASSWORD)
    );

    pen.config(&format!(
        "[databases]\napp = {{ uri = 'postgres://u:{PASSWORD}@localhost/app' }}"
    ));
    assert!(!call("app").fails(2, "line 2").contains(PASSWORD));
}

#[test]
fn the_question_shows_the_whole_query_and_the_log_has_it() {
    let mut app = App::sqlite();
    let query = format!("SELECT {} 'the very end'", "1 + 1, ".repeat(700));
    app.pen
        .call(
            "db_query",
            json!({ "database": "app", "query": query }),
            &[],
        )
        .fails(3, "sql:app");
    assert!(app.pen.pending()[0].to_string().contains(&query));
    app.refuses(
        &format!("SELECT 1{}", " ".repeat(100_000)),
        json!({}),
        "longer than",
    );

    app.table("SELECT $1", json!({ "params": ["private"] }));
    let entry = app.pen.log().pop().unwrap();
    assert_eq!(entry["queries"], json!(["app: SELECT $1"]));
    assert!(!entry.to_string().contains("private"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_reads_faithfully_and_changes_nothing() {
    let server = Postgres::start();
    server.admin(&format!(
        "{TABLE}; CREATE TYPE mood AS ENUM ('calm'); CREATE SEQUENCE s"
    ));
    let mut app = App::new(Pen::new(), &server.url());
    app.reads_what_only_looks_like_a_write();
    for (sql, expected) in [
        (
            "123456789012345678901234567890.10",
            json!("123456789012345678901234567890.10"),
        ),
        (
            "ARRAY[7, 9223372036854775807]",
            json!([7, "9223372036854775807"]),
        ),
        ("ARRAY[0.1, 'NaN']::float8[]", json!([0.1, "NaN"])),
        (
            "'2024-01-02 03:04:05.678901+02'::timestamptz",
            json!("2024-01-02 01:04:05.678901+00"),
        ),
        (
            r#"'{"a": [1.5, null, "\"]"]}'::jsonb"#,
            json!({ "a": [1.5, null, "\"]"] }),
        ),
        (
            "'[12345678901234567890123]'::json",
            json!("[12345678901234567890123]"),
        ),
        (
            r#"ARRAY[['a,"\', NULL], ['NULL', '']]"#,
            json!([["a,\"\\", null], ["NULL", ""]]),
        ),
        ("'{}'::int[]", json!([])),
        ("ARRAY['calm'::mood]", json!(["calm"])),
        (r"'\x00ff'::bytea", json!("\\x00ff")),
        ("int4range(1, 5)", json!("[1,5)")),
        ("NULL::int", json!(null)),
        ("true", json!(true)),
    ] {
        assert_eq!(
            app.rows(&format!("SELECT {sql}")),
            json!([[expected]]),
            "{sql}"
        );
    }
    let params = json!([[["a\"\\", null]], { "k": [1] }, "1.10", null, false]);
    let echo = "SELECT $1::text[], $2::jsonb, $3::numeric, $4::int, $5::bool";
    assert_eq!(
        app.table(echo, json!({ "params": params }))["rows"][0],
        params
    );
    assert_eq!(app.rows("SHOW transaction_read_only"), json!([["on"]]));
    assert!(
        app.rows("EXPLAIN SELECT * FROM t")
            .to_string()
            .contains("Seq Scan")
    );

    for (count, max_rows) in [(2002, 5000), (2500, 2500), (2501, 2500)] {
        let table = app.table(
            &format!("SELECT generate_series(1, {count})"),
            json!({ "max_rows": max_rows }),
        );
        let expected: Vec<_> = (1..=count.min(max_rows)).map(|number| [number]).collect();
        assert_eq!(
            (&table["rows"], &table["truncated"]),
            (&json!(expected), &json!(count > max_rows))
        );
    }

    let hidden = [
        "WITH w AS (INSERT INTO t VALUES (2) RETURNING id) SELECT * FROM w",
        "SELECT nextval('s')",
    ];
    for query in hidden.into_iter().chain([WRITES[1]]) {
        app.refuses(query, json!({}), "25006");
    }
    server.admin("ALTER TABLE t OWNER TO reader");
    for query in WRITES.into_iter().chain([
        "DO $$ BEGIN DELETE FROM t; END $$",
        "ANALYZE t",
        "PREPARE TRANSACTION 'a'",
    ]) {
        app.refuses(query, json!({}), "read-only");
    }
    assert_eq!(
        server.admin("SELECT reltuples FROM pg_class WHERE relname = 't'"),
        "-1"
    );
    app.refuses("COMMIT; DELETE FROM t", json!({}), "multiple commands");
    app.refuses("SET search_path = ''", json!({}), "read-only");
    app.refuses("SELECT created_a FROM t", json!({}), "42703");
    app.refuses(
        "SELECT created_a FROM t",
        json!({}),
        "Hint: Perhaps you meant",
    );
    assert_eq!(server.admin("SELECT * FROM t"), "1|monday");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_carries_nothing_from_one_query_to_the_next() {
    let server = Postgres::start();
    server.admin(
        "CREATE SEQUENCE s;
         CREATE FUNCTION run(sql text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE sql; END'",
    );
    let mut app = App::new(Pen::new(), &server.url());
    let state = "SELECT pg_backend_pid(), current_user, current_setting('search_path'),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'), (SELECT count(*) FROM pg_listening_channels()),
        (SELECT count(*) FROM pg_cursors), (SELECT count(*) FROM pg_prepared_statements WHERE from_sql)";
    let fresh = app.rows(state);
    for leaving in [
        "pg_advisory_lock(1)",
        "set_config('search_path', '', false)",
        "set_config('role', 'pg_read_all_data', false)",
        "run('LISTEN news')",
        "run('DECLARE kept CURSOR WITH HOLD FOR SELECT 1')",
    ] {
        // One batch, several, and a failure each end the transaction in their own way.
        for max_rows in [1, 5000] {
            app.table(
                &format!("SELECT {leaving}"),
                json!({ "max_rows": max_rows }),
            );
            assert_eq!(app.rows(state), fresh, "{leaving}");
        }
        app.refuses(
            &format!("SELECT {leaving}, 1 / n FROM generate_series(0, 0) n"),
            json!({}),
            "22012",
        );
        assert_eq!(app.rows(state), fresh, "{leaving}");
    }
    for refused in ["nextval('s')", "run('CREATE TEMP TABLE u ()')"] {
        app.refuses(&format!("SELECT {refused}"), json!({}), "25006");
    }
    app.refuses("PREPARE kept AS SELECT 1", json!({}), "read-only");
    let mut after_seeding = || [app.rows("SELECT setseed(0.5)"), app.rows("SELECT random()")];
    assert_ne!(after_seeding(), after_seeding());
    assert_eq!(
        app.rows("SELECT current_setting('tcp_keepalives_idle')"),
        json!([["60"]])
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_keeps_to_limits_and_survives_a_lost_connection() {
    let server = Postgres::start();
    let mut app = App::new(Pen::new(), &server.url());
    app.stays_small(
        "SELECT generate_series(1, 1000000000)",
        "SELECT repeat('x', 150000000)",
    );

    const SLEEPERS: &str = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    let sleepers_become = |count: &str| {
        eventually(|| (server.admin(&format!("SELECT count(*) {SLEEPERS}")) == count).then_some(()))
    };
    let sleep = json!({ "database": "app", "query": "SELECT pg_sleep(600)" });
    app.refuses(
        "SELECT pg_sleep(600)",
        json!({ "timeout_ms": 100 }),
        "timeout",
    );
    sleepers_become("0");

    // With the server's own watch on its client turned off, only a cancel request ends this one.
    let unwatched =
        "SELECT set_config('client_connection_check_interval', '0', true), pg_sleep(600)";
    let id = app
        .client
        .send_call("db_query", json!({ "database": "app", "query": unwatched }));
    sleepers_become("1");
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } });
    app.client.write(cancel.to_string());
    sleepers_become("0");

    app.pen
        .call("db_query", sleep.clone(), &["--yes", "--timeout", "1s"])
        .fails(4, "was stopped");
    sleepers_become("0");

    let id = app.client.send_call("db_query", sleep);
    sleepers_become("1");
    server.control("stop");
    assert_eq!(app.client.reply(id)["result"]["isError"], true);
    app.refuses("SELECT 1", json!({}), "cannot connect");
    server.control("start");
    assert_eq!(app.rows("SELECT 1"), json!([[1]]));
    server.control("restart");
    assert_eq!(app.rows("SELECT 2"), json!([[2]]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_checks_certificates_and_roles() {
    let (server, pen) = (Postgres::start(), Pen::new());
    let call = |url: &str, entry: &str| {
        pen.config(&format!("[databases]\napp = {{ env = 'APP_URL'{entry} }}"));
        let query = "query=SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        Run::of(
            pen.command(&["call", "db_query", "database=app", query, "--yes"])
                .env("APP_URL", url),
            b"",
        )
    };
    let is_encrypted =
        |run: Run| serde_json::from_str::<Value>(&run.ok()).unwrap()["rows"][0][0] == true;
    let (url, roots) = (
        server.url(),
        format!("sslrootcert={}", server.authority().display()),
    );
    let named = format!(
        "{}?hostaddr=127.0.0.1&sslmode=verify-full",
        url.replace("127.0.0.1", "localhost")
    );
    assert!(!is_encrypted(call(&format!("{url}?sslmode=disable"), "")));
    assert!(is_encrypted(call(&url, "")));
    assert!(is_encrypted(call(&format!("{named}&{roots}"), "")));
    call(&named, "").fails(1, "certificate");
    call(&format!("{url}?sslmode=verify-full&{roots}"), "").fails(1, "not valid for name");
    assert!(
        !call(&url.replace(PASSWORD, "mistaken"), "")
            .fails(1, "28P01")
            .contains("mistaken")
    );

    // Under any other name, a server must prove who it is unless the URL says otherwise.
    let distant = format!(
        "{}?hostaddr=127.0.0.1",
        url.replace("127.0.0.1", "db.invalid")
    );
    assert!(
        call(&distant, "")
            .fails(1, "certificate")
            .contains("`sslrootcert=FILE`")
    );
    call(&format!("{distant}&sslmode=require"), "").ok();
    call(&format!("{url}?target_session_attrs=read-write"), "").ok();
    call(&format!("{url}?target_session_attrs=read-only"), "").fails(1, "not the kind of server");

    let admin = url.replace("reader", "admin");
    call(&admin, "").fails(1, "CREATE ROLE");
    call(&admin, ", allow_superuser = true").ok();
    for change in [
        "ALTER ROLE reader REPLICATION",
        "ALTER ROLE reader NOREPLICATION; GRANT pg_signal_backend TO reader",
        "REVOKE pg_signal_backend FROM reader; GRANT admin TO reader",
    ] {
        server.admin(change);
        call(&url, "").fails(1, "superuser");
    }

    server.admin("ALTER SYSTEM SET ssl = off");
    server.control("restart");
    call(&format!("{url}?sslmode=require"), "").fails(1, "does not support TLS");
    assert!(!json!(pen.log()).to_string().contains(PASSWORD));
}
