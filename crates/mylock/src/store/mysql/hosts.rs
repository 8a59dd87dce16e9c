//! Finds the one of a URL's hosts that takes writes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

use super::server::Description;
use super::{Server, Session};
use crate::config::MySqlConfig;
use crate::error::{Error, Result};

/// How long a hung host can hold up one that has answered.
const STRAGGLERS: Duration = Duration::from_millis(500);

/// The first host in the URL that can grant; on Galera, the node that the other clients use.
pub(crate) async fn find_writer(
    config: &MySqlConfig,
    installation: Option<&str>,
    timeout: Duration,
) -> Result<Server> {
    let mut server = best_writer(config, installation, timeout).await?;
    if config.hosts.len() > 1 && server.standing.other_node.is_some() {
        // Writes that conflict between nodes can stall a cluster, so later clients must follow.
        let chosen = tokio::time::timeout(timeout, server.become_chosen_node()).await;
        chosen.map_err(|_| Error::unanswered())??;
        if server.standing.other_node.is_some() {
            server.close().await;
            return best_writer(config, installation, timeout).await;
        }
    }
    Ok(server)
}

async fn best_writer(
    config: &MySqlConfig,
    installation: Option<&str>,
    timeout: Duration,
) -> Result<Server> {
    let admit = |session, description| Server::admit(session, description, installation);
    // The chosen node is the busy one, and must not be given up for being slow.
    let will_do = |it: &Server| matches!(it.standing.other_node.as_deref(), None | Some(""));
    let mut servers = survey(config, installation.is_none(), timeout, admit, will_do).await?;
    // If servers that share no commits both take writes, every client must pick the same: the one
    // that last took over.
    servers.sort_by_key(|it| {
        let (took_over, standing) = (Reverse(it.settings.lowest_token), &it.standing);
        (took_over, standing.moved, standing.other_node.is_some())
    });
    for other in servers.split_off(1) {
        other.close().await;
    }
    Ok(servers.remove(0))
}

/// The host to install on or examine. It is one that takes writes and has the schema, if any is.
pub(crate) async fn find_any(config: &MySqlConfig, timeout: Duration) -> Result<Session> {
    let rank = |session: Session, description: Description| match description {
        Err(error) if session.version.is_empty() => Err(error),
        _ => Ok(((session.read_only, description.is_err()), session)),
    };
    let mut sessions = survey(config, true, timeout, rank, |_| true).await?;
    sessions.sort_by_key(|(rank, _)| *rank);
    for (_, other) in sessions.split_off(1) {
        other.close().await;
    }
    Ok(sessions.remove(0).1)
}

/// Asks every host at once. Returns, in the URL's order, what `admit` made of them: at least one.
/// Once an answer `will_do`, the others have only a little longer.
async fn survey<T>(
    config: &MySqlConfig,
    must_agree: bool,
    timeout: Duration,
    admit: impl Fn(Session, Description) -> Result<T>,
    will_do: impl Fn(&T) -> bool,
) -> Result<Vec<T>> {
    let hosts = 0..config.hosts.len();
    let silence = |host| {
        let place = config.place(host);
        Err(Error::unavailable(format!(
            "{place} did not answer in time; check the server and the network"
        )))
    };
    // The installation is known even of a host that does not take writes.
    let probe = async |host| match Session::open(config, host).await {
        Ok(mut session) => {
            let description = session.describe().await;
            let installation = description.as_ref().map(|it| it.0.installation.clone());
            (host, installation.ok(), admit(session, description))
        }
        Err(error) => (host, None, Err(error)),
    };
    let mut outcomes: Vec<_> = hosts.clone().map(silence).collect();
    let mut installations = BTreeMap::new();
    let mut pending: FuturesUnordered<_> = hosts.map(&probe).collect();
    let mut deadline = Instant::now() + timeout;
    while let Ok(Some((host, installation, outcome))) = timeout_at(deadline, pending.next()).await {
        if outcome.as_ref().is_ok_and(&will_do) && installation.is_some() {
            deadline = deadline.min(Instant::now() + STRAGGLERS);
        }
        installations.extend(installation.map(|id| (host, id)));
        outcomes[host] = outcome;
    }
    if must_agree {
        require_one_installation(config, &installations)?;
    }
    let errors: Vec<_> = outcomes
        .iter()
        .filter_map(|it| it.as_ref().err().cloned())
        .collect();
    let admitted: Vec<_> = outcomes.into_iter().flatten().collect();
    // A host that is merely full still works, and may be the one that would do.
    let must_wait =
        !admitted.iter().any(&will_do) && errors.iter().any(Error::is_too_many_connections);
    if admitted.is_empty() || must_wait {
        Err(explain(errors))
    } else {
        Ok(admitted)
    }
}

fn require_one_installation(config: &MySqlConfig, known: &BTreeMap<usize, String>) -> Result<()> {
    if known.values().all(|id| Some(id) == known.values().next()) {
        return Ok(());
    }
    let hosts: Vec<_> = known
        .iter()
        .map(|(host, id)| format!("{} has {id}", config.place(*host)))
        .collect();
    let message = format!(
        "the URL's hosts have different installations of mylock ({}); list only servers that replicate each other",
        hosts.join(", ")
    );
    Err(Error::schema(message))
}

/// Says which host was what. While any of them might come back, this is an outage.
fn explain(mut errors: Vec<Error>) -> Error {
    if errors.len() == 1 {
        return errors.remove(0);
    }
    let mut message = String::from("none of the URL's hosts can grant locks:");
    for (host, error) in (1..).zip(&errors) {
        message += &format!(" ({host}) {error}");
    }
    if errors.iter().any(Error::is_too_many_connections) {
        Error::too_many_connections(message)
    } else if errors.iter().any(Error::is_transient) {
        Error::unavailable(message)
    } else {
        Error::new(errors[0].kind(), message)
    }
}
