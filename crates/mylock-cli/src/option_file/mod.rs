//! MySQL option files, for `--defaults-file`. No error quotes a value: any may be the password.

mod destination;
mod files;
mod machine;
mod options;
mod syntax;
#[cfg(test)]
mod tests;
mod tls;

use std::path::Path;

use nix::unistd::{User, geteuid};

use self::destination::{Destination, Server};
use self::options::{Options, encode};

/// The URL that the file describes. `database` replaces the one that it names.
pub fn url(path: &Path, database: Option<&str>) -> Result<String, String> {
    let contents = files::read(path)?;
    let options = Options::checked(&contents.settings)?;
    // `mariadb` skips a missing file. That is safe only if no default takes over what it held.
    if let Some(missing) = contents.missing_include
        && !destination::is_explicit(&options, database)?
    {
        return Err(format!("{missing}; put it there, or remove the line"));
    }
    let destination = Destination::of(&options, database)?;
    let database = destination.database.ok_or_else(|| {
        format!(
            "{} names no database; give --database NAME, or add `database=NAME` under [mylock]",
            path.display()
        )
    })?;
    let user = match options.text("user")? {
        Some(user) => user.to_owned(),
        None => login_name()
            .ok_or_else(|| format!("{}: add `user=NAME` under [mylock]", path.display()))?,
    };
    let password = options.text("password")?;
    let password = password.map(|password| format!(":{}", encode(password)));

    let mut query = Vec::new();
    let address = match &destination.server {
        Server::Tcp { host, port } => format!("{host}:{port}"),
        Server::Socket(socket) => {
            query.push(("socket", socket.as_str()));
            "localhost".into()
        }
    };
    query.extend(tls::url_options(&options, &destination.server)?);
    if options.switch("enable-cleartext-plugin")? == Some(true) {
        query.push(("enable-cleartext-plugin", "true"));
    }

    let mut url = format!(
        "mysql://{}{}@{address}/{}",
        encode(&user),
        password.unwrap_or_default(),
        encode(database)
    );
    for (index, (key, value)) in query.into_iter().enumerate() {
        let separator = if index == 0 { '?' } else { '&' };
        url += &format!("{separator}{key}={}", encode(value));
    }
    Ok(url)
}

fn login_name() -> Option<String> {
    Some(User::from_uid(geteuid()).ok()??.name)
}
