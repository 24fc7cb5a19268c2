//! Makes a message's parts of a table's row, as the parts on the command line say.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use veilhash_circuit::{PartType, SolidityType};

use super::table::Table;
use super::{Line, map_lines, numbers, text, warnings};
use crate::Layout;
use crate::command::input::Input;
use crate::command::message::{ClearPart, each_part};
use crate::hash::Tree;
use crate::value::split_elements;

/// A table, and how each of its rows makes parts of type `P`.
#[derive(Clone)]
pub(in crate::command) struct TableRows<P> {
    pub layout: Layout,
    pub(super) table: Table,
    templates: Vec<Template<P>>,
}

#[derive(Clone)]
enum Template<P> {
    /// A part that is the same in every row.
    Fixed(P),
    Column(Column),
}

/// A part written as `TYPE=COLUMN` or `public:TYPE=COLUMN`.
#[derive(Clone)]
pub(in crate::command) struct Column {
    kind: PartType,
    pub is_public: bool,
    name: String,
}

impl<P: Clone> TableRows<P> {
    /// Finds the columns that `parts` name. `read_fixed` reads each of the other parts.
    pub fn open(
        path: &Path,
        layout: Layout,
        parts: &[String],
        mut read_fixed: impl FnMut(&str) -> Result<P>,
    ) -> Result<Self> {
        let templates = each_part(parts, |text| match Column::parse(text)? {
            Some(column) => Ok(Template::Column(column)),
            None => read_fixed(text).map(Template::Fixed),
        })?;
        let names: Vec<&str> = (templates.iter())
            .filter_map(|template| match template {
                Template::Column(column) => Some(column.name.as_str()),
                Template::Fixed(_) => None,
            })
            .collect();
        ensure!(
            !names.is_empty(),
            "--rows needs a part that names a column, such as address=owner"
        );
        let input = Input::open(path)?;
        let table = Table::find(input.clone(), &names).with_context(|| input.to_string())?;
        if parts.iter().any(|part| part.contains("string")) {
            warnings::warn_of_first(&input, table.clone().rows(), warnings::of_cell);
        }
        Ok(Self { layout, table, templates })
    }

    /// Each row's parts, where `read_cell` makes a part of a cell. An error names the file, the line
    /// and the column.
    pub fn map_cells<Read>(
        &self,
        read_cell: Read,
    ) -> impl Iterator<Item = Result<Vec<P>>> + Send + use<P, Read>
    where
        P: Send + Sync,
        Read: Fn(&Column, &str) -> Result<P> + Send + Sync,
    {
        let rows = self.clone();
        let parts = move |line: &Line| rows.parts(line, &read_cell);
        map_lines(&self.table.input, self.table.clone().rows(), parts)
    }

    pub(super) fn parts(
        &self,
        line: &Line,
        read_cell: impl Fn(&Column, &str) -> Result<P>,
    ) -> Result<Vec<P>> {
        let mut cells = line.cells.iter();
        let part = |template: &Template<P>| match template {
            Template::Fixed(part) => Ok(part.clone()),
            Template::Column(column) => text(cells.next().expect("each column has a cell"))
                .and_then(|cell| read_cell(column, cell))
                .with_context(|| format!("column {:?}", column.name)),
        };
        self.templates.iter().map(part).collect()
    }
}

impl Column {
    /// `None` for any other kind of part. No type holds a `:` or a `=`, so the first of them tells.
    fn parse(text: &str) -> Result<Option<Self>> {
        let typed = text.strip_prefix("public:");
        let parts = typed.unwrap_or(text).split_once('=');
        let Some((kind, name)) = parts.filter(|(kind, _)| !kind.contains(':')) else {
            return Ok(None);
        };
        ensure!(!name.trim().is_empty(), "give a column's name after the =");
        let kind = kind.parse()?;
        Ok(Some(Self { kind, is_public: typed.is_some(), name: name.to_owned() }))
    }

    /// The value in a cell that names no ciphertext.
    pub fn part(&self, cell: &str) -> Result<ClearPart> {
        ClearPart::of_texts(self.texts(cell)?, self.is_public)
    }

    /// The text of each value in a cell, as it would be typed on the command line.
    pub fn texts(&self, cell: &str) -> Result<Tree<String>> {
        let is_string = self.kind.kind() == SolidityType::String;
        ensure!(is_string || !cell.trim().is_empty(), "the cell is empty");
        split_elements(&self.kind, cell)?.try_map(&mut as_typed)
    }
}

/// A value as it would be typed on the command line, from how a spreadsheet wrote it.
fn as_typed(kind: SolidityType, text: String) -> Result<String> {
    let trimmed = text.trim();
    Ok(match kind {
        SolidityType::String => text,
        SolidityType::Bool if !trimmed.starts_with('@') => trimmed.to_lowercase(),
        SolidityType::Uint(_) | SolidityType::Int(_) => numbers::plain(trimmed)?,
        _ => trimmed.to_owned(),
    })
}
