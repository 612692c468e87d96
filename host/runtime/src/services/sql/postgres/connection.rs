//! One connection to a server. It limits how much the server may send at once, and cancels its
//! query when it is dropped.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::{Client, SimpleQueryMessage};
use tokio_util::task::AbortOnDropHandle;

use super::endpoint::Endpoint;
use super::{SqlError, describe};

/// Room for the protocol's own bytes, and for what is read ahead.
const OVERHEAD: usize = 1 << 20;
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// Fixes how values are spelled, and asks whether the role is, or can become, one that reaches past
/// a transaction.
const SET_UP: &str = "SET DateStyle = ISO; SET extra_float_digits = 3; SET bytea_output = hex; \
    SELECT FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER') AND (rolsuper \
    OR rolreplication OR rolname IN \
    ('pg_execute_server_program', 'pg_read_server_files', 'pg_write_server_files', 'pg_signal_backend'))";
/// Ends a query even when this process exits before it can cancel. Not every server has the
/// setting.
const WATCH_CLIENT: &str = "SET client_connection_check_interval = 250";
/// Without this a router may forget an idle connection, and the next query would wait on it until
/// it timed out.
const KEEP_ALIVE: &str = "SET tcp_keepalives_idle = 60";

/// Why no connection to one host was made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ConnectError {
    #[error(transparent)]
    Dial(#[from] io::Error),
    #[error("{}", describe(.0))]
    Server(#[from] tokio_postgres::Error),
    #[error("it did not answer in time")]
    TimedOut,
    #[error("it is not the kind of server that `target_session_attrs` asks for")]
    WrongKind,
}

pub(super) struct Connection {
    pub client: Client,
    pub meter: Arc<Meter>,
    /// Whether the server may be running a query.
    pub busy: bool,
    endpoint: Arc<Endpoint>,
    /// Which of the endpoint's hosts this is.
    host: usize,
    _driver: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

/// Counts what has arrived since the last row. The driver buffers a whole row, which can be a
/// gigabyte.
pub(super) struct Meter {
    allowance: usize,
    used: AtomicUsize,
    ran_out: AtomicBool,
}

struct Metered<R> {
    reader: R,
    meter: Arc<Meter>,
}

impl Connection {
    /// Connects to the first host that answers.
    pub async fn open(
        endpoint: &Arc<Endpoint>,
        allow_superuser: bool,
        row_limit: usize,
    ) -> Result<Self, SqlError> {
        let mut opened = Self::connect(endpoint, 0, row_limit).await;
        for host in 1..endpoint.config.get_hosts().len() {
            if opened.is_err() {
                opened = Self::connect(endpoint, host, row_limit).await;
            }
        }
        let connection = opened.map_err(|cause| SqlError::Connect {
            hint: endpoint.hint(&cause.to_string()),
            cause,
        })?;

        let client = &connection.client;
        let (set_up, ..) = futures::join!(
            client.simple_query(SET_UP),
            client.batch_execute(WATCH_CLIENT),
            client.batch_execute(KEEP_ALIVE)
        );
        let is_superuser = set_up?
            .iter()
            .any(|message| matches!(message, SimpleQueryMessage::Row(_)));
        if is_superuser && !allow_superuser {
            return Err(SqlError::Superuser);
        }

        Ok(connection)
    }

    async fn connect(
        endpoint: &Arc<Endpoint>,
        host: usize,
        row_limit: usize,
    ) -> Result<Self, ConnectError> {
        let allowance = row_limit.saturating_add(OVERHEAD);
        let meter = Arc::new(Meter {
            allowance,
            used: AtomicUsize::new(0),
            ran_out: AtomicBool::new(false),
        });

        let connecting = async {
            let (socket, tls) = endpoint.dial(host).await?;
            let (reader, writer) = tokio::io::split(socket);
            let socket = tokio::io::join(
                Metered {
                    reader,
                    meter: meter.clone(),
                },
                writer,
            );
            endpoint
                .config
                .connect_raw(socket, tls)
                .await
                .map_err(ConnectError::Server)
        };
        let connected = tokio::time::timeout(endpoint.connect_timeout(), connecting).await;
        let (client, driver) = connected.map_err(|_| ConnectError::TimedOut)??;
        let _driver = AbortOnDropHandle::new(tokio::spawn(driver));

        if !is_wanted(&client, endpoint.config.get_target_session_attrs()).await? {
            return Err(ConnectError::WrongKind);
        }

        Ok(Self {
            client,
            meter,
            busy: false,
            endpoint: endpoint.clone(),
            host,
            _driver,
        })
    }
}

/// Whether the server is of this `kind`. The driver checks that only on connections that it dials
/// itself.
async fn is_wanted(
    client: &Client,
    kind: TargetSessionAttrs,
) -> Result<bool, tokio_postgres::Error> {
    if kind == TargetSessionAttrs::Any {
        return Ok(true);
    }

    let shown = client.simple_query("SHOW transaction_read_only").await?;
    let is_on = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => matches!(row.try_get(0), Ok(Some("on"))),
        _ => false,
    };
    Ok(shown.iter().any(is_on) == (kind == TargetSessionAttrs::ReadOnly))
}

impl Drop for Connection {
    fn drop(&mut self) {
        if !self.busy {
            return;
        }
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };

        let token = self.client.cancel_token();
        let endpoint = self.endpoint.clone();
        let host = self.host;
        // The caller is gone, so there is nobody to tell if this fails.
        runtime.spawn(tokio::time::timeout(CANCEL_TIMEOUT, async move {
            let (socket, tls) = endpoint.dial(host).await.ok()?;
            token.cancel_query_raw(socket, tls).await.ok()
        }));
    }
}

impl Meter {
    pub fn refill(&self) {
        self.used.store(0, Relaxed);
    }

    pub fn ran_out(&self) -> bool {
        self.ran_out.load(Relaxed)
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Metered<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.meter.used.load(Relaxed) > self.meter.allowance {
            self.meter.ran_out.store(true, Relaxed);
            return Poll::Ready(Err(io::ErrorKind::FileTooLarge.into()));
        }

        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(cx, buffer))?;
        self.meter
            .used
            .fetch_add(buffer.filled().len() - before, Relaxed);
        Poll::Ready(Ok(()))
    }
}
