//! Which rows each group of a job has, and which groups wait for which.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// What a job makes of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum RowsMode {
    /// A value for each.
    Each,
    /// One Merkle root. The tree's inner nodes are further rows, after those of the leaves.
    MerkleRoot,
}

/// The groups of a job. Rows and groups are counted from zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Groups {
    pub mode: RowsMode,
    /// Whether each row's full digest is stored, so that other rows or later jobs can read it.
    pub keeps_digests: bool,
    runs: Vec<Run>,
    /// The first group of each level but the first. A level starts once all earlier groups have ended.
    levels: Vec<u64>,
}

/// Consecutive groups of one size.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Run {
    groups: u64,
    rows_each: u64,
}

impl Groups {
    pub fn new(mode: RowsMode) -> Self {
        Self { mode, keeps_digests: true, runs: Vec::new(), levels: Vec::new() }
    }

    /// Adds a group of so many rows.
    pub fn push(&mut self, rows: u64) {
        match self.runs.last_mut() {
            Some(run) if run.rows_each == rows => run.groups += 1,
            _ => self.runs.push(Run { groups: 1, rows_each: rows }),
        }
    }

    /// Makes the groups that are added from now on wait for all that are there.
    pub fn start_level(&mut self) {
        self.levels.push(self.count());
    }

    pub fn count(&self) -> u64 {
        self.runs.iter().map(|run| run.groups).sum()
    }

    /// How many rows' values the job's result holds. Zero if it is one value.
    pub fn result_rows(&self) -> u64 {
        if self.mode == RowsMode::Each { self.first_row(self.count()) } else { 0 }
    }

    /// The largest power of two that divides the rows of every group but the last. Zero if there is
    /// only one group.
    pub fn granule(&self) -> u64 {
        let lone_last = self.runs.last().is_some_and(|run| run.groups == 1);
        let runs = &self.runs[..self.runs.len() - usize::from(lone_last)];
        runs.iter().map(|run| 1 << run.rows_each.trailing_zeros()).min().unwrap_or(0)
    }

    /// How many groups may start once the first `done` have ended.
    pub fn open_after(&self, done: u64) -> u64 {
        self.levels.iter().copied().find(|&first| first > done).unwrap_or_else(|| self.count())
    }

    pub fn rows_of(&self, group: u64) -> Range<u64> {
        self.first_row(group)..self.first_row(group + 1)
    }

    /// Names a group's rows for a tenant, who sent `rows` of them and counts from 1.
    pub fn describe(&self, group: u64, rows: u64) -> String {
        match self.rows_of(group) {
            Range { start, .. } if start >= rows => "above the leaves".to_owned(),
            Range { start, end } if start + 1 == end => format!("row {end}"),
            Range { start, end } => format!("rows {} to {end}", start + 1),
        }
    }

    /// The group that has a row, and the row's index in that group.
    pub fn locate(&self, mut row: u64) -> Option<(u64, usize)> {
        let mut first_group = 0;
        for Run { groups, rows_each } in &self.runs {
            if row < groups * rows_each {
                return Some((first_group + row / rows_each, (row % rows_each) as usize));
            }
            row -= groups * rows_each;
            first_group += groups;
        }
        None
    }

    fn first_row(&self, mut group: u64) -> u64 {
        let rows_before = |run: &Run| {
            let groups = run.groups.min(group);
            group -= groups;
            groups * run.rows_each
        };
        self.runs.iter().map(rows_before).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_found_across_groups_of_several_sizes_and_levels() {
        let mut groups = Groups::new(RowsMode::Each);
        [8, 8, 3].into_iter().for_each(|rows| groups.push(rows));
        groups.start_level();
        [3, 8].into_iter().for_each(|rows| groups.push(rows));
        assert_eq!(
            [0, 1, 2, 3, 4].map(|group| groups.rows_of(group)),
            [0..8, 8..16, 16..19, 19..22, 22..30]
        );
        assert_eq!(
            [15, 19, 29, 30].map(|row| groups.locate(row)),
            [Some((1, 7)), Some((3, 0)), Some((4, 7)), None]
        );
        assert_eq!([0, 2, 3, 5].map(|done| groups.open_after(done)), [3, 3, 5, 5]);
        assert_eq!((groups.count(), groups.result_rows()), (5, 30));
        assert_eq!(groups.granule(), 1);
    }
}
