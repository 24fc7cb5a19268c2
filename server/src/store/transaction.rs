//! Writes that take effect together, or not at all.

use super::database::Statement;
use super::{Database, StoreError};

/// One write of a transaction, with what it must change.
pub(super) enum Write {
    /// May change any number of rows.
    Any(Statement),
    /// Calls the transaction off if it changes no row.
    Guard(Statement),
    /// Keeps so many blobs. If it finds fewer, the sweeper has come first.
    Keep(Statement, u64),
}

impl Database {
    /// Makes the writes in one transaction. Gives how many rows the last one changed, or `None` if
    /// a guard called it off.
    pub(super) async fn transact(&self, writes: Vec<Write>) -> Result<Option<u64>, StoreError> {
        self.transact_many(0, writes).await
    }

    /// As [`Self::transact`], with more time for writes that change about so many `rows` at once.
    pub(super) async fn transact_many(
        &self,
        rows: u64,
        writes: Vec<Write>,
    ) -> Result<Option<u64>, StoreError> {
        /// About how many rows one statement changes in the time that a short statement takes.
        const ROWS_PER_STATEMENT: usize = 100;

        let statements = writes.len() + rows as usize / ROWS_PER_STATEMENT;
        let work = |pool: sqlx::AnyPool| async move {
            let mut transaction = pool.begin().await?;
            let mut changed = 0;
            for write in writes {
                let (statement, is_guard, least) = match write {
                    Write::Any(statement) => (statement, false, 0),
                    Write::Guard(statement) => (statement, true, 0),
                    Write::Keep(statement, blobs) => (statement, false, blobs),
                };
                changed = statement.execute(&mut *transaction).await?.rows_affected();
                if is_guard && changed == 0 {
                    return Ok(None);
                }
                if changed < least {
                    return Err(StoreError::Swept);
                }
            }
            transaction.commit().await?;
            Ok(Some(changed))
        };
        self.run_many(statements, work).await
    }
}
