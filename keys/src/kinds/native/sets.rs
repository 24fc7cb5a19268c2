//! Tells the parameter sets of native keys from the others.

use crate::{Catalogue, Error, KeyKind, Parameters};

impl Parameters {
    /// Whether [`crate::SecretKey::generate`] makes keys of this set.
    pub fn is_native(&self) -> bool {
        self.kind == KeyKind::Native
    }
}

impl Catalogue {
    /// The set of that name, if it is for native keys.
    pub fn find_native(self, name: &str) -> Result<&'static Parameters, Error> {
        (self.find(name).ok().filter(|parameters| parameters.is_native()))
            .ok_or_else(|| Error::UnknownParameters(name.to_owned()))
    }
}
