//! Sets public values aside, so that rows which differ only in those can share one plan.

use crate::{Content, Part, Request};

impl Request {
    /// The same request with zeros for its public bytes. It costs about the same.
    pub fn with_zero_public_values(mut self) -> Self {
        zero(&mut self.parts);
        self
    }
}

fn zero(parts: &mut [Part]) {
    for part in parts {
        match &mut part.content {
            Content::Public(bytes) => bytes.fill(0),
            Content::Secret { .. } => {}
            Content::Elements(parts) | Content::Hash { parts, .. } => zero(parts),
        }
    }
}
