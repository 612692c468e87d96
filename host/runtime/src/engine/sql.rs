//! `toolpen:plugin/sql`.

use toolpen_policy::Capability;

use super::bindings::toolpen::plugin::sql::Host;
use super::guest::Guest;
use super::trace::list;
use crate::services::sql::QueryRequest;
use crate::types::text::shortened;

/// How much of a query the audit log keeps.
const LOGGED: usize = 1000;

impl Host for Guest {
    async fn query(&mut self, request: String) -> Result<String, String> {
        let request: QueryRequest =
            serde_json::from_str(&request).map_err(|error| format!("invalid request: {error}"))?;
        self.permit(Capability::Sql(request.database.clone()))?;
        list(
            &mut self.trace.queries,
            format!(
                "{}: {}",
                request.database,
                shortened(&request.query, LOGGED)
            ),
        );
        self.powers
            .databases
            .as_ref()
            .ok_or("no database can be used outside a call")?
            .query(request)
            .await
            .map_err(|error| error.to_string())
    }
}
