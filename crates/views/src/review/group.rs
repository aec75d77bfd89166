//! Merges the entries of instances that change in the same way.

use std::collections::hash_map;

use foldhash::HashMap;
use stackaddrs::{ConfigComponent, ConfigResource};

use super::entry::{Body, Entry};
use super::listing::{Line, Mark};

/// Groups equal entries, and stores the section index and entry index of each group's first entry.
#[derive(Default)]
pub(super) struct Groups {
    first_indices: HashMap<(ConfigComponent, ConfigResource, Body), (usize, usize)>,
    /// The entries of each section so far.
    pub sections: Vec<Vec<Entry>>,
}

impl Groups {
    /// Adds a section. Returns the number of `entries` merged into earlier sections.
    pub fn add_section(&mut self, component: &ConfigComponent, entries: Vec<Entry>) -> usize {
        let (section, mut merged_count) = (self.sections.len(), 0);
        self.sections.push(Vec::new());
        for entry in entries {
            let mut body = entry.body.clone();
            body.lines.iter_mut().for_each(mask_identifier);
            match self.first_indices.entry((component.clone(), entry.block.clone(), body)) {
                hash_map::Entry::Vacant(vacant) => {
                    vacant.insert((section, self.sections[section].len()));
                    self.sections[section].push(entry);
                }
                hash_map::Entry::Occupied(first) => {
                    let (first_section, index) = *first.get();
                    let first = &mut self.sections[first_section][index];
                    let lines = first.body.lines.iter_mut().zip(&entry.body.lines);
                    lines.filter(|(line, other)| *line != *other).for_each(|(line, _)| mask_identifier(line));
                    first.addresses.extend(entry.addresses);
                    merged_count += usize::from(first_section != section);
                }
            }
        }
        merged_count
    }
}

/// Masks an unchanged `id` or `name`, so that instances that differ only in it are grouped.
fn mask_identifier(line: &mut Line) {
    if line.depth == 1
        && line.mark == Mark::Keep
        && let Some((label, _)) = line.text.split_once("= \"")
        && super::diff::IDENTIFYING_ATTRIBUTES.contains(&label.trim_end())
    {
        line.text = format!("{label}= (varies)");
    }
}
