//! Trying a call again, and waiting out rate limits: shared by runners, scorers and reflectors.

mod fault;
mod pacer;
mod price;
mod rate_limiter;
mod usage_meter;

pub use fault::{
    Fault, Severity, says_content_is_refused, says_quota_is_spent, says_service_is_unavailable,
};
pub use price::{Price, Rates};
pub use usage_meter::UsageMeter;

use crate::http::backoff;
use crate::search::Usage;
use rate_limiter::RateLimiter;
use std::time::Duration;
use tokio::sync::watch;

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A run stops, resumably, once every call of a role has been refused for this long.
const MOST_MINUTES_REFUSED: u64 = 10;
/// A row stops waiting after this many refusals, if waiting has helped no other call.
const REFUSALS_WITH_NO_SIGN_OF_A_LIMIT: u32 = 8;
/// Under a real limit, it stops once other calls have got through between this many of its tries.
const TIMES_OVERTAKEN: u32 = 20;
const FIRST_REFUSED_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Runner,
    Scorer,
    Reflector,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Runner, Self::Scorer, Self::Reflector];

    pub fn name(self) -> &'static str {
        match self {
            Self::Runner => "candidate runner",
            Self::Scorer => "scorer",
            Self::Reflector => "reflector",
        }
    }

    fn first_wait(self) -> Duration {
        Duration::from_millis(if self == Self::Reflector { 1000 } else { 250 })
    }
}

/// What a call does when it meets a rate limit.
#[derive(Clone, Copy, PartialEq)]
pub enum OnRateLimit {
    /// It uses up a try, as any failure does.
    Fail,
    Wait,
    /// It waits, but fails if the refusals seem to be its own and not the service's.
    WaitUnlessSingledOut,
}

#[derive(Clone, Copy)]
pub struct Tries {
    pub role: Role,
    pub most: u32,
    pub on_rate_limit: OnRateLimit,
}

/// The last try's fault.
#[derive(Debug)]
pub struct GaveUp {
    pub fault: Fault,
    /// Another call succeeded between its last two tries, so the service was up.
    pub repeated: bool,
}

/// A rate limiter for each role, and the signal that ends all waiting.
#[derive(Default)]
pub struct RateLimiters {
    by_role: [RateLimiter; 3],
    halted: watch::Sender<bool>,
}

impl RateLimiters {
    /// While it is halted, no call waits for another try.
    pub fn set_halted(&self, halted: bool) {
        self.halted
            .send_if_modified(|current| std::mem::replace(current, halted) != halted);
    }

    pub fn is_held_back(&self, role: Role) -> bool {
        self.by_role[role as usize].is_held_back()
    }

    /// Whether a call of this role has lately got through by waiting.
    pub fn is_under_a_limit(&self, role: Role) -> bool {
        self.by_role[role as usize].is_limit_real()
    }

