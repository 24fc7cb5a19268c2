//! Something that all its users share evenly, as TCP connections share a link.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// One direction of the link, or the coordinator's processor. Its users are workers' transfers.
pub(super) struct Resource {
    /// The speed of a transfer that has it alone.
    bytes_per_second: f64,
    /// How many transfers it serves at that speed.
    capacity: usize,
    /// The time up to which `served` is reckoned.
    time: f64,
    /// The bytes that a transfer would have been served by now, had it been there from the start.
    served: f64,
    /// What `served` will be when each transfer ends, with its worker, soonest first.
    transfers: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Resource {
    pub fn new(bytes_per_second: f64, capacity: usize) -> Self {
        Self { bytes_per_second, capacity, time: 0.0, served: 0.0, transfers: BinaryHeap::new() }
    }

    pub fn start(&mut self, now: f64, worker: usize, bytes: u64) {
        self.serve_until(now);
        self.transfers.push(Reverse((self.served as u64 + bytes, worker)));
    }

    /// When the next transfer ends, unless another starts before then.
    pub fn next_end(&self) -> Option<f64> {
        let &Reverse((end, _)) = self.transfers.peek()?;
        Some(self.time + (end as f64 - self.served).max(0.0) / self.speed_of_each())
    }

    /// Ends the next transfer, and returns its worker.
    pub fn end(&mut self) -> Option<usize> {
        self.serve_until(self.next_end()?);
        self.transfers.pop().map(|Reverse((_, worker))| worker)
    }

    fn serve_until(&mut self, now: f64) {
        self.served += (now - self.time) * self.speed_of_each();
        self.time = now;
    }

    fn speed_of_each(&self) -> f64 {
        self.bytes_per_second * self.capacity as f64
            / self.transfers.len().max(self.capacity) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_slow_each_other_only_while_they_overlap() {
        let mut link = Resource::new(10.0, 1);
        link.start(0.0, 1, 40);
        link.start(1.0, 2, 10);
        assert_eq!((link.next_end(), link.end()), (Some(3.0), Some(2)));
        assert_eq!((link.next_end(), link.end()), (Some(5.0), Some(1)));
        assert_eq!(link.end(), None);
    }
}
