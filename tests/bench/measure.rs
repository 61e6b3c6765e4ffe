//! Taking samples.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use crate::report::Figure;

pub struct Times(Histogram<u64>);

impl Default for Times {
    fn default() -> Self {
        Self(Histogram::new(3).unwrap())
    }
}

impl Times {
    pub fn add(&mut self, time: Duration) {
        self.0.record(time.as_nanos().try_into().unwrap()).unwrap();
    }

    pub fn p50(&self) -> Figure {
        self.quantile(0.5)
    }

    pub fn p99(&self) -> Figure {
        self.quantile(0.99)
    }

    fn quantile(&self, quantile: f64) -> Figure {
        assert!(!self.0.is_empty(), "no samples");
        Figure::Milliseconds(self.0.value_at_quantile(quantile) as f64 / 1e6)
    }
}

pub fn timed<T>(operation: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    operation();
    began.elapsed()
}

/// Gives each probe `burst` samples in turn, `rounds` times over, so that the machine's noise falls
/// on all alike. One more round comes first, to warm up.
pub fn interleave<const N: usize>(
    rounds: usize,
    burst: usize,
    mut probes: [&mut dyn FnMut() -> Duration; N],
) -> [Times; N] {
    let mut all = [(); N].map(|()| Times::default());
    for round in 0..=rounds {
        for (probe, times) in probes.iter_mut().zip(&mut all) {
            let samples = (0..burst).map(|_| probe());
            samples.filter(|_| round > 0).for_each(|time| times.add(time));
        }
    }
    all
}

/// Runs `operation` in a loop on all clients at once, for `span`. Returns operations per second.
pub fn rate<C: Send>(span: Duration, clients: Vec<C>, operation: impl Fn(&mut C) + Sync) -> f64 {
    let start = Barrier::new(clients.len() + 1);
    let work = |mut client| {
        start.wait();
        let end = Instant::now() + span;
        std::iter::from_fn(|| (Instant::now() < end).then(|| operation(&mut client))).count()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = clients.into_iter().map(|c| scope.spawn(|| work(c))).collect();
        let began = Instant::now();
        start.wait();
        let count: usize = workers.into_iter().map(|worker| worker.join().unwrap()).sum();
        count as f64 / began.elapsed().as_secs_f64()
    })
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Polls far more finely than a test needs to, since the wait is what is measured.
pub fn await_answer(pause: Duration, mut answers: impl FnMut() -> bool) {
    let deadline = Instant::now() + *crate::harness::TIMEOUT;
    while !answers() {
        assert!(Instant::now() < deadline, "the server never answered");
        std::thread::sleep(pause);
    }
}
