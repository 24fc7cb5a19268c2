//! Keeps what was sent of a job's rows, so that a call which is cut off can be made again although
//! the caller's iterator is read only once.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard};

use futures::{Stream, TryStreamExt, stream};
use prost::Message;
use veilhash_proto::v1 as api;

use super::Encoder;
use crate::Error;
use crate::expectation::Expectation;

/// The messages of a submission. Clones share them.
#[derive(Clone)]
pub(crate) struct Outbox(Arc<Mutex<State>>);

struct State {
    encoder: Encoder,
    /// The pages that the encoder has made, in a file with no name. It holds nothing secret.
    file: File,
    /// Where in the file each page ends.
    ends: Vec<u64>,
    /// Why the pages end early. It waits here, as the call that met it may have been dropped.
    failure: Option<Error>,
}

/// The messages of the rows that were encrypted together.
#[derive(Message)]
struct Page {
    #[prost(message, repeated, tag = "1")]
    messages: Vec<api::SubmitJobRequest>,
}

impl Outbox {
    pub fn new(encoder: Encoder) -> Result<Self, Error> {
        let file = tempfile::tempfile().map_err(Error::temporary_file)?;
        Ok(Self(Arc::new(Mutex::new(State { encoder, file, ends: Vec::new(), failure: None }))))
    }

    /// Every message, from the first.
    pub fn messages(&self) -> impl Stream<Item = Result<api::SubmitJobRequest, Error>> {
        let pages = stream::try_unfold(0, move |index| async move {
            let outbox = self.clone();
            let page = crate::parallel::unblock(move || outbox.state().page(index)).await;
            match page {
                Some(page) => {
                    Ok(Some((stream::iter(page.messages.into_iter().map(Ok)), index + 1)))
                }
                None => self.state().failure.take().map_or(Ok(None), Err),
            }
        });
        pages.try_flatten()
    }

    /// What the job's result must be, once every row has been encoded.
    pub fn expectation(&self) -> Option<Expectation> {
        self.state().encoder.expectation()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("the iterator of rows did not panic")
    }
}

impl State {
    /// A page that was made before, or the next. `None` follows the last, or a failure.
    fn page(&mut self, index: usize) -> Option<Page> {
        if self.failure.is_some() {
            return None;
        }
        let page = if index < self.ends.len() {
            self.read(index).map(Some).map_err(Error::temporary_file)
        } else {
            self.append()
        };
        page.map_err(|error| self.failure = Some(error)).ok()?
    }

    fn read(&self, index: usize) -> io::Result<Page> {
        let start = self.start(index);
        let mut bytes = vec![0; (self.ends[index] - start) as usize];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(Page::decode(bytes::Bytes::from(bytes))?)
    }

    fn append(&mut self) -> Result<Option<Page>, Error> {
        let Some(messages) = self.encoder.next_messages()? else { return Ok(None) };
        let page = Page { messages };
        let bytes = page.encode_to_vec();
        let start = self.start(self.ends.len());
        self.file.write_all_at(&bytes, start).map_err(Error::temporary_file)?;
        self.ends.push(start + bytes.len() as u64);
        Ok(Some(page))
    }

    fn start(&self, index: usize) -> u64 {
        self.ends[..index].last().copied().unwrap_or(0)
    }
}
