//! The spare connections that wait on doorbells. They only make waking faster, so any trouble
//! with one is simply a reason to poll.

use std::time::Duration;

use tokio::time::timeout;

use super::Link;
use super::link::unless_it_panics;
use crate::proto::call::{Listen, Look};
use crate::proto::{Ticket, Time};
use crate::store::mysql::Server;

const IDLE_FOR: Duration = Duration::from_secs(5);
const AFTER_TROUBLE: Duration = Duration::from_secs(2);
/// The procedure waits for a second.
const DEADLINE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Spares {
    /// With when each was last used, oldest first.
    idle: Vec<(Server, Time)>,
    busy: usize,
    /// No new one is opened before this.
    resting_until: Time,
}

pub(super) struct Heard {
    pub listen: Listen,
    pub news: Option<(Option<Ticket>, Look)>,
    server: Option<Server>,
}

impl Spares {
    pub fn has_room(&self, link: &Link, now: Time) -> bool {
        !self.idle.is_empty() || (self.busy < link.most_spares() && now >= self.resting_until)
    }

    pub fn listen<'a>(
        &mut self,
        link: &'a Link,
        listen: Listen,
    ) -> impl Future<Output = Heard> + use<'a> {
        self.busy += 1;
        let idle = self
            .idle
            .pop()
            .map(|(server, _)| server)
            .filter(|server| server.session.host == link.host());
        async move {
            let wait = async {
                let mut server = match idle {
                    Some(server) => server,
                    None => open(link).await?,
                };
                Some((unless_it_panics(server.listen(&listen)).await.ok()?, server))
            };
            let (news, server) = timeout(DEADLINE, wait).await.ok().flatten().unzip();
            Heard {
                listen,
                news: news.flatten(),
                server,
            }
        }
    }

    pub fn take_back(&mut self, heard: &mut Heard, now: Time) {
        self.busy -= 1;
        match heard.server.take() {
            Some(server) => self.idle.push((server, now)),
            None => self.resting_until = now + AFTER_TROUBLE,
        }
    }

    /// When the oldest idle one is due to be closed.
    pub fn close_at(&self) -> Option<Time> {
        self.idle.first().map(|(_, used)| *used + IDLE_FOR)
    }

    pub fn take_unused(&mut self, now: Time) -> Option<Server> {
        (self.close_at()? <= now).then(|| self.idle.remove(0).0)
    }
}

/// Leaves the last quarter of the server's connections to those who need them.
async fn open(link: &Link) -> Option<Server> {
    let mut server = link.connect_to(link.host()).await?;
    if server.is_crowded().await.ok()? {
        server.close().await;
        return None;
    }
    Some(server)
}
