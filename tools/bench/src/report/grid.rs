//! A Markdown table that is filled cell by cell.

use std::fmt;

use tabled::builder::Builder;
use tabled::settings::Style;

pub struct Grid {
    headings: Vec<String>,
    /// How many cells at the start of a row say what the row is.
    key_length: usize,
    rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn new(keys: &[&str], columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let headings = keys.iter().map(|&key| key.to_owned());
        Self {
            headings: headings
                .chain(columns.into_iter().map(Into::into))
                .collect(),
            key_length: keys.len(),
            rows: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Fills a cell, in a new last row if no row has this key. An unknown column is ignored.
    pub fn set(&mut self, key: &[&str], column: &str, text: String) {
        let Some(column) = self.headings.iter().position(|heading| heading == column) else {
            return;
        };
        let found = self.rows.iter().position(|row| row[..key.len()] == *key);
        let index = found.unwrap_or_else(|| {
            let mut row: Vec<_> = key.iter().map(|&cell| cell.to_owned()).collect();
            row.resize(self.headings.len(), String::new());
            self.rows.push(row);
            self.rows.len() - 1
        });
        self.rows[index][column] = text;
    }

    /// Takes over the order of an earlier print of this table, and the cells that only it has.
    pub fn keep_rest_of(&mut self, earlier: &str) {
        let lines = earlier.lines().filter_map(|line| line.strip_prefix("| "));
        let cells = |line: &str| {
            let cells = line.split_terminator('|');
            cells.map(|cell| cell.trim().to_owned()).collect::<Vec<_>>()
        };
        let mut earlier = lines.map(cells);
        if earlier.next().as_ref() != Some(&self.headings) {
            return;
        }
        let headings = self.headings.clone();
        for row in earlier.chain(std::mem::take(&mut self.rows)) {
            let key = row.iter().take(self.key_length).map(String::as_str);
            let key: Vec<_> = key.collect();
            for (heading, text) in headings.iter().zip(&row).skip(self.key_length) {
                if !text.is_empty() {
                    self.set(&key, heading, text.clone());
                }
            }
        }
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Builder::from_iter(self.rows.clone());
        table.insert_record(0, self.headings.clone());
        table.build().with(Style::markdown()).fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid(cells: &[(&str, &str, &str)]) -> Grid {
        let mut grid = Grid::new(&["Figure"], ["A", "B"]);
        for &(key, column, text) in cells {
            grid.set(&[key], column, text.to_owned());
        }
        grid
    }

    #[test]
    fn a_partial_run_changes_only_its_own_cells() {
        let earlier = grid(&[("x", "A", "1"), ("y", "A", "2"), ("y", "B", "3")]);
        let mut partial = grid(&[("z", "B", "4"), ("y", "A", "5")]);
        partial.keep_rest_of(&earlier.to_string());
        assert_eq!(
            partial.rows,
            [["x", "1", ""], ["y", "5", "3"], ["z", "", "4"]]
        );
    }
}
