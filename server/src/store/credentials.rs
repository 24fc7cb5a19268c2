//! Tokens, which are stored only as hashes.

use std::fmt;

use sqlx::{query, query_as};

use super::{Store, StoreError};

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

impl Store {
    /// Registers a token, and gives its id. One that is known already stays as it is, revoked or not.
    pub async fn add_token(
        &self,
        token: &str,
        principal: &Principal,
    ) -> Result<String, StoreError> {
        let (hash, (role, name)) = (hash(token), principal.to_row());
        let id = &hash[..12];
        query("INSERT INTO credentials SELECT $1, $2, $3, $4, now, NULL FROM clock WHERE true ON CONFLICT DO NOTHING")
            .bind(id)
            .bind(&hash)
            .bind(role)
            .bind(name)
            .execute(&self.pool)
            .await?;
        Ok(id.to_owned())
    }

    /// Whose a token is, unless it is unknown or revoked.
    pub async fn principal(&self, token: &str) -> Result<Option<Principal>, StoreError> {
        let row: Option<(String, String)> =
            query_as("SELECT role, name FROM credentials WHERE hash = $1 AND revoked IS NULL")
                .bind(hash(token))
                .fetch_optional(&self.pool)
                .await?;
        Ok(row.map(|(role, name)| Principal::from_row(&role, name)))
    }

    /// Tells whether there is a token with this id.
    pub async fn revoke_token(&self, id: &str) -> Result<bool, StoreError> {
        let update = query(
            "UPDATE credentials SET revoked = coalesce(revoked, (SELECT now FROM clock)) WHERE id = $1",
        );
        Ok(update.bind(id).execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn credentials(&self) -> Result<Vec<Credential>, StoreError> {
        let rows: Vec<(String, String, String, i64)> = query_as(
            "SELECT id, role, name, coalesce(revoked, 0) FROM credentials ORDER BY created, id",
        )
        .fetch_all(&self.pool)
        .await?;
        let credential = |(id, role, name, revoked): (String, String, String, i64)| Credential {
            id,
            principal: Principal::from_row(&role, name),
            revoked: revoked != 0,
        };
        Ok(rows.into_iter().map(credential).collect())
    }
}

/// Tokens are long and random, so a fast hash hides them.
fn hash(token: &str) -> String {
    blake3::hash(token.as_bytes()).to_string()
}
