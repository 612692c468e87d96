//! The server, mounted in another program's axum app.

use std::net::SocketAddr;

use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use toolpen_mcp::{Auth, BearerToken, Error, HttpOptions, HttpServer};
use toolpen_runtime::{Home, Host, NativeError};

const TOKEN: &str = "the-token-of-the-app";

/// A host with a home of its own, and a native tool called `greet`.
fn open_host(home: &TempDir, workspace: &TempDir) -> Host {
    let manifest = json!({
        "name": "greet",
        "description": "Greets someone.",
        "input_schema": {
            "type": "object",
            "properties": { "name": { "type": "string" } },
            "required": ["name"],
        },
    });
    let greet = async |arguments: Value| {
        let name = arguments["name"].as_str().unwrap();
        Ok::<_, NativeError>(format!("Hello, {name}"))
    };

    Host::builder()
        .home(Home::at(home))
        .workspace(workspace.path())
        .tool(manifest, greet)
        .open()
        .unwrap()
}

/// Sends a request, and returns the status and the body. HTTP/1.0 keeps the reply unchunked.
async fn send(address: SocketAddr, target: &str, headers: &str, body: &str) -> (u16, String) {
    let length = body.len();
    let request = format!(
        "{target} HTTP/1.0\r\nHost: {address}\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
    );
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();

    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.to_owned())
}

async fn call_greet(address: SocketAddr, token: &str) -> (u16, String) {
    let headers = format!(
        "Authorization: Bearer {token}\r\n\
         Accept: application/json, text/event-stream\r\n\
         Content-Type: application/json\r\n\
         MCP-Protocol-Version: 2026-07-28\r\n\
         Mcp-Method: tools/call\r\n\
         Mcp-Name: greet\r\n"
    );
    let call = json!({
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {
            "name": "greet",
            "arguments": { "name": "Ada" },
            "_meta": {
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {},
            },
        },
    });
    send(address, "POST /tools/mcp", &headers, &call.to_string()).await
}

#[tokio::test]
async fn a_nested_router_serves_tools_beside_the_routes_of_the_app() {
    let (home, workspace) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    let options = HttpOptions {
        auth: Auth::Token(BearerToken::new(TOKEN).unwrap()),
        ..HttpOptions::default()
    };
    let host = open_host(&home, &workspace);
    let server = HttpServer::new(host, address, options).await.unwrap();

    let app = Router::new()
        .route("/", get("the app"))
        .nest("/tools", server.router());
    tokio::spawn(axum::serve(socket, app).into_future());

    let (status, body) = call_greet(address, TOKEN).await;
    assert_eq!(status, 200, "{body}");
    let reply: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(reply["result"]["content"][0]["text"], "Hello, Ada");

    assert_eq!(call_greet(address, "another-token").await.0, 401);
    assert_eq!(send(address, "GET /", "", "").await.1, "the app");
    assert_eq!(send(address, "GET /tools/health", "", "").await.1, "ok\n");
    server.shut_down().await;
}

#[tokio::test]
async fn the_default_admits_nobody_when_the_config_has_no_tokens() {
    let (home, workspace) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    let host = open_host(&home, &workspace);
    let server = HttpServer::new(host, address, HttpOptions::default());
    let app = Router::new().nest("/tools", server.await.unwrap().router());
    tokio::spawn(axum::serve(socket, app).into_future());

    assert_eq!(call_greet(address, "").await.0, 401);
    assert_eq!(call_greet(address, TOKEN).await.0, 401);
}

#[tokio::test]
async fn an_open_server_needs_a_loopback_address() {
    let (home, workspace) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let options = HttpOptions {
        auth: Auth::Open,
        ..HttpOptions::default()
    };

    // Making a server binds nothing.
    let everywhere = "0.0.0.0:0".parse().unwrap();
    let server = HttpServer::new(open_host(&home, &workspace), everywhere, options).await;
    assert!(matches!(server, Err(Error::OpenOffLoopback(_))));
}
