use std::error::Error;
use std::{fmt, io, iter};

/// The result of a tool that can fail.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a call failed. The host keeps nothing that the call wrote.
///
/// `?` makes one from any error or string. The message then includes the error's causes, and
/// the code is `failed` unless an I/O error gives a better one, such as `not_found`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// A short, stable word for programs.
    pub code: String,
    /// What went wrong and what to do next, for a model to read.
    pub message: String,
}

impl Failure {
    /// A failure with a code of your choice.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
        }
    }

    /// Puts `subject`, such as a file's name, in front of the message.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self::new(self.code, format!("{subject}: {}", self.message))
    }
}

// This conversion is why `Failure` cannot itself implement `Error`.
impl<E: Into<Box<dyn Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = || iter::successors(Some(&*error), |&error| error.source());
        let code = chain().find_map(|error| io_code(error.downcast_ref()?));
        let messages: Vec<_> = chain().map(ToString::to_string).collect();
        Self::new(code.unwrap_or("failed"), messages.join(": "))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

fn io_code(error: &io::Error) -> Option<&'static str> {
    match error.kind() {
        io::ErrorKind::NotFound => Some("not_found"),
        io::ErrorKind::PermissionDenied => Some("permission_denied"),
        io::ErrorKind::AlreadyExists => Some("already_exists"),
        io::ErrorKind::TimedOut => Some("timed_out"),
        _ => None,
    }
}
