//! A scripted HTTP/1.1 server on loopback, which can also answer as no good server would.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{iter, thread};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::TIMEOUT;

pub struct Web {
    pub port: u16,
    scheme: &'static str,
    traffic: Arc<Mutex<Traffic>>,
}

#[derive(Default)]
struct Traffic {
    connections: usize,
    requests: Vec<Request>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and query, or the whole URL if the server is being used as a proxy.
    pub target: String,
    /// In the order sent, with names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// Raw bytes, in pieces that are written one at a time. An empty piece hangs up.
pub struct Response(Box<dyn Iterator<Item = Vec<u8>>>);

impl Web {
    /// Serves until the tests end, and keeps connections alive.
    pub fn start(script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::listen("http", |stream| stream, script)
    }

    /// The same over TLS. Writes the certificate of a new CA to `authority`, for `SSL_CERT_FILE`.
    pub fn start_tls(
        authority: &Path,
        script: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let config = tls_config(authority);
        let secured =
            move |stream| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
        Self::listen("https", secured, script)
    }

    fn listen<S: Read + Write + Send + 'static>(
        scheme: &'static str,
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
        script: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self {
            port: listener.local_addr().unwrap().port(),
            scheme,
            traffic: Arc::default(),
        };
        let (traffic, script) = (web.traffic.clone(), Arc::new(script));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                traffic.lock().unwrap().connections += 1;
                let _ = stream.set_nodelay(true);
                let (stream, traffic, script) = (wrap(stream), traffic.clone(), script.clone());
                thread::spawn(move || serve_connection(stream, &traffic, &*script));
            }
        });
        web
    }

    /// The server's origin followed by `path`.
    pub fn url(&self, path: &str) -> String {
        format!("{}://localhost:{}{path}", self.scheme, self.port)
    }

    /// The capability for the whole origin.
    pub fn grant(&self) -> String {
        format!("net:{}", self.url(""))
    }

    /// Every request that has arrived whole, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.traffic.lock().unwrap().requests.clone()
    }

    /// The same, each as `METHOD target`.
    pub fn lines(&self) -> Vec<String> {
        self.requests()
            .iter()
            .map(|request| format!("{} {}", request.method, request.target))
            .collect()
    }

    pub fn connections(&self) -> usize {
        self.traffic.lock().unwrap().connections
    }
}

pub fn tls_config(authority: &Path) -> Arc<ServerConfig> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(DnType::CommonName, "Test CA");
    let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    std::fs::write(authority, issuer.pem()).unwrap();

    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["localhost".to_owned()])
        .unwrap()
        .signed_by(&key, &issuer)
        .unwrap();
    #[expect(
        deprecated,
        reason = "ring is the provider that the host is built with"
    )]
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    config
        .with_single_cert(
            vec![certificate.der().clone()],
            key.serialize_der().try_into().unwrap(),
        )
        .unwrap()
        .into()
}

/// Answers one connection's requests, until either side hangs up.
fn serve_connection(
    stream: impl Read + Write,
    traffic: &Mutex<Traffic>,
    script: &impl Fn(&Request) -> Response,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let request = Request::read(&mut stream)?;
        traffic.lock().unwrap().requests.push(request.clone());
        for piece in script(&request).0 {
            if piece.is_empty() {
                return Ok(());
            }
            stream.get_mut().write_all(&piece)?;
            stream.get_mut().flush()?;
        }
    }
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    let line = stream.lines().next();
    line.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}

impl Request {
    /// The first value of a header, named in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let line = read_line(stream)?;
        let mut words = line.split(' ').map(str::to_owned);
        let (method, target) = words
            .next()
            .zip(words.next())
            .ok_or(io::ErrorKind::InvalidData)?;
        let mut request = Self {
            method,
            target,
            headers: Vec::new(),
            body: Vec::new(),
        };
        while let Some((name, value)) = read_line(stream)?.split_once(':') {
            request
                .headers
                .push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        if let Some(length) = request.header("content-length") {
            request.read_body(stream, length.parse().unwrap())?;
        } else if request.header("transfer-encoding").is_some() {
            while let length @ 1.. = usize::from_str_radix(&read_line(stream)?, 16).unwrap() {
                request.read_body(stream, length)?;
                read_line(stream)?;
            }
            read_line(stream)?;
        }
        Ok(request)
    }

    fn read_body(&mut self, stream: &mut impl Read, length: usize) -> io::Result<()> {
        let start = self.body.len();
        self.body.resize(start + length, 0);
        stream.read_exact(&mut self.body[start..])
    }
}

fn head(status: u16, headers: &[(&str, &str)], framing: &str) -> Vec<u8> {
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    format!("HTTP/1.1 {status} Scripted\r\n{headers}{framing}\r\n\r\n").into_bytes()
}

impl Response {
    pub fn raw(pieces: impl IntoIterator<Item = Vec<u8>> + 'static) -> Self {
        Self(Box::new(pieces.into_iter()))
    }

    pub fn new(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Self {
        let body = body.as_ref();
        Self::raw([[
            &head(status, headers, &format!("Content-Length: {}", body.len())),
            body,
        ]
        .concat()])
    }

    pub fn ok(body: impl AsRef<[u8]>) -> Self {
        Self::new(200, &[], body)
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::new(status, &[("Location", location)], "")
    }

    pub fn gzip(body: impl AsRef<[u8]>) -> Self {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(body.as_ref()).unwrap();
        Self::new(
            200,
            &[("Content-Encoding", "gzip")],
            encoder.finish().unwrap(),
        )
    }

    /// A body in these chunks, which may be endless. A pause after each lets it arrive alone.
    pub fn chunked(chunks: impl IntoIterator<Item = Vec<u8>> + 'static) -> Self {
        let framed = chunks.into_iter().chain([Vec::new()]).map(|chunk| {
            thread::sleep(Duration::from_millis(2));
            [format!("{:x}\r\n", chunk.len()).as_bytes(), &chunk, b"\r\n"].concat()
        });
        Self::raw(iter::once(head(200, &[], "Transfer-Encoding: chunked")).chain(framed))
    }

    /// Says nothing for longer than any test waits.
    pub fn stall() -> Self {
        Self::raw(iter::once_with(|| {
            thread::sleep(TIMEOUT);
            Vec::new()
        }))
    }
}
