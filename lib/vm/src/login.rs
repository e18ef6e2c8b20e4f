//! A token that all calls of one client share, and that is renewed when the cloud no longer takes it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{Cause, Fault, Result};

/// However many machines there are, a wrong password is tried once in this time, so that it locks no account.
const AFTER_REFUSAL: Duration = Duration::from_secs(300);
/// Those that have queued behind a failed login share its result.
const AFTER_OUTAGE: Duration = Duration::from_millis(200);

type Attempt<T> = (Result<Arc<T>>, Instant);

pub struct TokenCache<T> {
    last: Mutex<Option<Attempt<T>>>,
    lifetime: Duration,
}

impl<T> TokenCache<T> {
    pub fn new(lifetime: Duration) -> Self {
        Self { last: Mutex::new(None), lifetime }
    }

    pub async fn token(&self, log_in: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let mut last = self.last.lock().await;
        if let Some((result, _)) = last.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return result.clone();
        }
        // The call that needed the token has not been made, and the resource that it was about may well exist.
        let result = log_in.await.map(Arc::new).map_err(|fault| Fault { in_doubt: false, status: None, ..fault });
        let holds = match &result {
            Ok(_) => self.lifetime,
            Err(fault) if fault.cause == Cause::InvalidCredentials => AFTER_REFUSAL,
            Err(_) => AFTER_OUTAGE,
        };
        *last = Some((result.clone(), Instant::now() + holds));
        result
    }

    /// Makes a call, and once more with a new token if the cloud has refused the old one.
    pub async fn call<R, L, F>(&self, log_in: impl Fn() -> L, call: impl Fn(Arc<T>) -> F) -> Result<R>
    where
        L: Future<Output = Result<T>>,
        F: Future<Output = Result<R>>,
    {
        let token = self.token(log_in()).await?;
        match call(token.clone()).await {
            Err(fault) if fault.cause == Cause::InvalidCredentials => {}
            answer => return answer,
        }
        self.last.lock().await.take_if(|(last, _)| last.as_ref().is_ok_and(|last| Arc::ptr_eq(last, &token)));
        call(self.token(log_in()).await?).await
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn refused<T>() -> Result<T> {
        Err(Fault::new(Cause::InvalidCredentials, "no"))
    }

    #[tokio::test]
    async fn an_expired_token_is_renewed_once_and_a_wrong_password_is_not_tried_again() {
        let (login, logins) = (TokenCache::new(Duration::from_secs(3600)), Cell::new(0));
        let log_in = || async { if logins.replace(logins.get() + 1) < 2 { Ok(logins.get()) } else { refused() } };
        let takes =
            |valid: u8| move |token: Arc<u8>| async move { if *token == valid { Ok(valid) } else { refused() } };
        assert_eq!(login.call(log_in, takes(1)).await, Ok(1));
        assert_eq!(login.call(log_in, takes(2)).await, Ok(2));
        for _ in 0..5 {
            assert_eq!(login.call(log_in, takes(3)).await, refused());
        }
        assert_eq!(logins.get(), 3);
    }
}
