//! Tokens, which are stored only as hashes.

use std::fmt;

use sqlx::query;

use super::{Database, StoreError};

/// Whom a token lets in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Principal {
    Tenant(String),
    Worker(String),
}

/// What may be shown of a token.
#[derive(Clone, Debug)]
pub(crate) struct Credential {
    pub id: String,
    pub principal: Principal,
    pub revoked: bool,
}

impl Principal {
    fn from_row(role: &str, name: String) -> Self {
        if role == "worker" { Self::Worker(name) } else { Self::Tenant(name) }
    }

    fn to_row(&self) -> (&'static str, &str) {
        match self {
            Self::Tenant(name) => ("tenant", name),
            Self::Worker(name) => ("worker", name),
        }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (role, name) = self.to_row();
        write!(formatter, "{role} {name}")
    }
}

impl Database {
    /// Registers a token, and gives its id. One that is known already stays as it is, revoked or not.
    pub async fn add_token(
        &self,
        token: &str,
        principal: &Principal,
    ) -> Result<String, StoreError> {
        let hash = hash(token);
        let id = &hash[..12];
        let (role, name) = principal.to_row();
        let insert = query(
            "INSERT INTO credentials SELECT $1, $2, $3, $4, now, NULL FROM clock WHERE true ON CONFLICT DO NOTHING",
        );
        self.execute(insert.bind(id).bind(&hash).bind(role).bind(name)).await?;
        Ok(id.to_owned())
    }

    /// Whose a token is, unless it is unknown or revoked.
    pub async fn principal(&self, token: &str) -> Result<Option<Principal>, StoreError> {
        let select =
            query("SELECT role, name FROM credentials WHERE hash = $1 AND revoked IS NULL");
        let row: Option<(String, String)> = self.tuples(select.bind(hash(token))).await?.pop();
        Ok(row.map(|(role, name)| Principal::from_row(&role, name)))
    }

    /// Revokes the token with this id, and tells whether there is one.
    pub async fn revoke_token(&self, id: &str) -> Result<bool, StoreError> {
        let update = query(
            "UPDATE credentials SET revoked = coalesce(revoked, (SELECT now FROM clock)) WHERE id = $1",
        );
        Ok(self.execute(update.bind(id)).await? > 0)
    }

    /// Every token's public facts, oldest first.
    pub async fn credentials(&self) -> Result<Vec<Credential>, StoreError> {
        let select = query(
            "SELECT id, role, name, coalesce(revoked, 0) FROM credentials ORDER BY created, id",
        );
        let credential = |(id, role, name, revoked): (String, String, String, i64)| Credential {
            id,
            principal: Principal::from_row(&role, name),
            revoked: revoked != 0,
        };
        Ok(self.tuples(select).await?.into_iter().map(credential).collect())
    }
}

/// Hashes a token. Tokens are long and random, so a fast hash hides them.
fn hash(token: &str) -> String {
    blake3::hash(token.as_bytes()).to_string()
}