    /// `None` if the run is halted before the wait is over.
    async fn wait<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let halted = async { drop(self.halted.subscribe().wait_for(|halted| *halted).await) };
        tokio::select! {
            biased;
            value = wait => Some(value),
            () = halted => None,
        }
    }

    /// What the failed tries cost goes on `meter`.
    pub async fn retry<T, F>(
        &self,
        tries: Tries,
        meter: &UsageMeter,
        call: impl Fn() -> F,
    ) -> Result<T, GaveUp>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let limiter = &self.by_role[tries.role as usize];
        let mut failures = 0;
        let mut failed_at = None;
        let (mut refusals, mut overtaken) = (0, 0);
        let (mut first_refused, mut refused_at) = (None, None);
        let mut last = GaveUp {
            fault: Severity::RateLimited.fault("was waiting out a rate limit"),
            repeated: false,
        };
        while let Some(began) = self.wait(limiter.wait_to_start()).await {
            if meter.is_spent() {
                last.fault =
                    Severity::OverLimit.fault("was not called, because the cost limit is spent");
                break;
            }
            last.repeated = failed_at.is_some_and(|moment| limiter.has_succeeded_since(moment));
            last.fault = match one_try(meter, call()).await {
                Ok(value) => {
                    limiter.on_success(began, first_refused);
                    return Ok(value);
                }
                Err(fault) => fault,
            };
            let fault = &mut last.fault;
            if fault.severity == Severity::RateLimited && tries.on_rate_limit != OnRateLimit::Fail {
                refusals += 1;
                first_refused.get_or_insert(began);
                overtaken += u32::from(
                    refused_at
                        .replace(began)
                        .is_some_and(|moment| limiter.has_succeeded_since(moment)),
                );
                let has_lasted =
                    limiter.on_refusal(began, fault.wait).as_secs() >= 60 * MOST_MINUTES_REFUSED;
                let mut pause = fault
                    .wait
                    .unwrap_or_default()
                    .min(rate_limiter::LONGEST_PAUSE);
                if tries.on_rate_limit == OnRateLimit::WaitUnlessSingledOut {
                    let is_limit_real = self.is_under_a_limit(tries.role);
                    if has_lasted
                        || overtaken >= TIMES_OVERTAKEN
                        || (!is_limit_real && refusals >= REFUSALS_WITH_NO_SIGN_OF_A_LIMIT)
                    {
                        last.repeated = false;
                        break;
                    }
                    // Its tries have to span a few seconds, for a real limit to show.
                    if !is_limit_real && refusals > 2 {
                        pause =
                            pause.max(backoff(FIRST_REFUSED_WAIT, refusals - 3, LONGEST_BACKOFF));
                    }
                }
                if !has_lasted {
                    if self.wait(tokio::time::sleep(pause)).await.is_none() {
                        break;
                    }
                    continue;
                }
                *fault = Severity::Fatal.fault(format!(
                    "has met only rate limits for {MOST_MINUTES_REFUSED} minutes. Check the account's limits, and resume. In the last try, it {}",
                    fault.message
                ));
            }
            failures += 1;
            failed_at = Some(limiter.now());
            let is_final = matches!(fault.severity, Severity::Permanent | Severity::Fatal);
            if is_final || failures >= tries.most || *self.halted.borrow() {
                break;
            }
            let usual = || backoff(tries.role.first_wait(), failures - 1, LONGEST_BACKOFF);
            let wait = fault
                .wait
                .map_or_else(usual, |wait| wait.min(2 * LONGEST_BACKOFF));
            if self.wait(tokio::time::sleep(wait)).await.is_none() {
                break;
            }
        }
        Err(last)
    }
}

/// A try that times out or is abandoned has probably been paid for, though it cannot say how much.
async fn one_try<T>(
    meter: &UsageMeter,
    call: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let mut open = meter.open_try();
    let outcome = call.await;
    match &outcome {
        Err(fault) if fault.severity == Severity::TimedOut && *fault.usage == Usage::NONE => {}
        Err(fault) => {
            open.settle();
            meter.add(*fault.usage);
        }
        Ok(_) => open.settle(),
    }
    outcome
}

pub async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    tokio::time::timeout(limit, call)
        .await
        .unwrap_or_else(|_| Err(Fault::timeout(limit)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::Instant;

    const ONCE: Tries = Tries {
        role: Role::Runner,
        most: 1,
        on_rate_limit: OnRateLimit::Wait,
    };

    /// One call to a service that refuses everything for this long, and how long the call took.
    async fn refused_for(seconds: u64, tries: Tries) -> (Result<(), GaveUp>, u64) {
        let began = Instant::now();
        let call = || async move {
            match began.elapsed().as_secs() < seconds {
                true => Err(Severity::RateLimited.fault("got HTTP 429")),
                false => Ok(()),
            }
        };
        let result = RateLimiters::default()
            .retry(tries, &UsageMeter::default(), call)
            .await;
        (result, began.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_minutes_window_is_waited_out_and_uses_no_try() {
        assert!(matches!(refused_for(60, ONCE).await, (Ok(()), 60..=63)));
        let impatient = Tries {
            on_rate_limit: OnRateLimit::Fail,
            ..ONCE
        };
        assert!(matches!(refused_for(60, impatient).await, (Err(_), 0)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_row_stops_waiting_unless_waiting_has_helped_another() {
        let row = Tries {
            on_rate_limit: OnRateLimit::WaitUnlessSingledOut,
            ..ONCE
        };
        let (result, seconds) = refused_for(60, row).await;
        assert!(result.unwrap_err().fault.severity == Severity::RateLimited && seconds < 10);

        let (limiters, meter, began) = (
            RateLimiters::default(),
            UsageMeter::default(),
            Instant::now(),
        );
        for (tries, until) in [(ONCE, 60), (row, 120)] {
            let call = || async move {
                match began.elapsed().as_secs() < until {
                    true => Err(Severity::RateLimited.fault("got HTTP 429")),
                    false => Ok(()),
                }
            };
            assert!(limiters.retry(tries, &meter, call).await.is_ok());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_many_minutes_of_refusals_stop_the_run() {
        let (result, seconds) = refused_for(u64::MAX, ONCE).await;
        assert_eq!(
            (result.unwrap_err().fault.severity, seconds / 60),
            (Severity::Fatal, 10)
        );
    }
}
