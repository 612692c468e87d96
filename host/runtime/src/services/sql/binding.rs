//! `toolpen:plugin/sql`.

use std::sync::Arc;

use toolpen_policy::Capability;
use wasmtime::component::Linker;

use super::{Databases, QueryRequest, SqlError};
use crate::services::Guest;
use crate::services::bindings::toolpen::plugin::sql;
use crate::services::context::{GetView, HasView, Refused, ServiceView};
use crate::types::text::shortened;

/// The audit entry's list of queries, each after its database's name and without its parameters.
const AUDIT_KEY: &str = "queries";

/// How much of a query the audit log keeps, in bytes.
const LOGGED_BYTES: usize = 1000;

/// Why a guest gets no rows.
#[derive(Debug, thiserror::Error)]
enum QueryError {
    #[error("invalid request: {0}")]
    Invalid(#[from] serde_json::Error),
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error(transparent)]
    Database(#[from] SqlError),
}

pub(in crate::services) fn add_to_linker(
    linker: &mut Linker<Guest>,
    view: GetView<Arc<Databases>>,
) -> wasmtime::Result<()> {
    sql::add_to_linker::<_, HasView<Arc<Databases>>>(linker, view)
}

impl sql::Host for ServiceView<'_, Arc<Databases>> {
    async fn query(&mut self, request: String) -> Result<String, String> {
        self.try_query(&request)
            .await
            .map_err(|error| error.to_string())
    }
}

impl ServiceView<'_, Arc<Databases>> {
    async fn try_query(&mut self, request: &str) -> Result<String, QueryError> {
        let request: QueryRequest = serde_json::from_str(request)?;
        self.permit(Capability::Sql(request.database.clone()))?;

        let line = format!(
            "{}: {}",
            request.database,
            shortened(&request.query, LOGGED_BYTES)
        );
        self.context.activity.log(AUDIT_KEY, line);

        Ok(self.service.query(request).await?)
    }
}
