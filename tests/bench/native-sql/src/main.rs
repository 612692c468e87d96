//! `native-sql URL QUERY ID COUNT [--prepared]` runs a query of one text value COUNT times.
//! For each it prints the seconds that it took, and the value.

use std::error::Error;
use std::time::Instant;

use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::{Config, Runtime};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, query, id, count, flags @ ..] = &arguments[..] else {
        return Err("usage: native-sql URL QUERY ID COUNT [--prepared]".into());
    };
    let (id, prepared) = (id.parse::<i32>()?, flags == ["--prepared"]);
    let pool = Config {
        url: Some(url.clone()),
        ..Config::default()
    }
    .create_pool(Some(Runtime::Tokio1), NoTls)?;

    let mut report = String::new();
    for _ in 0..count.parse::<u32>()? {
        let start = Instant::now();
        let client = pool.get().await?;
        let row = if prepared {
            client
                .query_one(&client.prepare_cached(query).await?, &[&id])
                .await?
        } else {
            client.query_one(query.as_str(), &[&id]).await?
        };
        let value: &str = row.try_get(0)?;
        report += &format!("{} {value}\n", start.elapsed().as_secs_f64());
    }
    print!("{report}");
    Ok(())
}
