//! A Markdown file whose generated parts each lie between two markers.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub struct Page(PathBuf);

impl Page {
    /// Fails unless the file has a place for each of these parts.
    pub fn open(path: &Path, parts: &[String]) -> Result<Self> {
        let page = Self(path.to_owned());
        for part in parts {
            page.find(part)?;
        }
        Ok(page)
    }

    pub fn part(&self, name: &str) -> Result<String> {
        let (text, place) = self.find(name)?;
        Ok(text[place].to_owned())
    }

    pub fn replace(&self, name: &str, part: &str) -> Result<()> {
        let (mut text, place) = self.find(name)?;
        text.replace_range(place, &format!("\n\n{part}\n\n"));
        Ok(fs::write(&self.0, text)?)
    }

    /// Writes `PAGE-NAME.svg` beside the page, and returns its link.
    pub fn add_picture(&self, name: &str, svg: &str) -> Result<String> {
        let stem = self.0.file_stem().unwrap_or_default().display();
        let link = format!("{stem}-{name}.svg");
        fs::write(self.0.with_file_name(&link), svg)?;
        Ok(link)
    }

    /// The page's text, and where in it the part is.
    fn find(&self, name: &str) -> Result<(String, Range<usize>)> {
        let path = self.0.display();
        let text = fs::read_to_string(&self.0).with_context(|| format!("cannot read {path}"))?;
        let [begin, end] = ["begin", "end"].map(|edge| format!("<!-- {name}: {edge} -->"));
        let start = text.find(&begin).map(|at| at + begin.len());
        let place = start.and_then(|start| Some(start..start + text[start..].find(&end)?));
        let place = place.with_context(|| format!("{path} needs the lines {begin} and {end}"))?;
        Ok((text, place))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_replaced_and_the_others_stay() -> Result<()> {
        let text = |a| {
            format!("<!-- a: begin -->{a}<!-- a: end -->\n<!-- b: begin -->\nb\n<!-- b: end -->")
        };
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, text("\nold\n"))?;
        Page::open(file.path(), &["a".to_owned()])?.replace("a", "new")?;
        assert_eq!(fs::read_to_string(&file)?, text("\n\nnew\n\n"));
        assert!(Page::open(file.path(), &["c".to_owned()]).is_err());
        Ok(())
    }
}
