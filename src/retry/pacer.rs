//! Finds the rate that a service allows. Calls start at least an interval apart, which grows with
//! each refusal and shrinks a little with each call, so it settles where about one in ten is
//! refused. Times are seconds on any one clock.

const GROWTH: f64 = 1.25;
const SHRINKAGE: f64 = 0.025;
/// The interval after a first refusal. Below `UNPACED`, calls no longer wait.
const FIRST_INTERVAL: f64 = 0.02;
const UNPACED: f64 = 0.0002;
/// This bounds how late a window that has reopened is noticed.
const LONGEST_INTERVAL: f64 = 2.5;
/// This many refusals in a row are a closed window, and not a rate that is slightly too high.
const CLOSED_WINDOW: u32 = 4;
/// "One second" is the least that the usual header can say. After this many of those, the limit is
/// a steady one, and only the call that was refused waits that long.
const ONE_SECOND_PAUSES: u32 = 2;
/// A timer may wake this late, and the rate should not suffer for it.
const TIMER_GRAIN: f64 = 0.003;

#[derive(Debug, Default)]
pub struct Pacer {
    interval: f64,
    next_at: f64,
    /// When the interval last grew. Refusals of calls that began before that are ignored.
    slowed_at: f64,
    calls_since: u32,
    refusals_in_a_row: u32,
    interval_before_them: f64,
    /// The wait that the service last asked for.
    pause: f64,
    one_second_pauses: u32,
}

impl Pacer {
    /// When the next call may start.
    pub fn next_at(&self) -> f64 {
        self.next_at
    }

    pub fn on_start(&mut self, now: f64) {
        if self.interval == 0.0 {
            return;
        }
        self.calls_since += 1;
        if self.calls_since > 1 {
            self.reopen();
        }
        self.next_at = self.next_at.max(now - TIMER_GRAIN) + self.interval;
        // Where a refusal costs a long pause, it pays to meet one less often.
        self.interval *= 1.0 - SHRINKAGE / (1.0 + self.pause / self.interval).min(12.0);
        if self.interval < UNPACED {
            self.interval = 0.0;
        }
    }

    pub fn on_success(&mut self, started_at: f64) {
        if started_at >= self.slowed_at && self.refusals_in_a_row >= CLOSED_WINDOW {
            self.reopen();
            self.next_at = self.next_at.min(started_at + self.interval);
        }
    }

    /// A call got through, so the slowing that a closed window brought is mostly undone.
    fn reopen(&mut self) {
        if self.refusals_in_a_row >= CLOSED_WINDOW {
            self.interval = self.interval.powf(0.3) * self.interval_before_them.powf(0.7);
        }
        self.refusals_in_a_row = 0;
    }

    /// `asked` is the wait that the service asked for, if it did.
    pub fn on_refusal(&mut self, now: f64, started_at: f64, mut asked: Option<f64>) {
        if asked.is_some_and(|wait| (1.0..1.05).contains(&wait)) {
            self.one_second_pauses += u32::from(started_at >= self.slowed_at);
            if self.one_second_pauses > ONE_SECOND_PAUSES {
                asked = None;
            }
        }
        if started_at >= self.slowed_at {
            let was_unpaced = self.interval == 0.0;
            if self.refusals_in_a_row == 0 {
                self.interval_before_them = if was_unpaced {
                    FIRST_INTERVAL
                } else {
                    self.interval
                };
            }
            self.interval = if was_unpaced {
                FIRST_INTERVAL
            } else {
                (self.interval * GROWTH).min(LONGEST_INTERVAL)
            };
            self.refusals_in_a_row += 1;
            self.calls_since = 0;
            self.slowed_at = now;
            self.pause = asked.unwrap_or(0.0);
            // A refused call does not count against the rate limit, so the next need not wait a whole
            // interval.
            let share = if self.refusals_in_a_row == 1 {
                0.3
            } else {
                1.0
            };
            self.next_at = now + share * self.interval;
        }
        self.next_at = self.next_at.max(now + asked.unwrap_or(0.0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives `None` to a call that may pass, and otherwise the exact wait.
    type Limiter = Box<dyn FnMut(f64) -> Option<f64>>;

    fn bucket(rate: f64, burst: f64) -> Limiter {
        let (mut tokens, mut at) = (burst, 0.0);
        Box::new(move |now| {
            tokens = burst.min(tokens + (now - at) * rate);
            at = now;
            if tokens < 1.0 - 1e-9 {
                return Some((1.0 - tokens) / rate);
            }
            tokens -= 1.0;
            None
        })
    }

    fn sliding_window(rate: f64, seconds: f64) -> Limiter {
        let mut passed = std::collections::VecDeque::new();
        Box::new(move |now| {
            while passed
                .pop_front_if(|at| *at + seconds <= now + 1e-9)
                .is_some()
            {}
            if passed.len() as f64 >= rate * seconds {
                return Some(passed[0] + seconds - now);
            }
            passed.push_back(now);
            None
        })
    }

    /// The share of the allowed rate that 32 slots reach, and the refusals for each call that passes.
    fn drive(mut limiter: Limiter, rate: f64, header: fn(f64) -> Option<f64>) -> (f64, f64) {
        let mut pacer = Pacer::default();
        let mut slots = [(0.0f64, None); 32];
        let (mut now, mut passed, mut refused) = (0.0f64, 0.0, 0.0);
        let end = 1200.0 / rate;
        while now < end {
            now += 0.05 / rate;
            for (free_at, call) in slots.iter_mut().filter(|(free_at, _)| *free_at <= now) {
                match call.take() {
                    Some((started_at, Some(wait))) => {
                        pacer.on_refusal(now, started_at, header(wait));
                        *free_at = now + header(wait).unwrap_or(0.0);
                    }
                    Some((started_at, None)) => pacer.on_success(started_at),
                    None if pacer.next_at() <= now => {
                        pacer.on_start(now);
                        let wait = limiter(now);
                        *(if wait.is_some() {
                            &mut refused
                        } else {
                            &mut passed
                        }) += 1.0;
                        *free_at = now + if wait.is_some() { 0.01 } else { 0.2 };
                        *call = Some((now, wait));
                    }
                    None => {}
                }
            }
        }
        (passed / (rate * end), refused / passed)
    }

    #[test]
    fn settles_near_the_allowed_rate_whatever_the_limiter_says() {
        let headers: [fn(f64) -> Option<f64>; 3] = [|_| None, Some, |wait| Some(wait.ceil())];
        let mut short = Vec::new();
        for (kind, header) in headers.into_iter().enumerate() {
            for rate in [2.0, 10.0, 50.0] {
                let limiters = [
                    bucket(rate, 2.0),
                    bucket(rate, rate),
                    sliding_window(rate, 1.0),
                    sliding_window(rate, 60.0),
                ];
                for (shape, limiter) in limiters.into_iter().enumerate() {
                    let (share, refusals) = drive(limiter, rate, header);
                    if share < 0.85 || refusals > 0.7 {
                        short.push(format!(
                            "header {kind}, {rate}/s, shape {shape}: {share:.2}, {refusals:.2}"
                        ));
                    }
                }
            }
        }
        assert!(short.is_empty(), "{short:#?}");
    }
}
