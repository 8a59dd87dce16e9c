//! `completions` and `man`, both made from the definitions of the flags.

use std::io;

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::args::Cli;
use crate::failure::Result;
use crate::output;

pub fn completions(shell: Shell) -> Result {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "mylock", &mut script);
    output::print(|out| out.write_all(&script))
}

/// One page, with a section for each subcommand.
pub fn man_page() -> Result {
    output::print(|out| {
        let mylock = Cli::command().disable_help_subcommand(true);
        let page = Man::new(mylock.clone());
        page.render_title(out)?;
        page.render_name_section(out)?;
        writeln!(
            out,
            ".SH SYNOPSIS\n\\fBmylock\\fR [\\fIOPTIONS\\fR] \\fISUBCOMMAND\\fR [\\fIARGS\\fR]"
        )?;
        page.render_options_section(out)?;
        for subcommand in mylock.get_subcommands() {
            let name = subcommand.get_name();
            let part = Man::new(
                subcommand
                    .clone()
                    .bin_name(format!("mylock {name}"))
                    .disable_help_flag(true),
            );
            writeln!(out, ".SH \"MYLOCK {}\"", name.to_uppercase())?;
            for render in [
                Man::render_synopsis_section,
                Man::render_description_section,
                Man::render_options_section,
            ] {
                let mut section = Vec::new();
                render(&part, &mut section)?;
                write_without_heading(out, &String::from_utf8_lossy(&section))?;
            }
            write_verbatim(out, subcommand)?;
        }
        writeln!(out, ".SH NOTES")?;
        write_verbatim(out, &mylock)
    })
}

fn write_without_heading(out: &mut dyn io::Write, section: &str) -> io::Result<()> {
    section.lines().try_for_each(|line| {
        writeln!(
            out,
            "{}",
            if line.starts_with(".SH") { ".PP" } else { line }
        )
    })
}

/// The text after the flags is laid out by hand.
fn write_verbatim(out: &mut dyn io::Write, command: &clap::Command) -> io::Result<()> {
    use clap_mangen::roff::{Roff, roman};
    let Some(text) = command.get_after_help() else {
        return Ok(());
    };
    Roff::new()
        .control("PP", [])
        .control("nf", [])
        .text([roman(text.to_string().trim_end())])
        .control("fi", [])
        .to_writer(out)
}
