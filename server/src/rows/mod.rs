//! How a job's rows are stored: cut into groups, which are written out a page at a time.

mod groups;
mod page;

pub(crate) use groups::{Groups, RowsMode};
pub(crate) use page::{Page, Row};
