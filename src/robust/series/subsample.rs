//! A few blocks of consecutive rows: enough to choose a model of a long series by.

use std::ops::Range;

use super::filter::Role;

const BLOCK_COUNT: usize = 8;
const BLOCK_SIZE: usize = 192;

pub(super) struct BlockSubsample {
    /// Ascending.
    pub indices: Vec<u32>,
}

impl BlockSubsample {
    /// Blocks spread evenly over `len` rows, or all the rows if they are few.
    pub fn new(len: usize) -> Self {
        if len <= BLOCK_COUNT * BLOCK_SIZE {
            return Self { indices: (0..len as u32).collect() };
        }
        let starts =
            (0..BLOCK_COUNT).map(|block| (((2 * block + 1) * len / BLOCK_COUNT - BLOCK_SIZE) / 2) as u32);
        Self { indices: starts.flat_map(|start| start..start + BLOCK_SIZE as u32).collect() }
    }

    pub fn iter_blocks(&self) -> impl Iterator<Item = Range<usize>> {
        self.indices
            .chunk_by(|a, b| a + 1 == *b)
            .map(|block| block[0] as usize..block[0] as usize + block.len())
    }

    /// The roles of its rows: `outliers`, which index them, are skipped, and each block starts afresh.
    pub fn assign_roles(&self, outliers: &[u32]) -> Vec<Role> {
        let mut roles = vec![Role::Inlier; self.indices.len()];
        outliers.iter().for_each(|&index| roles[index as usize] = Role::Outlier);
        for start in (1..roles.len()).filter(|&index| self.indices[index] > self.indices[index - 1] + 1) {
            roles[start] = Role::Shift;
        }
        roles
    }
}
