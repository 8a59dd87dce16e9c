//! `init`, `uninstall`, `break` and `sweep`.

use mylock::admin::{self, Install, Level, Migration, Role};
use mylock::{ClaimKind, ClaimState, ErrorKind};

use crate::args::{AccountRole, Break, Database, Init, MigrationTool};
use crate::failure::{Failure, Result};
use crate::sanitize::printable;
use crate::{duration, output, stderr};

pub async fn init(database: &Database, args: &Init) -> Result {
    if let Some(user) = &args.print_grants {
        let role = match args.role {
            None | Some(AccountRole::Application) => Role::Application,
            Some(AccountRole::Installer) => Role::Installer,
            Some(AccountRole::Monitor) => Role::Monitor,
        };
        return output::print_text(&admin::grants_for(role, &database.url()?, user)?);
    }
    let mut install = Install::new()
        .compat(args.compat)
        .replace(args.replace)
        .restored(args.restored)
        .skip_pause(args.skip_pause);
    if let Some(max_ttl) = args.max_ttl {
        install = install.max_ttl(max_ttl);
    }
    if let Some(keep) = args.keep_history {
        install = install.keep_history(keep);
    }
    if args.print {
        return output::print_text(&script(&install, args)?);
    }
    let url = database.url()?;
    match install.run(&url).await {
        Err(error) if error.kind() == ErrorKind::Schema => {
            if admin::create_database(&url).await? {
                stderr::say(
                    "created the database; if it should have been there already, check the URL",
                );
            }
            // Also if it was there: another installer may have just created it.
            install.run(&url).await?;
        }
        installed => installed?,
    }
    stderr::remark("the schema is installed and up to date");
    // A bare 30 means seconds, and what is trimmed is gone for good.
    if let Some(keep) = args.keep_history.filter(|keep| keep.as_secs() < 3600) {
        stderr::say(format_args!(
            "the history now keeps runs for only {}; for days, write 30d",
            duration::brief(keep)
        ));
    }
    if args.restored {
        name_restored_locks(database).await?;
    }
    warn_of_the_server(&url).await;
    Ok(())
}

fn script(install: &Install, args: &Init) -> Result<String> {
    let migration = match (args.format, args.down_revision.clone()) {
        (None, _) => return Ok(install.script()?),
        // `alembic heads` prints nothing in a new project.
        (Some(MigrationTool::Alembic), id) => Migration::Alembic {
            down_revision: id.filter(|id| !id.is_empty()),
        },
        (Some(MigrationTool::Flyway), None) => Migration::Flyway,
        (Some(MigrationTool::Liquibase), None) => Migration::Liquibase,
        (Some(_), Some(_)) => {
            let message = "--down-revision is only for --format alembic; leave it out";
            return Err(Failure::Usage(message.into()));
        }
    };
    Ok(install.migration(&migration)?)
}

/// They have no client, so nothing tells whether they had ended after the backup was made.
async fn name_restored_locks(database: &Database) -> Result {
    let claims = database
        .with_client(async |client| client.list("").await)
        .await?;
    for claim in claims {
        if matches!(claim.kind, ClaimKind::Detached | ClaimKind::MinHold)
            && claim.state != ClaimState::Expired
        {
            stderr::say(format_args!(
                "the backup brought back the {} lock \"{}\" (token {}, holder {}); if it had ended, `mylock break --now` removes it",
                claim.kind.as_str(),
                claim.name,
                claim.token,
                claim.holder
            ));
        }
    }
    Ok(())
}

/// The schema is installed whatever this finds, so it only warns.
async fn warn_of_the_server(url: &str) {
    let findings = match admin::examine(url).await {
        Ok(report) => report.findings,
        Err(error) => return stderr::say(format_args!("the server was not examined: {error}")),
    };
    for finding in findings {
        let matters = finding.level == Level::Unsafe || finding.check == "database";
        if let (true, Some(risk), Some(fix)) = (matters, finding.risk, finding.fix) {
            let (level, detail) = (finding.level.as_str(), finding.detail);
            stderr::say(format_args!("{level}: {detail}. Risk: {risk}. Fix: {fix}"));
        }
    }
}

pub async fn uninstall(database: &Database, print: bool) -> Result {
    if print {
        return output::print_text(&admin::uninstall_script());
    }
    admin::uninstall(&database.url()?).await?;
    stderr::remark("the schema is removed");
    Ok(())
}

pub async fn break_lock(database: &Database, args: &Break) -> Result {
    let breaking = database.with_client(async |client| {
        let mut order = client.break_lock(&args.name);
        if let Some(token) = args.token {
            order = order.token(token);
        }
        if let Some(reason) = &args.reason {
            order = order.reason(reason);
        }
        if args.now {
            order = order.now();
        } else {
            stderr::remark("waiting until any holder has stopped, or its TTL has run out");
        }
        let broken = order.run().await?;
        if let Some(claim) = broken.first() {
            let runs = client
                .history()
                .name(&claim.name)
                .token(claim.token)
                .read()
                .await;
            if !runs.is_ok_and(|runs| runs.iter().any(|it| it.breakage.is_some())) {
                stderr::say("this command could not record the break; `mylock doctor` tells why");
            }
        }
        Ok(broken)
    });
    let broken = breaking.await?;
    if broken.is_empty() {
        if let Some(token) = args.token {
            return Err(Failure::wrong_token(&args.name, token));
        }
        stderr::say(format_args!("nobody holds \"{}\"", args.name));
    } else if args.now {
        stderr::say(
            "--now gives up exclusion (G1) and loss coming first (G2): \
             the old holder may still be at work beside the next one",
        );
    }
    output::print(|out| {
        broken.iter().try_for_each(|claim| {
            let (name, holder) = (printable(&claim.name), printable(&claim.holder));
            writeln!(
                out,
                "broke \"{name}\": token {}, holder {holder}",
                claim.token
            )
        })
    })
}

pub async fn sweep(database: &Database) -> Result {
    let cleared = database
        .with_client(async |client| client.sweep().await)
        .await?;
    output::print_text(&cleared.to_string())
}
