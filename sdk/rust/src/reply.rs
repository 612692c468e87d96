use schemars::{JsonSchema, Schema};
use serde::Serialize;

use crate::{Failure, Result, schema};

/// A structured result. Returning one gives the tool the output schema of `T`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json<T>(pub T);

/// An encoded picture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image(Part);

impl Image {
    /// A picture in the format that `media_type` names, such as `image/webp`.
    pub fn new(media_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        Self(Part::new(media_type, data))
    }

    /// The bytes of a PNG file.
    pub fn png(data: impl Into<Vec<u8>>) -> Self {
        Self::new("image/png", data)
    }

    /// The bytes of a JPEG file.
    pub fn jpeg(data: impl Into<Vec<u8>>) -> Self {
        Self::new("image/jpeg", data)
    }
}

/// One piece of a [`Reply`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Such as `text/plain`, `application/json` or `image/png`.
    pub media_type: String,
    /// The content, which for text and JSON is UTF-8.
    pub data: Vec<u8>,
}

impl Part {
    fn new(media_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        Self {
            media_type: media_type.into(),
            data: data.into(),
        }
    }
}

/// A result in several parts, such as a picture and its caption.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// The parts, in the order that the caller sees them.
    pub parts: Vec<Part>,
    /// A JSON object that the caller receives beside the parts, or empty.
    pub meta: String,
}

impl Reply {
    /// A reply with no parts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.part(Part::new("text/plain", text.into()))
    }

    /// Adds JSON. The first such part is the structured result.
    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        Ok(self.part(Part::new("application/json", serde_json::to_vec(value)?)))
    }

    /// Adds a picture.
    pub fn image(self, image: Image) -> Self {
        self.part(image.0)
    }

    /// Adds content of any other type, such as `audio/wav` or `application/pdf`.
    pub fn media(self, media_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        self.part(Part::new(media_type, data))
    }

    /// Sets the metadata. Fails unless `object` is written as a JSON object.
    pub fn meta(mut self, object: &impl Serialize) -> Result<Self> {
        self.meta = serde_json::to_string(object)?;
        if !self.meta.starts_with('{') {
            return Err("a reply's meta must be a struct or a map".into());
        }
        Ok(self)
    }

    fn part(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }
}

/// What a tool may return.
pub trait IntoReply {
    /// The outcome of the call.
    fn into_reply(self) -> Result<Reply>;

    /// The schema that the host checks the structured result against, if there is one.
    fn output_schema() -> Option<Schema> {
        None
    }
}

impl IntoReply for Reply {
    fn into_reply(self) -> Result<Reply> {
        Ok(self)
    }
}

impl IntoReply for () {
    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::new())
    }
}

impl IntoReply for String {
    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::new().text(self))
    }
}

impl IntoReply for &str {
    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::new().text(self))
    }
}

impl IntoReply for Image {
    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::new().image(self))
    }
}

impl<T: Serialize + JsonSchema> IntoReply for Json<T> {
    fn into_reply(self) -> Result<Reply> {
        Reply::new().json(&self.0)
    }

    fn output_schema() -> Option<Schema> {
        Some(schema::output::<T>())
    }
}

impl<T: IntoReply, E: Into<Failure>> IntoReply for Result<T, E> {
    fn into_reply(self) -> Result<Reply> {
        self.map_err(Into::into)?.into_reply()
    }

    fn output_schema() -> Option<Schema> {
        T::output_schema()
    }
}
