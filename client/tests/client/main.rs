//! The shipped command and the library, without a server or against a mock that misbehaves.

mod calls;
mod messages;
mod mock;
mod offline;
mod results;
mod row_jobs;
mod rows;
mod simulate;
mod support;
mod typed_data;
mod values;
