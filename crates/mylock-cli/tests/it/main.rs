//! Runs the real binary as a script would. The programs in `bin/` stand in for users' commands.

mod admin;
mod backups;
mod bad_input;
mod blocked_stderr;
mod breaking;
mod certificates;
mod choosing_database;
mod clear_text;
mod coordination;
mod credentials;
mod crowd;
mod deleted_file;
mod descendants;
mod detached;
mod docs;
mod flock;
mod interop;
mod logins;
mod option_files;
mod running;
mod scene;
mod seeing;
mod supervision;
mod terminal;
mod upgrade;
