//! Who holds and who waits.

use crate::client::Client;
use crate::error::Result;
use crate::input::validate_name;
use crate::store::{Claim, Selection};

/// A long listing is read in pieces, between which the client's renewals go out.
const PAGE: i64 = 4096;

impl Client {
    /// Every claim on a name that starts with `prefix`, by name and then in queue order. Each
    /// name's queue is one snapshot.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> mylock::Result<()> {
    /// # let client = mylock::Client::connect("sqlite::memory:").await?;
    /// let guard = client.mutex("invoice/42").lock().await?;
    /// let claims = client.list("invoice/").await?;
    /// assert_eq!((claims[0].token, claims[0].state), (guard.token(), mylock::ClaimState::Held));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if the database cannot be reached.
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn list(&self, prefix: &str) -> Result<Vec<Claim>> {
        if !prefix.is_empty() {
            validate_name(prefix)?;
        }
        let (mut selection, mut claims) = (Selection::prefix(prefix), Vec::new());
        selection.most = PAGE;
        loop {
            let rows = self.rows(selection.clone()).await?;
            // A full page may have cut its last queue short.
            let cut = rows
                .get(PAGE as usize - 1)
                .map(|row| row.claim.name.clone());
            let page = rows.into_iter().map(|row| row.claim);
            claims.extend(page.filter(|claim| Some(&claim.name) != cut.as_ref()));
            let Some(cut) = cut else { return Ok(claims) };
            claims.extend(self.queue(&cut).await?);
            selection.first = [cut.as_bytes(), &[0]].concat();
        }
    }

    /// The claims on one name, in queue order.
    ///
    /// # Errors
    ///
    /// As for [`list`](Self::list).
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn queue(&self, name: &str) -> Result<Vec<Claim>> {
        validate_name(name)?;
        let rows = self.rows(Selection::name(name)).await?;
        Ok(rows.into_iter().map(|row| row.claim).collect())
    }

    /// Whether `token` holds `name` now, by the database, whoever took it and however.
    ///
    /// # Errors
    ///
    /// As for [`list`](Self::list).
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn holds(&self, name: &str, token: u64) -> Result<bool> {
        let holds = |claim: &Claim| claim.token == token && claim.is_current();
        Ok(self.queue(name).await?.iter().any(holds))
    }
}
